"""A candidate without a vector borrows the diversity term of the unpicked one nearest in relevance."""

import numpy as np

from feedrank.jit import Array, allocating, inline, nonallocating
from feedrank.jit.arrays import counting, falling_order
from feedrank.selection.pool import Pool


@allocating
def first_proxies(pool: Pool) -> tuple[Array, Array]:
    """(each candidate's proxy before any pick, the candidates by falling relevance)

    One with a vector is its own proxy. The order is empty if all have a vector, or none has.
    """
    proxies, embedded = counting(pool.candidates), 0
    for scale in pool.vectors.scales[: pool.candidates]:
        embedded += scale > 0
    if embedded == 0 or embedded == pool.candidates:
        return proxies, np.empty(0, np.int64)
    order = falling_order(pool.relevance[: pool.candidates])
    assign_proxies(pool, order, np.zeros(pool.candidates, np.bool_), proxies)
    return proxies, order


@inline
def lends(proxies: Array, index: int) -> bool:
    """Whether any other candidate borrows from this one."""
    users = 0
    for other in range(len(proxies)):
        users += proxies[other] == index
    return users > 1


@nonallocating
def assign_proxies(pool: Pool, order: Array, taken: Array, proxies: Array) -> None:
    relevance, scales = pool.relevance, pool.vectors.scales
    above = below = -1
    for index in order:
        if scales[index] == 0:
            proxies[index] = above if above >= 0 else index
        elif not taken[index]:
            above = index
    for rank in range(len(order) - 1, -1, -1):
        index = order[rank]
        if scales[index] > 0:
            below = below if taken[index] else index
        elif below >= 0 and (
            proxies[index] == index
            or relevance[index] - relevance[below] < relevance[proxies[index]] - relevance[index]
        ):
            proxies[index] = below
