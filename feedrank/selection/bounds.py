"""Looking ahead: counting arguments that show, without a search, that a part-built slate leads nowhere."""

from feedrank.jit import inline, routine
from feedrank.selection.board import (
    ANY_AMOUNT,
    EMPTY,
    LOST,
    OPEN_BEFORE,
    Board,
    all_cells,
    groups_of,
    span,
)
from feedrank.selection.supply import EVERYONE, has_budget, is_active, open_in, supply, tiled_gap


@routine
def _cannot_fill(board: Board) -> bool:
    """Whether the caps leave too few candidates for the open positions."""
    length = board.progress[0].length
    checked = 0
    while checked < length and has_budget(board):
        stop = length
        for group in range(board.floors, len(board.groups)):
            if checked < board.groups[group].stop < stop and board.groups[group].start == 0:
                stop = board.groups[group].stop
        needed = open_in(board, 0, stop)
        if needed and supply(board, EVERYONE, 0, stop, needed) < needed:
            return True
        checked = stop
    return False


@routine
def _least_shortfall(board: Board, group: int) -> int:
    rule, out_of_reach = board.groups[group], 0
    first, last = all_cells(board, group)
    for cell in range(first, last):
        start, stop = span(board, group, cell)
        out_of_reach += max(0, rule.bound - board.counts[cell] - open_in(board, start, stop))
    length = board.progress[0].length
    start, stop = min(rule.start, length), min(rule.stop, length)
    needed = tiled_gap(board, group, start, stop)
    board.progress[0].steps += 1 + max(0, last - first) // 4
    return max(out_of_reach, needed - supply(board, group, start, stop, needed)) if needed else out_of_reach


@routine
def _floors_out_of_reach(board: Board) -> bool:
    for demand in range(len(board.demands)):
        board.demands[demand].weight = board.demands[demand].overflow
    for group in range(board.floors):
        if is_active(board, group) and has_budget(board):
            demand = board.demands[board.groups[group].demand]
            demand.weight += _least_shortfall(board, group)
            if demand.weight > demand.allowed:
                return True
    return False


@inline
def _due_gap(board: Board, group: int, horizon: int) -> int:
    """How many more members a floor needs before the horizon."""
    rule = board.groups[group]
    is_due = min(rule.stop, board.progress[0].length) <= horizon
    if not rule.is_floor or rule.window or not is_due or not is_active(board, group):
        return 0
    return int(max(0, rule.bound - board.counts[rule.cell]))


@inline
def _is_pin(board: Board, group: int) -> bool:
    rule = board.groups[group]
    return bool(rule.stop - rule.start == 1 and board.demands[rule.demand].allowed == 0)


@routine
def _total_gap(board: Board, horizon: int) -> int:
    """What the floors need, less the shortfall allowed. A demand's part, pins aside, is left in `weight`."""
    pinned, needed = board.scratch[LOST], 0
    pinned[:] = 0
    for demand in range(len(board.demands)):
        board.demands[demand].weight = board.demands[demand].overflow - board.demands[demand].allowed
    for group in range(board.floors):
        gap, start = _due_gap(board, group, horizon), board.groups[group].start
        if gap and _is_pin(board, group):
            needed, pinned[start] = needed + 1 - pinned[start], 1
        else:
            board.demands[board.groups[group].demand].weight += gap
    for demand in range(len(board.demands)):
        needed += max(0, board.demands[demand].weight)
    board.progress[0].steps += board.floors
    return needed


@inline
def _benefit(board: Board, kind: int, horizon: int) -> int:
    """The most that one candidate can take off the total gap. It can stand on one pin only."""
    wide, pinned = 0, False
    for member in groups_of(board, kind):
        group = board.members[member]
        if _due_gap(board, group, horizon):
            pinned |= _is_pin(board, group)
            wide += not _is_pin(board, group) and board.demands[board.groups[group].demand].weight > 0
    return wide + pinned


@routine
def _floors_crowd(board: Board, horizon: int) -> bool:
    """Whether the floors due by the horizon together need more than its open positions can give."""
    needed, positions = _total_gap(board, horizon), open_in(board, 0, horizon)
    if needed <= positions or not has_budget(board):
        return False
    supply(board, EVERYONE, 0, horizon, ANY_AMOUNT)
    available = board.scratch[LOST]  # how many candidates have each benefit; the last entry takes the rest
    available[:] = 0
    highest = 0
    for kind in range(len(board.kinds)):
        benefit = _benefit(board, kind, horizon) if board.kinds[kind].room else 0
        available[min(benefit, len(available) - 1)] += board.kinds[kind].room
        highest = max(highest, benefit)
    board.progress[0].steps += len(board.members)
    for benefit in range(min(highest, len(available) - 1), 0, -1):
        taken = min(positions, available[benefit])
        needed -= taken * (highest if benefit == len(available) - 1 else benefit)
        positions -= taken
    return needed > 0


@routine
def is_hopeless(board: Board) -> bool:
    """True only if no way to fill the open positions is acceptable."""
    for demand in range(len(board.demands)):
        if board.demands[demand].overflow > board.demands[demand].allowed:
            return True
    length, open_before = board.progress[0].length, board.scratch[OPEN_BEFORE]
    for position in range(length):
        open_before[position + 1] = open_before[position] + (board.slate[position] == EMPTY)
    board.progress[0].steps += 1 + length // 4
    checked = 0
    for group in range(board.floors):
        horizon = min(board.groups[group].stop, length)
        if (
            horizon != checked
            and has_budget(board)
            and not _is_pin(board, group)
            and _due_gap(board, group, horizon)
        ):
            checked = horizon
            if _floors_crowd(board, horizon):
                return True
    return _floors_out_of_reach(board) or _cannot_fill(board)
