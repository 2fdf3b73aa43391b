"""Lazy greedy selection, compiled once for each method.

Stale gains are upper bounds, so only a candidate whose bound beats the best exact gain is refreshed. That is
done in batches, in which a method takes its dot products several times faster than one by one.
"""

from collections.abc import Callable
from functools import cache
from typing import Any, NamedTuple

import numpy as np

from feedrank.jit import Array, allocating, inline
from feedrank.jit.scans import BLOCK, LANES, highest_in_lanes, lowest_bit, reaching
from feedrank.selection.linalg.lengths import measure
from feedrank.selection.methods import module_of
from feedrank.selection.pool import BATCH, Gains, Pool
from feedrank.selection.proxies import assign_proxies, first_proxies, lends

_ROUNDING = 1e-9
UNUSABLE = -2
_LOWEST = float(np.finfo(np.float64).min)


class Scan(NamedTuple):
    gains: Gains
    bounds: Array  # each candidate's gain when it was last looked at; minus infinity if it is taken
    taken: Array
    proxies: Array  # whose `spread` each candidate has: its own, if it has a vector
    proxy_order: Array
    batch: Array  # a row of contenders, and a row of their proxies
    squares: Array
    picks: Array  # the end of the previous page, then this one's picks


class Greedy(NamedTuple):
    """One method's part in a search. All of these are for compiled code."""

    start: Callable[[Pool], Any]
    refresh: Callable[[Any, Pool, Gains, Array, float], None]
    advance: Callable[[Any, Pool, Scan, int], None]
    best: Callable[[Any, Pool, Scan, Array, Array], int]


def named_for[Function: Callable[..., Any]](name: str) -> Callable[[Function], Function]:
    """Compiled code is cached and linked by name, so each method's copy of a function needs its own."""

    def rename(function: Function) -> Function:
        function.__qualname__ = f"{function.__name__}_{name}"
        return function

    return rename


@inline
def gain_of(scan: Scan, index: int) -> float:
    return float(scan.gains.base[index] + scan.gains.spread[scan.proxies[index]])


@inline
def _beats(pool: Pool, index: int, gain: float, best: int, best_gain: float) -> bool:
    if gain != best_gain:
        return gain > best_gain
    relevance, ties = pool.relevance, pool.tie_breakers
    return bool(best < 0 or (relevance[index], ties[index], best) > (relevance[best], ties[best], index))


@inline
def _renew_bounds(pool: Pool, scan: Scan) -> None:
    base, spread = scan.gains
    for index in range(pool.candidates):
        gain = base[index] + spread[index]
        scan.bounds[index] = -np.inf if scan.taken[index] else gain
    for index in range(len(scan.proxy_order)):
        if scan.proxies[index] != index and not scan.taken[index]:
            scan.bounds[index] = gain_of(scan, index)


@allocating
def new_scan(pool: Pool) -> Scan:
    count, earlier = pool.candidates, len(pool.relevance) - pool.candidates
    (proxies, proxy_order), picks = first_proxies(pool), np.empty(earlier + pool.size, np.int64)
    for index in range(earlier):
        picks[index] = count + index
    gains, bounds = Gains(np.empty(count), np.empty(count)), np.empty((count // BLOCK + 1) * BLOCK)
    bounds[count:] = -np.inf
    batch, squares = np.empty((2, BATCH), np.uint32), np.empty(BATCH, np.float32)
    return Scan(gains, bounds, np.zeros(count, np.bool_), proxies, proxy_order, batch, squares, picks)


@inline
def _favourites(scan: Scan, class_of: Array, barred: Array) -> int:
    """A first batch: some of the highest bounds, the best of which rules out most other candidates."""
    batch, count = scan.batch[0], 0
    highest_in_lanes(scan.bounds, batch)
    for lane in range(LANES):
        index = batch[count] = batch[lane]
        count += scan.bounds[index] > -np.inf and not barred[class_of[index]]
    return count


@inline
def _contenders(
    pool: Pool, scan: Scan, class_of: Array, barred: Array, block: int, leader: int, floor: float, enough: int
) -> tuple[int, int]:
    """A batch of those whose bound beats the leader, from `block` on: (their number, the next block)."""
    batch, count = scan.batch[0], 0
    while block < len(scan.bounds) and count < enough:
        bits = reaching(scan.bounds, block, floor)
        while bits:
            index: Any = np.uint32(block + lowest_bit(bits))  # unsigned, which saves a check for negatives
            bits &= bits - 1
            batch[np.uint32(count)] = index
            count += _beats(pool, index, scan.bounds[index], leader, floor) and not barred[class_of[index]]
        block += BLOCK
    return count, block


@inline
def _list_proxies(scan: Scan, count: int, floor: float) -> float:
    """Returns a floor under which a proxy's gain puts its borrower's under `floor` too."""
    base, lead = scan.gains.base, 0.0
    for slot in range(count):
        index = scan.batch[0, slot]
        scan.batch[1, slot] = scan.proxies[index]
        lead = max(lead, base[index] - base[scan.proxies[index]])
    return float(floor - lead - _ROUNDING * (1 + abs(floor)))


@inline
def take(pool: Pool, scan: Scan, index: int, position: int) -> None:
    scan.taken[index], scan.bounds[index] = True, -np.inf
    scan.picks[len(pool.relevance) - pool.candidates + position] = index


@cache
def greedy_for(name: str, measures: bool = False) -> Greedy:
    """If it `measures`, scales may be UNMEASURED, and `best` gives UNUSABLE where one turns out to be 0."""
    method = module_of(name)
    reset, pick, refresh, rescores = method.reset, method.pick, method.refresh, method.SPEC.rescores

    @inline
    @named_for(name)
    def advance(state: Any, pool: Pool, scan: Scan, made: int) -> None:
        """Bring the gains up to date after `made` picks on this page."""
        end = len(pool.relevance) - pool.candidates + made
        replays = made == 0 or 0 < pool.window <= end
        if replays:
            reset(state, pool, scan.gains)
        first = max(0, end - pool.window + 1) if pool.window else end - made
        for index in scan.picks[first if replays else end - 1 : end]:
            pick(state, pool, scan.gains, index)
        lost_a_proxy = made > 0 and len(scan.proxy_order) > 0 and lends(scan.proxies, scan.picks[end - 1])
        if lost_a_proxy:
            assign_proxies(pool, scan.proxy_order, scan.taken, scan.proxies)
        if replays or rescores or lost_a_proxy:
            _renew_bounds(pool, scan)

    @inline
    @named_for(name)
    def best(state: Any, pool: Pool, scan: Scan, class_of: Array, barred: Array) -> int:
        """The candidate of highest gain whose class is not barred, or -1."""
        leader, floor, block, enough = -1, _LOWEST, 0, BLOCK
        count, borrows = _favourites(scan, class_of, barred), len(scan.proxy_order) > 0
        while True:
            if measures and not measure(pool.vectors, scan.batch[0][:count], scan.batch[1], scan.squares):
                return UNUSABLE
            needed = _list_proxies(scan, count, floor) if borrows else floor
            refresh(state, pool, scan.gains, scan.batch[int(borrows)][:count], needed)
            for index in scan.batch[0][:count]:
                gain = scan.bounds[index] = gain_of(scan, index)
                if _beats(pool, index, gain, leader, floor):
                    leader, floor = int(np.int64(index)), gain
            count, block = _contenders(pool, scan, class_of, barred, block, leader, floor, enough)
            if count == 0:
                return leader
            # Early batches are small, since the floor rises most then.
            enough = min(4 * enough, BATCH - BLOCK)

    return Greedy(method.start, refresh, advance, best)
