# yaml-language-server: $schema=schema.json
# Search results. There is no novelty: people search again for what they found before.
# Items: topics, site, canonical (one value for all copies of a page), explicit, removed.
# Request: intents (the meanings of the query, with their chances), and page, which is 1 for each new search:
# without it a search counts as the next page of the one before. Context: safe_search (true or false).
version: 1
size: 10

# Scores such as BM25 have no fixed scale, so they are stretched over 0 to 1.
scores: minmax

# Covers each likely meaning of the query near the top.
diversity: {method: xquad, strength: 0.5}

rules:
  - {name: removed, type: exclude, where: {removed: true}}
  # On unless the request turns it off.
  - {name: safe-search, type: exclude, where: {explicit: true}, when: {safe_search: true}}
  # A window runs on through the pages of one search, and starts again with the next search.
  - {name: no-copies, type: quota, per: canonical, max: 1, window: 100}
  # Soft, so that a search for one site still fills the page.
  - {name: site-cap, type: quota, per: site, max: 2, soft: true}

experiments:
  - {name: relevance-only, share: 5%, set: {diversity: null}}
