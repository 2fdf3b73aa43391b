# The rules that apply when no file is given.
version: 1
size: 10
diversity: {method: mmr, strength: 0.3}
novelty:
  served: {penalty: 0.3, half_life: 1d}    # was on an earlier slate
  seen: {penalty: 0.8, half_life: 7d}      # had an impression or a click
  similar: {penalty: 0.2, last: 20}        # resembles what was seen lately
  creator: {penalty: 0.2, half_life: 1h}   # its creator was shown lately
rules:
  - {name: creator-cap, type: quota, per: creator, max: 2, top: 10}
  - {name: no-copies, type: dedupe, similarity: 0.97, soft: true}
