"""A slate with its workings, and the answer to "what happened to this item?" in words."""

from dataclasses import replace
from functools import cached_property
from typing import Any

import msgspec

from feedrank.engine.context import context_of
from feedrank.messages import BadInput, Request, Slate, pack
from feedrank.messages.candidates import read_candidates
from feedrank.messages.keys import id_key
from feedrank.messages.values import field_names
from feedrank.rules import Exclude, Pin
from feedrank.rules.fields import context_keys, item_fields
from feedrank.service.service import Service
from feedrank.state.items import read_item

type Entry = dict[str, Any]

# Each follows the item's name. `why` comes from the engine.
CAUSES = {
    "invalid_id": "has no usable id",
    "invalid_score": "has no usable score",
    "duplicate": "is a second mention of a candidate",
    "withdrawn": "is withdrawn from the catalogue",
    "dismissed": "was dismissed by this user",
    "muted": "is by a creator whom this user muted",
    "repeat": "was already shown in this session",
    "masked": "has a score so far below the others that it counts as masked",
    "excluded": "is excluded by {rule}",
    "capped": "is held back by {rule}",
    "displaced": "lost to an item chosen for {rule}",
    "outscored": "was outscored",
}


def cause_of(entry: Entry) -> str:
    """For an entry of the slate's `absent`."""
    return CAUSES[entry["why"]].format(rule=entry["rule"] or "a later position")


def explain(service: Service, request: Request) -> Explanation:
    """Serves the request, which must not be a repeat. Raises BadInput."""
    (answer,) = service.rerank([replace(request, explain=True)])
    if isinstance(answer, BadInput):
        raise answer
    return Explanation(service, request, msgspec.msgpack.decode(answer.packed, type=Slate))


class Explanation:
    def __init__(self, service: Service, request: Request, slate: Slate) -> None:
        self.request, self.slate, self._service = request, slate, service
        self.ids = [str(item.id) for item in slate.items]
        self.absent: list[Entry] = (slate.explain or {})["absent"]
        self.policy = service.rules.resolve(request.surface, slate.experiments)

    @cached_property
    def candidates(self) -> list[Entry]:
        sent: list[Entry] = msgspec.msgpack.decode(self.request.candidates.packed)
        return sent

    def catalogued(self, item_id: object) -> Entry:
        """The item's fields in the catalogue, if it is there."""
        (value,) = self._service.store.read([self._service.keys.item(id_key(str(item_id)))])
        return read_item(value).fields

    def position_of(self, item_id: str) -> int | None:
        return self.ids.index(item_id) + 1 if item_id in self.ids else None

    def absence_of(self, item_id: str) -> Entry | None:
        """Of an id that was sent twice, the mention that counted."""
        mentions = [entry for entry in self.absent if entry["id"] is not None and str(entry["id"]) == item_id]
        return min(mentions, key=lambda entry: entry["why"] in ("duplicate", "invalid_score"), default=None)

    def fate_of(self, item_id: str) -> str:
        """Words to follow the item's name."""
        if position := self.position_of(item_id):
            rule = (self.slate.items[position - 1].explain or {}).get("rule")
            return f"is at position {position}" + (f", placed by {rule}" if rule else "")
        if (entry := self.absence_of(item_id)) is None:
            return "is not among the request's candidates"
        if entry["why"] == "outscored" and "by" in entry:
            return f"was outscored, most narrowly by {entry['by']} at position {entry['position']}"
        if entry["why"] == "displaced":
            return f"{cause_of(entry)}: {entry['by']}, at position {entry['position']}"
        return cause_of(entry) + self.doubt_about(entry)

    def doubt_about(self, entry: Entry) -> str:
        """What an exclusion could not know about the item, if anything: it then fails closed."""
        rule = next((each for each in self.policy.rules if each.name == entry["rule"]), None)
        if not isinstance(rule, Exclude) or rule.if_missing == "skip":
            return ""
        context, inline = context_of(self.request), self.candidates[entry["source_rank"] - 1]
        if unknown := [key for _, key in context_keys(rule) if key not in field_names(context)]:
            return f", to be safe: the request does not give {unknown[0]}"
        lacking = [field for _, field in item_fields(rule) if field not in field_names(inline)]
        if lacking and not self.catalogued(entry["id"]):
            return f", to be safe: it is not in the catalogue, and was sent without {lacking[0]}"
        read = (name for _, name in (*context_keys(rule), *item_fields(rule)))
        if unreadable := [name for name in read if name in self.slate.unreadable]:
            return f", perhaps to be safe: some values of {unreadable[0]} cannot be read"
        return ""

    def account_of(self, item_id: str) -> Entry:
        """All that is known of one item: `summary` in words, `explain` in the engine's terms."""
        position, entry = self.position_of(item_id), self.absence_of(item_id)
        account: Entry = {"id": item_id, "position": position, "summary": self.fate_of(item_id)}
        account["in_catalogue"] = bool(self.catalogued(item_id))
        if position:
            return account | {"explain": self.slate.items[position - 1].explain}
        account |= {"explain": entry or {"why": "not_a_candidate"}, "pins": self._pins_of(item_id)}
        return account if entry else account | {"if_sent": self._if_it_were_sent(item_id).fate_of(item_id)}

    def _pins_of(self, item_id: str) -> list[str]:
        """What became of each pin that names an absent item."""
        reasons = {each.rule: each.reason for each in self.slate.unmet}
        return [
            f"{pin.name} pins it, but is not met: {reasons[pin.name]}"
            if pin.name in reasons
            else f"{pin.name} pins it, but not for this request's time, page, size or context"
            for pin in self.policy.rules
            if isinstance(pin, Pin) and pin.item == item_id
        ]

    def _if_it_were_sent(self, item_id: str) -> Explanation:
        """The same request with the item as its best candidate. This one must not have been recorded."""
        scores = self.request.candidates.scores
        best = float(max(scores[abs(scores) < float("inf")], default=1.0))
        candidates = read_candidates(pack([{"id": item_id, "score": best}, *self.candidates]))
        return explain(self._service, replace(self.request, candidates=candidates))
