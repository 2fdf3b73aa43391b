"""A candidate without a vector borrows the diversity term of the unpicked one nearest in relevance."""

import numpy as np

from feedrank.jit import Array, inline, routine, stage
from feedrank.jit.arrays import counting, falling_order
from feedrank.selection.pool import Pool


@stage
def first_donors(pool: Pool) -> tuple[Array, Array]:
    """(each candidate's donor before any pick, the candidates by falling relevance)

    One with a vector is its own donor. The order is empty if all have a vector, or none has.
    """
    donors, embedded = counting(pool.candidates), 0
    for scale in pool.vectors.scales[: pool.candidates]:
        embedded += scale > 0
    if embedded == 0 or embedded == pool.candidates:
        return donors, np.empty(0, np.int64)
    order = falling_order(pool.relevance[: pool.candidates])
    assign_donors(pool, order, np.zeros(pool.candidates, np.bool_), donors)
    return donors, order


@inline
def lends(donors: Array, index: int) -> bool:
    """Whether any other candidate borrows from this one."""
    users = 0
    for other in range(len(donors)):
        users += donors[other] == index
    return users > 1


@routine
def assign_donors(pool: Pool, order: Array, taken: Array, donors: Array) -> None:
    relevance, scales = pool.relevance, pool.vectors.scales
    above = below = -1
    for index in order:
        if scales[index] == 0:
            donors[index] = above if above >= 0 else index
        elif not taken[index]:
            above = index
    for rank in range(len(order) - 1, -1, -1):
        index = order[rank]
        if scales[index] > 0:
            below = below if taken[index] else index
        elif below >= 0 and (
            donors[index] == index
            or relevance[index] - relevance[below] < relevance[donors[index]] - relevance[index]
        ):
            donors[index] = below
