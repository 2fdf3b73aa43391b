"""One error for a file that is not in our names, with the mapping that would make it so."""

import re
from collections.abc import Iterable

from feedrank.formats.mapping import Kind, Message
from feedrank.messages.times import lacks_zone
from feedrank.messages.values import field_names
from feedrank.rules.problems import shortened

_ITEM = "(item|video|product|article|post|content|doc|document|movie|story|listing|track|sku)"
# For each field that may be missing, what other systems call it, the likeliest first.
_OTHER_NAMES = {
    "id": (f"{_ITEM}_?(id|no)?", "id", ".*_?id"),
    "item_id": (f"{_ITEM}_?(id|no)?", "id"),
    "request_id": ("(request|req|query|q|impression|search)_?id", "id", "user_?id"),
    "candidates": ("results|items|hits|docs|recommendations|recs",),
    "score": (".*score", "p|prob.*|pred.*|relevance|p_.*"),
    "type": ("(event|action|interaction)_?(type|name)?", "click.*"),
    "user_id": ("(user|viewer|member|customer|visitor|account|u)_?id", "user.*"),
    "time": ("time_?stamp|ts|event_?time|created_?at|date_?time",),
}
# One name of each group.
_NEEDED: dict[Kind, list[tuple[str, ...]]] = {
    "items": [("id",)],
    "events": [("type",), ("user_id", "session_id"), ("item_id", "creator", "topic")],
    "requests": [("request_id",), ("candidates", "id")],
    "truth": [("request_id",), ("relevant", "id")],
}
_MOST_LISTED = 30
_MOST_CANDIDATES_SEEN = 20


def lacking(kind: Kind, message: Message) -> list[str]:
    """A candidate's fields are named `candidates.id`."""
    needed = _NEEDED[kind][: 2 if message.get("type") == "forget" else None]
    missing = [names[0] for names in needed if not any(name in message for name in names)]
    candidates = message.get("candidates") if kind == "requests" else None
    some = candidates[:_MOST_CANDIDATES_SEEN] if isinstance(candidates, list) else [candidates]
    if some and all(isinstance(each, dict) and "id" not in each for each in some):
        missing.append("candidates.id")
    return (
        [*missing, "timezone"] if kind != "items" and lacks_zone(_as_text(message.get("time"))) else missing
    )


def _as_text(value: object) -> object:
    return value.isoformat() if hasattr(value, "isoformat") else value


def advice(kind: Kind, missing: list[str], message: Message) -> str:
    names = list(dict.fromkeys([*message, *field_names(message)]))
    if missing == ["timezone"]:
        return (
            "its times have no time zone. Put a line like `timezone: UTC` in a file, and pass it as --mapping"
        )
    top = [
        name for name in names if not isinstance(message.get(name.partition(".")[0]), list) or "." not in name
    ]
    fields = _guesses([each for each in missing if each in _OTHER_NAMES], top)
    inner: dict[str, str] = {}
    if "relevant" in missing:
        fields |= _guesses(["id"], set(top) - set(fields.values()))
    if kind == "events" and "time" not in message:
        fields |= {ours: theirs for ours, theirs in _guesses(["time"], top).items() if theirs != _ANY}
    if kind == "requests" and {"candidates", "candidates.id"} & set(missing):
        if (listed := fields.get("candidates", "candidates")) == _ANY:  # then it has a row for each candidate
            listed = next(
                (name for name in top if any(each.startswith(f"{name}.") for each in set(names) - set(top))),
                "",
            )
            fields = (
                {**fields, "candidates": listed}
                if listed
                else {k: v for k, v in fields.items() if k != "candidates"}
            )
        own = [name.removeprefix(f"{listed}.") for name in names if name.startswith(f"{listed}.")] or top
        inner = _guesses(
            [each for each in ("id", "score") if each not in own],
            [n for n in own if n not in fields.values()],
        )
    blocks = {"fields": fields, "candidate_fields": inner}
    written = ", ".join(f"{key}: {{{_pairs(pairs)}}}" for key, pairs in blocks.items() if pairs)
    found = ", ".join(map(shortened, names[:_MOST_LISTED])) + " and more" * (len(names) > _MOST_LISTED)
    absent = ", ".join(each for each in missing if each != "timezone")
    return (
        f"these {kind} have no {absent}. The fields found are: {found or 'none'}.\n"
        f"Say which is which in a file, and pass it as --mapping. For example:\n"
        + "  timezone: UTC\n" * ("timezone" in missing)
        + f"  {kind}: {{{written}}}"
    )


_ANY = "YOUR_FIELD"


def _guesses(ours: list[str], theirs: Iterable[str]) -> dict[str, str]:
    left, guesses = sorted(theirs, key=len), {}
    for name in ours:
        found = (
            each
            for pattern in _OTHER_NAMES[name]
            for each in left
            if re.fullmatch(pattern, re.sub(r"[. ]", "_", each.lower()))
        )
        guesses[name] = next(found, _ANY)
        left = [each for each in left if each != guesses[name]]
    return guesses


def _pairs(fields: dict[str, str]) -> str:
    return ", ".join(f"{ours}: {shortened(theirs)}" for ours, theirs in fields.items())
