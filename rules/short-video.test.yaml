time: 2027-01-05T12:00:00Z
context: {adult: true}
tests:
  - name: mature videos are kept from minors
    context: {adult: false}
    items: [{id: bar-crawl, mature: true}, cat]
    expect: {slate: [cat]}

  - name: and from anyone whose age is not given
    context: {adult: null}
    items: [{id: bar-crawl, mature: true}, cat]
    expect: {slate: [cat]}

  - name: adults get them
    items: [{id: bar-crawl, mature: true}, cat]
    expect: {slate: [bar-crawl, cat]}

  - name: one ad a page, in fourth place
    size: 5
    items: &with-ads
      - {id: ad1, source: ads, campaign: shoes}
      - {id: ad2, source: ads, campaign: shoes}
      - {id: ad3, source: ads, campaign: shoes}
      - {id: ad4, source: ads, campaign: shoes}
      - a
      - b
      - c
      - d
    expect: {slate: [a, b, c, ad1, d]}

  - name: a campaign rests after three showings in a day
    size: 4
    items: *with-ads
    history:
      - {type: impression, item_id: ad1, ago: 3h}
      - {type: impression, item_id: ad2, ago: 2h}
      - {type: impression, item_id: ad3, ago: 1h}
    expect: {slate: [a, b, c, d]}

  - name: no ad stands beside a sensitive video
    size: 5
    items: [{id: ad1, source: ads}, a, b, {id: flood, sensitive: true}, c, d]
    expect: {slate: [a, b, c, ad1, d]}

  - name: a dismissed video does not come back as someone else's upload
    size: 1
    items: [{id: prank, embedding: [1, 0]}, {id: re-upload, embedding: [1, 0]}, {id: cat, embedding: [0, 1]}]
    history: [{type: dismiss, item_id: prank, ago: 2 days}]
    expect: {slate: [cat]}

  - name: a creator does not come back within four videos, even over a page break
    size: 3
    page: 2
    items: [a, b, {id: ann1, creator: ann}, {id: ann2, creator: ann}, c, d, e]
    candidates: [{id: a, score: 9}, {id: b, score: 8}, {id: ann1, score: 7}, {id: ann2, score: 6}, c, d, e]
    expect: {slate: [c, d, e]}

  - name: on a profile, one creator fills the page
    surface: profile
    items: [{id: ann1, creator: ann}, {id: ann2, creator: ann}]
    expect: {slate: [ann1, ann2]}

  - name: a sound is spaced out
    items: [{id: a, sound: hit}, {id: b, sound: hit}, c, d]
    expect: {slate: [a, c, d, b]}

  - name: but never at the cost of a video
    items: [{id: a, sound: hit}, {id: b, sound: hit}]
    expect: {slate: [a, b]}

  - name: a followed creator makes the top five
    followed: [bo]
    size: 5
    items: [a, b, c, d, e, {id: bo1, creator: bo, score: 0.1}]
    expect: {at: {5: bo1}}

  - name: a watched video sinks
    items: [a, b]
    history: [{type: impression, item_id: a, ago: 3 days}]
    expect: {slate: [b, a]}

  - name: the sixth video is a new one
    items: [a, b, c, d, e, f, g, {id: debut, age: 1h, score: 0.01}]
    expect: {at: {6: debut}}

  # One visit: swipe through two pages, open a creator's profile, and come back an hour later.
  - name: "walk: the first page"
    size: 4
    items: &visit
      - {id: ad1, source: ads, campaign: shoes}
      - {id: ad2, source: ads, campaign: shoes}
      - {id: ad3, source: ads, campaign: shoes}
      - {id: ann1, creator: ann, sound: hit}
      - {id: ann2, creator: ann, sound: hit}
      - {id: ann3, creator: ann}
      - {id: bo1, creator: bo}
      - {id: cy1, creator: cy}
      - {id: di1, creator: di}
    expect: {slate: [ann1, bo1, cy1, ad1]}

  - name: "walk: when the videos run low, the page is short and not full of ads"
    size: 4
    items: *visit
    earlier: [{page: 1, ago: 2 min}]
    page: 2
    expect: {slate: [di1, ann2], unmet: [size, ad-slot, one-followed]}

  - name: "walk: a profile keeps the order of its videos, watched or not"
    surface: profile
    items: *visit
    earlier: [{surface: feed, ago: 2 min}]
    history: [{type: impression, item_id: ann1, ago: 2 min}]
    candidates:
      - {id: ann1, embedding: [1, 0]}
      - {id: ann2, embedding: [1, 0]}
      - {id: ann3, embedding: [0, 1]}
    expect: {slate: [ann1, ann2, ann3]}

  - name: "walk: later, what was watched does not lead the feed"
    size: 3
    items: *visit
    earlier: [{page: 1, ago: 1h}]
    history: [{type: impression, item_id: ann1, ago: 1h}, {type: impression, item_id: bo1, ago: 1h}]
    expect: {excludes: [ann1, bo1]}
