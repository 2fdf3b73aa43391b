"""The answers to a request: a slate, or an error."""

from typing import Any, Literal

import msgspec

from feedrank.messages.encoding import Id, pack

SIZE = "size"  # the `rule` in `unmet` of a slate that is short for a rule's sake

type Reason = Literal["ranked", "pinned", "quota", "exploration"]


class SlateItem(msgspec.Struct, omit_defaults=True, gc=False):
    id: Id
    position: int
    source_rank: int | None
    score: float | None
    reason: Reason
    propensity: float | None = None
    payload: Any = None
    explain: dict[str, Any] | None = None


class Unmet(msgspec.Struct, gc=False):
    rule: str
    reason: str


class Slate(msgspec.Struct, omit_defaults=True, gc=False):
    request_id: Id
    user_id: Id | None
    session_id: Id | None
    surface: str | None
    page: int
    rules_version: str
    experiments: tuple[str, ...]
    items: list[SlateItem]
    unmet: list[Unmet]
    dropped: dict[str, int]
    unreadable: dict[str, int]
    explain: dict[str, Any] | None = None
    degraded: bool = False


def error_answer(request_id: Id | None, text: str) -> bytes:
    return pack({"request_id": request_id, "items": [], "error": text})
