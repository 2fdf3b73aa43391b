"""What can be set on a service besides its rules."""

from dataclasses import dataclass, field

from feedrank.messages import MAX_MESSAGE_BYTES
from feedrank.state.users.retention import Retention


@dataclass(frozen=True)
class Options:
    max_slate_bytes: int = MAX_MESSAGE_BYTES  # a slate that packs to more is refused before it is recorded
    cache_bytes: int = 1024**3
    namespace: str = "feedrank"  # the start of every key in the store
    keeps_details: bool = False  # on each result, for the tools that look inside a slate
    keeps_expired_items: bool = False  # for a replay, whose requests come from before they expired
    retention: Retention = field(default_factory=Retention)
