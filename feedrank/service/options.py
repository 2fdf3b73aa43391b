"""What can be set on a service besides its rules."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field

from feedrank.messages import MAX_MESSAGE_BYTES, Id
from feedrank.state.users.retention import Retention

type QueryIntents = Callable[[str], dict[Id, float]]  # weights above 0 by topic, or none if it cannot tell

# Not a context variable, which a command's threads would not inherit.
_default_intents: list[QueryIntents | None] = [None]


@contextmanager
def default_intents(intents: QueryIntents) -> Iterator[None]:
    """For all the Options that this process makes within the block."""
    _default_intents.append(intents)
    try:
        yield
    finally:
        _default_intents.remove(intents)


@dataclass(frozen=True)
class Options:
    max_slate_bytes: int = MAX_MESSAGE_BYTES  # a slate that packs to more is refused before it is recorded
    cache_bytes: int = 1024**3
    namespace: str = "feedrank"  # the start of every key in the store
    keeps_details: bool = False  # on each result, for the tools that look inside a slate
    keeps_expired_items: bool = False  # for a replay, whose requests come from before they expired
    retention: Retention = field(default_factory=Retention)
    intents: QueryIntents | None = field(default_factory=lambda: _default_intents[-1])
