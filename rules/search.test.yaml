context: {safe_search: false}
tests:
  - name: an ambiguous query shows both meanings at the top
    intents: &apple {tech: 0.6, fruit: 0.4}
    items: &results
      - {id: phone, topics: [tech], score: 12}
      - {id: laptop, topics: [tech], score: 11.5}
      - {id: pie, topics: [fruit], score: 11}
      - {id: stock, topics: [tech], score: 3}
    expect: {slate: [phone, pie, laptop, stock]}

  - name: the holdout gets the ranker's order
    experiments: [relevance-only]
    intents: *apple
    items: *results
    expect: {slate: [phone, laptop, pie, stock]}

  - name: a removed page never shows
    items: [{id: leak, removed: true}, a]
    expect: {slate: [a]}

  - name: safe search is on unless it is turned off
    context: {safe_search: null}
    items: &explicit [{id: x, explicit: true}, a]
    expect: {slate: [a]}

  - name: turned off, it hides nothing
    items: *explicit
    expect: {slate: [x, a]}

  - name: a copy of a first-page result does not show on the second
    size: 1
    page: 2
    items: [{id: original, canonical: doc}, {id: mirror, canonical: doc}, other]
    expect: {slate: [other]}

  - name: a third result from one site makes room for another site
    size: 3
    items: &one-site [{id: a, site: wiki}, {id: b, site: wiki}, {id: c, site: wiki}, {id: d, site: blog}]
    expect: {slate: [a, b, d]}

  - name: but fills a page that would be short
    items: *one-site
    expect: {length: 4, unmet: [site-cap]}

  - name: a result that was clicked before keeps its place
    items: [a, b]
    history: [{type: click, item_id: a, ago: 1h}]
    expect: {slate: [a, b]}

  # One visit: search, turn the page, search again, then narrow the search.
  - name: "walk: the first page"
    size: 2
    items: &visit
      - {id: a, canonical: a, site: wiki}
      - {id: b, canonical: b, site: blog}
      - {id: copy-of-a, canonical: a, site: mirror}
      - {id: c, canonical: c, site: wiki}
      - {id: d, canonical: d, site: shop}
    expect: {slate: [a, b]}

  - name: "walk: the second page goes on, without copies of the first"
    size: 2
    items: *visit
    earlier: [{page: 1, ago: 1 min}]
    page: 2
    expect: {slate: [c, d]}

  - name: "walk: the same search again has the same top results"
    size: 2
    items: *visit
    earlier: [{page: 1, ago: 3 min}, {page: 2, ago: 2 min}]
    history: [{type: click, item_id: a, ago: 1 min}]
    expect: {slate: [a, b]}

  - name: "walk: a narrower search may find what an earlier one showed"
    size: 2
    items: *visit
    earlier: [{page: 1, ago: 3 min}, {page: 2, ago: 2 min}, {page: 1, ago: 1 min}]
    candidates: [c, a]
    expect: {slate: [c, a]}
