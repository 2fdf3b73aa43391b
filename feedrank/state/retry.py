"""Optimistic transactions: read, decide, commit, and do again whatever someone else changed in between."""

from collections.abc import Callable

from feedrank.state.store import Commit, Store, StoreUnavailable

_ATTEMPTS = 20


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
        raise StoreUnavailable(f"other workers wrote the same keys first, {_ATTEMPTS} times running")
