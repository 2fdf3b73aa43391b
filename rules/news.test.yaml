time: 2027-01-05 12:00
context: {country: SE}
tests:
  - name: an article waits for its time
    items: [{id: budget, published_at: 2099-01-01T00:00:00Z}, {id: storm, age: 1h}]
    expect: {slate: [storm]}

  - name: a blocked article is absent in its country
    context: {country: NO}
    items: &trial [{id: trial, blocked_in: [NO, DK]}, weather]
    expect: {slate: [weather]}

  - name: and present elsewhere
    items: *trial
    expect: {slate: [trial, weather]}

  - name: it is absent when the country is not known
    context: {country: null}
    items: *trial
    expect: {slate: [weather]}

  - name: old news goes, and old features stay
    items: [{id: result, age: 8 days}, {id: essay, age: 8 days, kind: feature}]
    expect: {slate: [essay]}

  - name: breaking news leads for two hours
    items:
      - {id: budget, age: 1h}
      - {id: earlier, breaking: true, age: 3h}
      - {id: storm, breaking: true, age: 10 min, score: 0.1}
    expect: {at: {1: storm}, unmet: []}

  - name: one article for each story
    items: [{id: vote1, story: vote}, {id: vote2, story: vote}, weather]
    expect: {slate: [vote1, weather]}

  - name: a fourth sports article makes room for another section
    size: 4
    items: &sports
      - {id: ski, section: sport}
      - {id: golf, section: sport}
      - {id: chess, section: sport}
      - {id: judo, section: sport}
      - {id: opera, section: culture}
    expect: {slate: [ski, golf, chess, opera]}

  - name: but not on a section's page
    surface: section
    size: 4
    items: *sports
    expect: {includes: [judo]}

  - name: one opinion piece in the top five
    items: [{id: view1, kind: opinion}, {id: view2, kind: opinion}, a, b, c, d]
    expect: {at: {1: view1, 6: view2}}

  - name: a reader gets something from their region
    context: {region: north}
    size: 2
    items: [a, b, {id: ferry, region: north, score: 0.05}]
    expect: {slate: [a, ferry]}

  - name: new beats slightly better
    items: [{id: yesterday, age: 1d, score: 0.9}, {id: now, age: 5 min, score: 0.6}]
    expect: {order: [now, yesterday]}

  - name: what was read sinks, unless it is live
    items: [read, {id: match, kind: live}, unread]
    history: [{type: click, item_id: read, ago: 1h}, {type: click, item_id: match, ago: 1h}]
    expect: {slate: [match, unread, read]}

  # One visit: the front page, its next page, the sports section, and the front page again.
  - name: "walk: the front page"
    size: 2
    items: &visit
      - {id: vote1, story: vote, section: politics}
      - {id: vote2, story: vote, section: politics}
      - {id: final1, story: final, section: sport}
      - {id: final2, story: final, section: sport}
      - {id: opera, story: opera, section: culture}
      - {id: ski, story: ski, section: sport}
    expect: {slate: [vote1, final1]}

  - name: "walk: the next page does not tell the same stories again"
    size: 2
    items: *visit
    earlier: [{page: 1, ago: 2 min}]
    page: 2
    expect: {slate: [opera, ski]}

  - name: "walk: a section also has what the front page showed"
    surface: section
    items: *visit
    earlier: [{surface: front, ago: 2 min}]
    candidates: [final1, final2, ski]
    expect: {slate: [final1, ski]}

  - name: "walk: back on the front page, another article stands for the story that was read"
    size: 2
    items: *visit
    earlier: [{page: 1, ago: 10 min}, {surface: section, candidates: [final1, final2, ski], ago: 5 min}]
    history: [{type: click, item_id: vote1, ago: 9 min}]
    expect: {slate: [vote2, final1]}
