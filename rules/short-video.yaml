# yaml-language-server: $schema=schema.json
# An endless feed of short videos, a few at a time.
# Items: creator, embedding, published_at, sound, mature, sensitive, and source: ads with a campaign on ads.
# Request context: adult (true or false).
version: 1
size: 8

# Ads and videos come from different rankers, whose scores cannot be compared.
scores: {method: ratio, per: source}

# People see one video at a time, so only the last few need to differ, also across pages.
diversity: {method: mmr, strength: 0.35, window: 4}

novelty:
  seen: {penalty: 0.95, half_life: 30d}   # a watched video almost never comes back
  served: {penalty: 0.2, half_life: 6h}   # one that was only sent may not have been reached
  creator: {penalty: 0.3, half_life: 30 min}

# A new video needs some views before the ranker can judge it.
exploration: {positions: [6], max_age: 2d, max_impressions: 500, where: {source: {not: ads}}}

rules:
  # This also applies to a request that does not say whether its user is an adult.
  - {name: age-gate, type: exclude, where: {mature: true}, when: {adult: false}}
  - {name: ad-slot, type: pin, where: {source: ads}, position: 4, only: true, every_page: true}
  - {name: brand-safety, type: separate, keep: {source: ads}, away_from: {sensitive: true}, gap: 1}
  # By impressions, since an ad that was sent may not have been reached.
  - {name: campaign-cap, type: quota, per: campaign, max: 3, over: 1d, count: impressions}
  - {name: re-uploads, type: dedupe, against: [session, dismissed], soft: true}
  - {name: creator-spacing, type: quota, per: creator, max: 1, window: 4}
  # Soft, since a repeated sound is better than a feed that runs dry.
  - {name: sound-spacing, type: quota, per: sound, max: 1, window: 3, soft: true}
  - {name: one-followed, type: quota, where: {followed: true}, min: 1, top: 5}

surfaces:
  # A creator's own page has one creator, and keeps its videos in order, the watched ones too.
  profile:
    diversity: null
    novelty: null
    exploration: null
    rules:
      - {name: creator-spacing, enabled: false}
      - {name: sound-spacing, enabled: false}
      - {name: re-uploads, enabled: false}
      - {name: one-followed, enabled: false}
