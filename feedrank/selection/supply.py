"""How many more candidates the caps have room for, in a part-built slate."""

from feedrank.jit import inline, routine
from feedrank.selection.board import (
    ANY_AMOUNT,
    EMPTY,
    LOST,
    OPEN_BEFORE,
    Board,
    groups_of,
    has_steps,
    is_member,
)

EVERYONE = -1


@inline
def has_budget(board: Board) -> bool:
    """Looking ahead is work too. Without it, nothing is found hopeless, which is always safe."""
    return has_steps(board, board.progress[0].budget)


@inline
def open_in(board: Board, start: int, stop: int) -> int:
    return int(board.scratch[OPEN_BEFORE, stop] - board.scratch[OPEN_BEFORE, start]) if stop > start else 0


@inline
def _slack(board: Board, group: int) -> int:
    demand = board.demands[board.groups[group].demand]
    return int(demand.allowed - demand.overflow)


@inline
def is_active(board: Board, group: int) -> bool:
    return bool(board.demands[board.groups[group].demand].allowed < ANY_AMOUNT)


@inline
def _is_binding_cap(board: Board, group: int, start: int, stop: int) -> bool:
    rule = board.groups[group]
    return bool(not rule.is_floor and rule.start <= start and stop <= rule.stop and is_active(board, group))


@inline
def tiled_gap(board: Board, group: int, start: int, stop: int) -> int:
    """How far the group is under its bound, summed over runs that cover the range without overlapping."""
    rule = board.groups[group]
    if rule.window == 0:
        return int(max(0, rule.bound - board.counts[rule.cell]))
    gap = 0
    for end in range(stop - 1, max(start, rule.window - 1 if rule.is_floor else 0) - 1, -rule.window):
        gap += max(0, rule.bound - board.counts[rule.cell + end])
    return gap


@routine
def supply(board: Board, among: int, start: int, stop: int, enough: int) -> int:
    """At most how many more members of a group fit in a range, counted only up to `enough`.

    A count that ends short of that leaves each kind's part of it in `room`.
    """
    while start < stop and board.slate[start] != EMPTY:
        start += 1
    progress, lost, total, worst_loss = board.progress[0], board.scratch[LOST], 0, 0
    progress.visit += 1
    progress.steps += len(board.kinds) + len(board.members)
    lost[:] = 0
    for kind in range(len(board.kinds)):
        if among != EVERYONE and not is_member(board, kind, among):
            continue
        room = board.kinds[kind].stock - board.kinds[kind].used
        for member in groups_of(board, kind):
            group = board.members[member]
            if room > 0 and _is_binding_cap(board, group, start, stop):
                room = min(room, tiled_gap(board, group, start, stop) + _slack(board, group))
        room = board.kinds[kind].room = max(0, room)
        total += room
        if room:
            worst_loss = max(worst_loss, _charge_caps(board, kind, start, stop))
        if total - worst_loss >= enough:
            return enough
    most_lost = 0
    for group in range(board.floors, len(board.groups)):
        if board.groups[group].visit == progress.visit:
            most_lost = max(most_lost, lost[board.groups[group].limit] - _slack(board, group))
    return total - most_lost


@inline
def _charge_caps(board: Board, kind: int, start: int, stop: int) -> int:
    """Kinds share a cap's room. Charge this one to its fullest group of each limit, and note the loss.

    Returns the highest loss so far among those limits.
    """
    room, last = board.kinds[kind].room, board.kinds[kind].last
    fullest, worst_loss = -1, 0
    for member in groups_of(board, kind):
        group = board.members[member]
        rule = board.groups[group]
        if not _is_binding_cap(board, group, start, stop):
            continue
        if rule.visit != board.progress[0].visit:
            rule.visit, rule.room = board.progress[0].visit, tiled_gap(board, group, start, stop)
        if fullest < 0 or rule.room < board.groups[fullest].room:
            fullest = group
        if member + 1 == last or board.groups[board.members[member + 1]].limit != rule.limit:
            taken = min(room, board.groups[fullest].room)
            board.groups[fullest].room -= taken
            board.scratch[LOST, rule.limit] += room - taken
            fullest, worst_loss = -1, max(worst_loss, board.scratch[LOST, rule.limit])
    return worst_loss
