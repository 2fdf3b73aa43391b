# yaml-language-server: $schema=schema.json
# A news front page.
# Items: story (one value for all articles on one event), section, kind, region, published_at, embedding,
# breaking, and blocked_in (a list of countries). Request context: country, region.
version: 1
size: 10
timezone: Europe/Oslo

diversity: {method: mmr, strength: 0.3}
freshness: {boost: 1, half_life: 6h}      # just published counts double; after a day, 6% more
novelty:
  seen: {penalty: 0.7, half_life: 2d}
  where: {kind: {not: live}}              # a live report is worth opening again

rules:
  # To take an article down in a country, set blocked_in on the item: no change to this file is needed.
  - {name: legal, type: exclude, where: {blocked_in: {context: country}}}
  - {name: embargo, type: exclude, where: {published_at: {gt: now}}, if_missing: skip}
  - {name: stale, type: exclude, where: {age: {gt: 7d}, kind: {not: feature}}}
  - {name: breaking, type: pin, where: {breaking: true, age: {lt: 2h}}, position: 1}
  # A window runs on through the next pages, and starts again when the reader goes back to page 1.
  - {name: one-per-story, type: quota, per: story, max: 1, window: 50}
  - {name: section-cap, type: quota, per: section, max: 30%, soft: true}
  - {name: opinion-cap, type: quota, where: {kind: opinion}, max: 1, top: 5}
  - {name: local, type: quota, where: {region: {context: region}}, min: 1, when: {region: {exists: true}}}

surfaces:
  # A section's own page.
  section:
    size: 20
    rules:
      - {name: section-cap, enabled: false}
      - {name: local, enabled: false}
