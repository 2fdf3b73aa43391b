# yaml-language-server: $schema=schema.json
# A marketplace's home page. The seller is the item's creator, so users can follow and mute sellers.
# Items: creator, product (one value for all offers of one product), topics (categories), stock, ships_to,
# seller_rating, new_seller, sponsored. Request context: country.
version: 1
size: 12

# Shares the page among the categories that the user clicks on, or that the request gives as intents.
diversity: {method: proportional, strength: 0.5}
novelty:
  seen: {penalty: 0.3, half_life: 2d}     # mild, as people buy on a second look

rules:
  # A listing with no stock count, such as a service, stays.
  - {name: sold-out, type: exclude, where: {stock: {lte: 0}}, if_missing: skip}
  # So does one with no list of countries, which ships everywhere.
  - name: cannot-ship
    type: exclude
    where: {ships_to: {exists: true, not: {context: country}}}
    if_missing: skip
  - {name: sponsored, type: pin, where: {sponsored: true}, position: 3, every: 6, only: true}
  # A window runs on through the next pages, and starts again when the buyer goes back to page 1.
  - {name: one-per-product, type: quota, per: product, max: 1, window: 60}
  - {name: seller-cap, type: quota, per: creator, max: 2}
  - {name: new-seller, type: quota, where: {new_seller: true}, min: 1}
  - {name: poor-rating, type: bury, where: {seller_rating: {lt: 3.5}}}

surfaces:
  # A seller's own shop.
  shop:
    size: 24
    rules:
      - {name: one-per-product, enabled: false}
      - {name: seller-cap, enabled: false}
      - {name: new-seller, enabled: false}
      - {name: sponsored, enabled: false}
