"""Members of limits that no `where` names: copies, and the items of groups whose allowance is running out."""

import numpy as np

from feedrank.jit import allocating
from feedrank.selection.constraints.layout import Memberships

type Found = list[tuple[int, int, int]]  # (candidate, limit, the key of its group)


@allocating
def with_found(memberships: Memberships, found: Found) -> Memberships:
    """Each candidate's groups of one limit stay together, as the search expects."""
    count, total = len(memberships.starts) - 1, len(memberships.keys) + len(found)
    places, starts, limits = np.zeros(count, np.int64), np.zeros(count + 1, np.int64), [0 for _ in range(0)]
    for index, limit, _ in found:
        places[index] += 1
        if limit not in limits:
            limits.append(limit)
    merged = Memberships(starts, np.empty(total, np.int32), np.empty(total, np.int64))
    for index in range(count):
        at = starts[index]
        for member in range(memberships.starts[index], memberships.starts[index + 1]):
            merged.limits[at], merged.keys[at] = memberships.limits[member], memberships.keys[member]
            at += 1
        places[index], starts[index + 1] = at, at + places[index]
    for wanted in limits:
        for index, limit, key in found:
            if limit == wanted:
                merged.limits[places[index]], merged.keys[places[index]] = limit, key
                places[index] += 1
    return merged
