"""The slate that stands in when none comes in time."""

import math
from typing import Any

from feedrank.messages.values import as_flag, as_number

type Message = dict[str, Any]


def ranker_order(request: Message, default_size: int) -> Message:
    """By score, with those that have none last, as they were sent. No rule applies, and no stored state."""
    best: dict[str, Message] = {}
    candidates = _rows(request.get("candidates"))
    withdrawn = {str(each.get("id")) for each in candidates if as_flag(each.get("deleted"))}
    listed = [_item(each, rank) for rank, each in enumerate(candidates, 1) if _has_id(each)]
    for item in sorted(listed, key=lambda item: math.inf if item["score"] is None else -item["score"]):
        if str(item["id"]) not in withdrawn:
            best.setdefault(str(item["id"]), item)
    size = as_number(request.get("size"))
    count = int(min(size, len(best))) if size is not None and size >= 0 else default_size
    return {
        **{name: request.get(name) for name in ("request_id", "user_id", "session_id", "surface", "page")},
        "rules_version": None,
        "experiments": [],
        "items": [item | {"position": at} for at, item in enumerate(list(best.values())[:count], 1)],
        "unmet": [],
        "dropped": {},
        "unreadable": {},
        "fallback": True,
    }


def _rows(candidates: object) -> list[Message]:
    if isinstance(candidates, dict):
        columns = {name: column for name, column in candidates.items() if isinstance(column, list)}
        return [dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=False)]
    return [each if isinstance(each, dict) else {} for each in candidates] if type(candidates) is list else []


def _has_id(candidate: Message) -> bool:
    given = candidate.get("id")
    return given != "" and (type(given) in (str, int) or (type(given) is float and given.is_integer()))


def _item(candidate: Message, rank: int) -> Message:
    given, score = candidate["id"], as_number(candidate.get("score"))
    return {
        "id": int(given) if type(given) is float else given,
        "position": 0,
        "source_rank": rank,
        "score": score if score is not None and math.isfinite(score) else None,
        "reason": "ranked",
        **({} if candidate.get("payload") is None else {"payload": candidate["payload"]}),
    }
