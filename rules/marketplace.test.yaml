context: {country: NO}
tests:
  - name: sold-out listings go, and those without a count stay
    items: [{id: lamp, stock: 0}, {id: chair, stock: 2}, repair]
    expect: {slate: [chair, repair]}

  - name: only what can be shipped to the buyer
    items: [{id: sofa, ships_to: [DE]}, {id: rug, ships_to: [DE, NO]}, ebook]
    expect: {slate: [rug, ebook]}

  - name: sponsored listings keep to their positions
    size: 4
    items: [{id: ad1, sponsored: true}, {id: ad2, sponsored: true}, a, b, c]
    expect: {slate: [a, b, ad1, c]}

  - name: only the best offer of a product
    items: [{id: offer1, product: kettle}, {id: offer2, product: kettle}, mug]
    expect: {slate: [offer1, mug]}

  - name: two listings for each seller
    items: &one-seller [{id: a, creator: big}, {id: b, creator: big}, {id: c, creator: big}]
    expect: {slate: [a, b]}

  - name: except in the seller's shop
    surface: shop
    items: *one-seller
    expect: {slate: [a, b, c]}

  - name: a new seller gets a place
    size: 2
    items: [a, b, {id: debut, new_seller: true, score: 0.01}]
    expect: {slate: [a, debut]}

  - name: a poorly rated seller sinks
    items: [{id: risky, seller_rating: 2.9}, {id: sound, seller_rating: 4.8}]
    expect: {slate: [sound, risky]}

  - name: a buyer with two interests sees both
    size: 2
    intents: {bikes: 50%, books: 50%}
    items: [{id: bike1, topics: [bikes]}, {id: bike2, topics: [bikes]}, {id: novel, topics: [books]}]
    expect: {slate: [bike1, novel]}

  - name: a muted seller is gone
    items: [{id: a, creator: spam}, b]
    history: [{type: mute, creator: spam, ago: 200 days}]
    expect: {slate: [b]}

  # One visit: the home page, its next page, a seller's shop, and the home page again.
  - name: "walk: the home page"
    size: 3
    items: &visit
      - {id: ad1, sponsored: true, creator: brand}
      - {id: ad2, sponsored: true, creator: brand}
      - {id: ad3, sponsored: true, creator: brand}
      - {id: kettle, product: kettle, creator: ann}
      - {id: used-kettle, product: kettle, creator: ann}
      - {id: mug, product: mug, creator: bo}
      - {id: rug, product: rug, creator: cy}
    expect: {slate: [kettle, mug, ad1]}

  - name: "walk: the next page has neither the same products again, nor ads in their place"
    size: 3
    items: *visit
    earlier: [{page: 1, ago: 2 min}]
    page: 2
    expect: {slate: [rug], unmet: [size, new-seller]}

  - name: "walk: a shop has all of its seller's offers"
    surface: shop
    items: *visit
    earlier: [{surface: home, ago: 2 min}]
    candidates: [kettle, used-kettle]
    expect: {slate: [kettle, used-kettle]}

  - name: "walk: back on the home page, what was looked at makes way"
    size: 3
    items: *visit
    earlier: [{page: 1, ago: 10 min}, {surface: shop, candidates: [kettle, used-kettle], ago: 5 min}]
    history: [{type: click, item_id: kettle, ago: 9 min}, {type: click, item_id: used-kettle, ago: 4 min}]
    expect: {slate: [mug, rug, ad1]}
