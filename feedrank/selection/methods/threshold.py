"""A least distance: (1 - s) r, less s (1 + m) / 2 where m, the highest sim to a pick, is over 1 - s.

MMR gives up relevance for distance between items that were already far apart. This leaves those alone.
"""

import numpy as np

from feedrank.jit import Array, inline
from feedrank.selection.linalg.nearest import catch_up
from feedrank.selection.methods import MethodSpec, mmr
from feedrank.selection.methods.mmr import Penalty
from feedrank.selection.pool import Gains, Pool

SPEC = MethodSpec(reads_vectors=True, aims_at="thresholds")
start, reset, pick = mmr.start, mmr.reset, mmr.pick


@inline
def refresh(state: Penalty, pool: Pool, gains: Gains, batch: Array, floor: float) -> None:
    catch_up(state.nearest, pool.vectors, batch, gains.base, 0.0, -np.inf)
    for index in batch:
        nearest = state.nearest.cosines[index]
        gains.spread[index] = -pool.strength * (1 + nearest) / 2 if nearest > 1 - pool.strength else 0.0
