"""Optimistic transactions: read, decide, commit, and do again whatever someone else changed in between."""

from collections.abc import Callable

from feedrank.state.store import Commit, Store, StoreUnavailable

_ATTEMPTS = 20
OUTRUN = f"other workers wrote the same keys first, {_ATTEMPTS} times running"
# One person's requests never race this often. So the session is shared by many, and the last write may win.
SHARED_AFTER_LOSSES = 8


def transact[Name, Work](
    store: Store, work: dict[Name, Work], attempt: Callable[[dict[Name, Work]], dict[Name, Commit]]
) -> None:
    """`attempt` reads afresh, and returns a commit for each name that has something to write."""
    for _ in range(_ATTEMPTS):
        if not work:
            return
        commits = attempt(work)
        made = store.commit(list(commits.values()))
        work = {name: work[name] for name, was_made in zip(commits, made, strict=True) if not was_made}
    if work:
        raise StoreUnavailable(OUTRUN)


def transact_in_order[Name, Work](
    store: Store,
    queues: dict[Name, list[Work]],
    attempt: Callable[[dict[Name, list[Work]], dict[Name, int]], dict[Name, Commit]],
) -> list[Work]:
    """Like `transact`, for lists that can be done in parts. Returns what could not be done.

    A list that loses is tried again at half its length, or a long one would for ever lose to others' short
    ones. `attempt` is also told how often each name has lost.
    """
    work = queues
    waiting: dict[Name, list[Work]] = {}
    undone: list[Work] = []
    losses: dict[Name, int] = {}
    in_a_row: dict[Name, int] = {}
    while work:
        commits = attempt(work, losses)
        made = store.commit(list(commits.values()))
        if all(made) and not waiting:
            break
        lost = {name for name, was_made in zip(commits, made, strict=True) if not was_made}
        losses |= {name: losses.get(name, 0) + 1 for name in lost}
        tried, work = work, {}
        for name, part in tried.items():
            queue = waiting.pop(name, [])
            in_a_row[name] = in_a_row.get(name, 0) + 1 if name in lost else 0
            queue, length = (part + queue, max(1, len(part) // 2)) if name in lost else (queue, 2 * len(part))
            if in_a_row[name] >= _ATTEMPTS + len(queues[name]).bit_length():
                undone += queue
            elif queue:
                work[name] = queue[:length]
                if queue[length:]:
                    waiting[name] = queue[length:]
    return undone
