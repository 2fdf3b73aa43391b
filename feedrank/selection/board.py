"""Every rule as counters, and a slate being built against them.

A *limit* is a cap or a floor on how many of a group's members stand in a range of positions, or in every run
of `window` positions in it. A pin is a floor of 1 on one position. Limits that are kept or given up together
share a *demand*; demand 0 holds the hard caps, and the others follow in order of priority. Candidates
in the same groups are of one *kind*: the rules cannot tell them apart, so the board deals in kinds.
"""

from typing import NamedTuple

import numpy as np

from feedrank.jit import Array, inline, routine

LIMIT = np.dtype(
    [(name, np.int64) for name in ("demand", "is_floor", "is_grouped", "bound", "start", "stop", "window")]
)
GROUP = np.dtype(
    [(name, np.int32) for name in ("limit", "demand", "is_floor", "bound", "start", "stop", "window", "cell")]
    + [("room", np.int32), ("visit", np.int32)]  # scratch for `supply`
)
KIND = np.dtype(
    [(name, np.int32) for name in ("first", "last", "stock", "used")]  # its groups are members[first:last]
    + [("room", np.int32)]  # scratch for `supply`
    + [("leader", np.int32), ("clock", np.float64), ("weight", np.float64)]  # scratch for a draw
)
DEMAND = np.dtype(
    [
        ("overflow", np.int64),  # how far its caps are exceeded
        ("shortfall", np.int64),  # how far its floors are from being met
        ("allowed", np.int64),  # how much of the two together is accepted
        ("lacking", np.int64),  # how many members its floors lack among all the candidates
        ("verdict", np.int64),  # of the search for a slate that meets it
        ("weight", np.int64),  # scratch for `repair` and `bounds`
    ]
)
PROGRESS = np.dtype([(name, np.int64) for name in ("length", "steps", "budget", "visit", "random")])

EMPTY = -1
ANY_AMOUNT = 1 << 40
FOUND, IMPOSSIBLE, OUT_OF_STEPS = range(3)
OPEN_BEFORE, LOST, ORDER, TRIED, DRAWN = range(5)


class Board(NamedTuple):
    kind_of: Array  # for each candidate
    kinds: Array  # the last is a blank, in no group and with no stock, for asking "would any filler do?"
    members: Array
    groups: Array  # floors come first
    floors: int
    counts: Array  # a group has one cell, or with a window one for the run that ends at each position
    demands: Array
    slate: Array  # a kind or EMPTY at each position
    witness: Array  # a whole slate that meets every demand as far as it is allowed
    barred: (
        Array  # for each kind: 0, or why it cannot take the position being filled; then one that is never 0
    )
    scratch: Array  # the rows below, each as long as the slate or the list of limits
    progress: Array  # one record


@inline
def cells(board: Board, group: int, position: int) -> tuple[int, int]:
    """The range of the group's cells that count this position."""
    rule = board.groups[group]
    if not rule.start <= position < rule.stop:
        return 0, 0
    if rule.window == 0:
        return int(rule.cell), int(rule.cell + 1)
    if rule.is_floor:  # only whole runs can fall short
        last = min(position + rule.window, board.progress[0].length)
        return int(rule.cell + max(position, rule.window - 1)), int(rule.cell + last)
    return int(rule.cell + position), int(rule.cell + min(position + rule.window, rule.stop))


@inline
def all_cells(board: Board, group: int) -> tuple[int, int]:
    rule = board.groups[group]
    if rule.window == 0:
        return int(rule.cell), int(rule.cell + 1)
    if rule.is_floor:
        return int(rule.cell + rule.window - 1), int(rule.cell + board.progress[0].length)
    return int(rule.cell), int(rule.cell + rule.stop)


@inline
def span(board: Board, group: int, cell: int) -> tuple[int, int]:
    """The positions of the slate that a cell counts."""
    rule = board.groups[group]
    start, stop = int(rule.start), int(rule.stop)
    if rule.window:
        stop = cell - rule.cell + 1
        start = max(0, stop - rule.window)
    length = board.progress[0].length
    return min(start, length), min(stop, length)


@inline
def groups_of(board: Board, kind: int) -> range:
    """Indices into `board.members`."""
    return range(board.kinds[kind].first, board.kinds[kind].last)


@inline
def is_member(board: Board, kind: int, group: int) -> bool:
    found = False
    for member in groups_of(board, kind):
        found |= board.members[member] == group
    return found


@inline
def in_stock(board: Board, kind: int) -> bool:
    return bool(board.kinds[kind].used < board.kinds[kind].stock)


@routine
def _count(board: Board, kind: int, position: int, change: int) -> None:
    steps = 1
    for member in groups_of(board, kind):
        group = board.members[member]
        rule = board.groups[group]
        first, last = cells(board, group, position)
        for cell in range(first, last):
            higher = max(board.counts[cell], board.counts[cell] + change)
            board.counts[cell] += change
            if rule.is_floor:
                board.demands[rule.demand].shortfall -= change * (higher <= rule.bound)
            else:
                board.demands[rule.demand].overflow += change * (higher > rule.bound)
        steps += 1 + max(0, last - first) // 4
    board.kinds[kind].used += change
    board.progress[0].steps += steps


@inline
def place(board: Board, kind: int, position: int) -> None:
    board.slate[position] = kind
    _count(board, kind, position, 1)


@inline
def lift(board: Board, position: int) -> int:
    kind = int(board.slate[position])
    if kind != EMPTY:
        board.slate[position] = EMPTY
        _count(board, kind, position, -1)
    return kind


@routine
def lift_from(board: Board, depth: int) -> None:
    for position in range(depth, len(board.slate)):
        lift(board, position)


@inline
def excess(board: Board, demand: int) -> int:
    """By how much the slate misses the demand, beyond what is allowed."""
    record = board.demands[demand]
    return int(max(0, record.overflow + record.shortfall - record.allowed))


@inline
def is_acceptable(board: Board) -> bool:
    total = 0
    for demand in range(len(board.demands)):
        total += excess(board, demand)
    return total == 0


@inline
def breaking_cap(board: Board, kind: int, position: int) -> int:
    """A group whose cap has no room for this kind here, or -1."""
    for member in groups_of(board, kind):
        group = board.members[member]
        rule = board.groups[group]
        demand = board.demands[rule.demand]
        if not rule.is_floor and demand.overflow >= demand.allowed:
            first, last = cells(board, group, position)
            for cell in range(first, last):
                if board.counts[cell] >= rule.bound:
                    return int(group)
    return -1


@routine
def set_length(board: Board, length: int) -> None:
    """Aim for a slate of this length. The board must be empty."""
    board.progress[0].length = length
    for demand in range(len(board.demands)):
        board.demands[demand].shortfall = 0
    for group in range(board.floors):
        rule = board.groups[group]
        first, last = all_cells(board, group)
        for cell in range(first, last):
            board.demands[rule.demand].shortfall += max(0, rule.bound - board.counts[cell])


@inline
def has_steps(board: Board, deadline: int) -> bool:
    return bool(board.progress[0].steps < deadline)
