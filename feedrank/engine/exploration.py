"""The distribution that exploration slots draw from."""

import hashlib

import numpy as np

from feedrank.engine.eligibility.eligible import EligibleCandidates
from feedrank.engine.items.columns import Columns
from feedrank.jit import Array, kernel
from feedrank.messages import Request
from feedrank.rules.compile.limits import NO_PREDICATE

# Before any impression, an item is taken to have had 1 click in 20.
_PRIOR_CLICKS, _PRIOR_IMPRESSIONS = 1.0, 20.0


@kernel
def draw_weights(columns: Columns, eligible: EligibleCandidates, new_predicate: int) -> Array:
    """(mean + deviation)² of each new item's Beta posterior on its click rate. Empty if none is new."""
    if new_predicate == NO_PREDICATE:
        return np.zeros(0)
    weights, any_new = np.zeros(len(eligible.indices)), False
    for index in range(len(weights)):
        if eligible.matches[new_predicate, eligible.indices[index]]:
            item = columns.rows[eligible.facts[eligible.indices[index]].row]
            trials = max(item.impressions, item.clicks) + _PRIOR_IMPRESSIONS
            mean = (item.clicks + _PRIOR_CLICKS) / trials
            weights[index], any_new = (mean + np.sqrt(mean * (1 - mean) / (trials + 1))) ** 2, True
    return weights if any_new else weights[:0]


def seed_of(request: Request) -> int:
    digest = hashlib.blake2b(f"{request.owner}\0{request.request_id}".encode(), digest_size=8).digest()
    return int.from_bytes(digest, signed=True)
