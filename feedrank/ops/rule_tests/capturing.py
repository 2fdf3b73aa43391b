"""Turns a served request into the smallest rules test that shows the same thing."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from feedrank.messages.times import read_time, time_text
from feedrank.ops.explain.explanation import Explanation
from feedrank.ops.vectors import usable_vector
from feedrank.rules import Rules
from feedrank.rules.model.scorers import fields_of
from feedrank.rules.readings import readings_of

type Entry = dict[str, Any]

_USUAL_FIELDS = {"id", "creator", "topics", "published_at", "expires_at", "deleted"}
# The outcomes in which other candidates have a part.
_CONTESTED = ("outscored", "displaced", "capped", "masked")
_RUNNERS_UP = 5, 50
_LATEST = 20  # of the items that the user saw or was served
_CHOICES = {
    "follows": ("follow", "creator"),
    "mutes": ("mute", "creator"),
    "muted_topics": ("mute", "topic"),
    "dismissals": ("dismiss", "item_id"),
}


def drafts_of_test(
    served: Explanation, rules: Rules, user: Entry | None, item_id: str | None
) -> Iterator[Entry]:
    """Ever larger tests of one item, or of the whole slate. The caller keeps the first that passes.

    `user` is from `report_on`. No test holds the user's id, and the smallest holds none of their history.
    """
    absence = served.absence_of(item_id) if item_id else None
    name, expect = _expectation(served, item_id)
    head = {"name": name, "expect": expect, **_request(served, rules)}
    # Also those that a rule excludes, so that the test fails without that rule.
    rivals = [each for each in served.absent if each["why"] in (*_CONTESTED, "excluded")]
    for runners_up in _RUNNERS_UP:
        ranks = {each.source_rank for each in served.slate.items if each.source_rank}
        ranks |= {each["source_rank"] for each in rivals[:runners_up]}
        if absence:  # alone, it cannot be left out merely for want of room
            ranks = {absence["source_rank"], *(ranks if absence["why"] in _CONTESTED else ())}
        sent = [served.candidates[rank - 1] for rank in sorted(ranks)]
        ids = [*(str(each["id"]) for each in sent), *served.ids * (not absence or len(ranks) > 1)]
        for is_personal, has_vectors in ((False, False), (True, False), (True, True)):
            history = list(_history(served, user, ids, has_vectors)) if user and is_personal else []
            known = dict.fromkeys([*ids, *(each["item_id"] for each in history if "item_id" in each)])
            wanted = _read_fields(rules) | (_vector_fields(rules) if has_vectors else set())
            # A candidate that the catalogue lacks stays out of it, since exclusions then fail closed.
            stored = {each: served.catalogued(each) for each in known}
            items = [
                _kept(fields | {"id": each}, wanted)
                for each, fields in stored.items()
                if fields or each not in ids
            ]
            candidates = [_kept(each, wanted | {"score"}) for each in sent]
            for field in _vector_fields(rules) if has_vectors else ():
                _shorten_vectors([*items, *candidates], field)
            body = {"items": items, "candidates": candidates}
            yield head | body | ({"history": history} if history else {})


def _expectation(served: Explanation, item_id: str | None) -> tuple[str, Entry]:
    if item_id is None:
        return f"the slate of request {served.request.request_id}", {"slate": served.ids}
    if (position := served.position_of(item_id)) is None:
        return f"{item_id} is left out", {"excludes": [item_id]}
    return f"{item_id} is at position {position}", {"at": {position: item_id}}


def _request(served: Explanation, rules: Rules) -> Entry:
    request, slate = served.request, served.slate
    keys = {name.split(".")[0] for name in _context_keys(rules)} | _context_keys(rules)
    fields: Entry = {
        "time": time_text(request.now),
        "surface": request.surface,
        "context": {key: value for key, value in request.context.items() if key in keys},
        "size": request.size,
        "followed": request.followed,
        "intents": {
            topic: weight / sum(request.intents.values()) for topic, weight in request.intents.items()
        },
        "experiments": list(slate.experiments),
    }
    if slate.page > 1:
        fields |= {"page": slate.page, "earlier": [{"candidates": []}]}
    return {key: value for key, value in fields.items() if value} | (
        {} if request.personalize else {"personalize": False}
    )


def _context_keys(rules: Rules) -> set[str]:
    readings = [each for _, layer in rules.layers for each in readings_of(layer)]
    named = {each.condition.context for each in readings if each.condition.context}
    return named | {each.condition.field for each in readings if each.is_of_request}


def _read_fields(rules: Rules) -> set[str]:
    names: set[str | None] = {rule.grouped_by for rule in rules.all_rules()}
    for _, layer in rules.layers:
        names |= {each.condition.field for each in readings_of(layer) if not each.is_of_request}
        names |= {layer.scores.per, *fields_of(layer.scores.scorer)} if layer.scores else set()
    fields = {part for name in names if name for part in (name, name.split(".")[0])}
    return (fields | _USUAL_FIELDS) - {"age", "followed", "seen"}


def _vector_fields(rules: Rules) -> set[str]:
    named = (layer.diversity.vector for _, layer in rules.layers if layer.diversity)
    return {"embedding", *filter(None, named)}


def _kept(fields: Entry, wanted: set[str]) -> Entry:
    return {name: value for name, value in fields.items() if name in wanted and value is not None}


def _shorten_vectors(items: list[Entry], field: str) -> None:
    """In place. n vectors lie in n dimensions, where they keep their cosines and take far less text."""
    found = [(item, vector) for item in items if (vector := usable_vector(item.pop(field, None))) is not None]
    for length in {len(vector) for _, vector in found}:
        holders, vectors = zip(*(each for each in found if len(each[1]) == length), strict=True)
        rows = np.array(vectors, np.float64)
        rows = np.linalg.qr((rows / np.linalg.norm(rows, axis=1, keepdims=True)).T, mode="r").T
        for item, row in zip(holders, rows.tolist(), strict=True):
            item[field] = [f"{round(each, 5) + 0.0:g}" for each in row]


def _history(served: Explanation, user: Entry, ids: list[str], with_others: bool) -> Iterator[Entry]:
    """What concerns these items, and `with_others` also the latest of the rest."""
    creators = {str(served.catalogued(each).get("creator")) for each in ids}
    for name, (event, key) in _CHOICES.items():
        for each in user[name]:
            if each["in_force"] and (each["id"] in {*ids, *creators} or event == "mute" or with_others):
                yield {"type": event, key: each["id"]}
    for name in ("seen", "served"):
        for number, each in enumerate(user[name]):
            if each.get("id") in ids or (with_others and "id" in each and number < _LATEST):
                ago = f"{max(0, served.request.now - read_time(each['time'], 'time')):.0f}s"
                for event, count in each.get("events", {"served": 1}).items():
                    yield from [{"type": event, "item_id": each["id"], "ago": ago}] * min(count, _LATEST)
    for entry in served.absent:
        if entry["why"] == "repeat" and str(entry["id"]) in ids:
            yield {"type": "impression", "item_id": str(entry["id"]), "surface": served.request.surface or ""}
