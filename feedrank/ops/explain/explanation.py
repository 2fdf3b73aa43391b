"""A slate with its details, and the answer to "what happened to this item?" in words."""

from collections.abc import Iterator
from dataclasses import replace
from functools import cache, cached_property
from typing import Any

import msgspec

from feedrank.engine.eligibility.context import context_of, judge, when_matcher
from feedrank.engine.eligibility.facts import EXCLUDED
from feedrank.engine.history import MUTED_TOPICS, MUTES
from feedrank.messages import BadInput, Request, Slate, pack
from feedrank.messages.candidates import read_candidates
from feedrank.messages.keys import id_key, id_keys, value_keys
from feedrank.messages.times import time_text, unix_seconds
from feedrank.messages.values import as_flag, field_names
from feedrank.rules.compile.conditions import Clause
from feedrank.rules.compile.plan import Plan
from feedrank.rules.model.rule_types.exclude import Exclude
from feedrank.rules.model.rule_types.rule import Rule
from feedrank.rules.model.terms import COUNT_FIELD, FLAG_FIELDS, Condition, Term, conditions_in
from feedrank.service.service import Service
from feedrank.state.catalogue.items import stored_items
from feedrank.state.catalogue.record import read_item
from feedrank.state.users.choices import Choices

type Entry = dict[str, Any]

# Each follows the item's name. `why` comes from the engine.
CAUSES = {
    "invalid_id": "has no usable id",
    "invalid_score": "has no usable score",
    "duplicate": "is a second mention of a candidate",
    "withdrawn": "is withdrawn from the catalogue",
    "dismissed": "was dismissed by this user",
    "muted": "has a creator or a topic that this user muted",
    "repeat": "was already shown in this session",
    "masked": "has a score so far below the others that it counts as masked",
    "excluded": "is excluded by {rule}",
    "capped": "is held back by {rule}",
    "displaced": "lost to an item chosen for {rule}",
    "outscored": "was outscored",
}


def _cause_of(entry: Entry) -> str:
    """For an entry of the slate's `absent`."""
    return CAUSES[entry["why"]].format(rule=entry["rule"] or "a later position")


def _listed(value: Any) -> list[Any]:
    return list(value) if isinstance(value, list | dict) else [value]


def explain_slate(service: Service, request: Request) -> Explanation:
    """Serves the request, which must not be a repeat. Raises BadInput."""
    (answer,) = service.rerank([replace(request, explain=True)])
    if isinstance(answer, BadInput):
        raise answer
    assert answer.result is not None
    return Explanation(
        service, request, msgspec.msgpack.decode(answer.packed, type=Slate), answer.result.plan
    )


class Explanation:
    def __init__(self, service: Service, request: Request, slate: Slate, plan: Plan) -> None:
        self.request, self.slate, self._service, self._plan = request, slate, service, plan
        self._is_sure_of = cache(self._ask_if_sure_of)
        self.ids = [str(item.id) for item in slate.items]
        self.absent: list[Entry] = (slate.explain or {})["absent"]

    @cached_property
    def candidates(self) -> list[Entry]:
        sent: list[Entry] = msgspec.msgpack.decode(self.request.candidates.packed)
        return sent

    def catalogued(self, item_id: object) -> Entry:
        """The item's fields in the catalogue, if it is there."""
        (value,) = stored_items(self._service.store, self._service.keys, [id_key(str(item_id))])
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
            buried = (self.slate.items[position - 1].explain or {}).get("buried")
            return f"is at position {position}" + (
                f", placed by {rule}" if rule else f", buried by {buried}" if buried else ""
            )
        if (entry := self.absence_of(item_id)) is None:
            return "is not among the request's candidates"
        if entry["why"] == "outscored" and "buried" in entry:
            return f"is buried by {entry['buried']}, and other items fill the slate"
        if entry["why"] == "outscored" and "by" in entry:
            return f"was outscored, most narrowly by {entry['by']} at position {entry['position']}"
        if entry["why"] == "displaced":
            return f"{_cause_of(entry)}: {entry['by']}, at position {entry['position']}"
        return self.full_cause_of(entry)

    def full_cause_of(self, entry: Entry) -> str:
        """For an entry of `absent`. If an exclusion failed closed, it also says what was not known."""
        if detail := self._detail_of(entry):
            return detail
        rule = next((each for each in self._plan.rules if each.name == entry["rule"]), None)
        unknown = next(self._unknowns(rule, entry), None) if rule and rule.fails_closed else None
        return _cause_of(entry) + (f", to be safe: {unknown}" if unknown else "")

    def _detail_of(self, entry: Entry) -> str | None:
        """The engine gives one cause for things that an operator would tell apart."""
        if entry["why"] == "repeat" and self._plan.policy.feed:
            return f"{CAUSES['repeat']}, here or on another surface of the feed {self._plan.policy.feed}"
        if entry["why"] not in ("withdrawn", "muted"):
            return None
        stored, sent = self.catalogued(entry["id"]), self.candidates[entry["source_rank"] - 1]
        if entry["why"] == "muted":
            return self._mute_of(stored, sent)
        end = sent.get("expires_at") or stored.get("expires_at")
        if not end or stored.get("deleted") or as_flag(sent.get("deleted")):
            return None
        when = time_text(unix_seconds(end)) if isinstance(end, int | float) else end
        return f"is withdrawn by its expires_at, {when}"

    def _mute_of(self, *copies: Entry) -> str | None:
        request = self.request
        owners = filter(None, (request.owner, request.visitor))
        values = self._service.store.read([self._service.keys.user(owner).choices for owner in owners])
        creators, topics = (
            [each for fields in copies for each in _listed(fields.get(field))]
            for field in ("creator", "topics")
        )
        muted = {MUTES: id_keys(creators), MUTED_TOPICS: value_keys(topics)}
        for choice in (each for value in values for each in Choices(value).all()):
            if choice.holds_at(request.now) and choice.key in muted.get(choice.kind, ()):
                what = (
                    "is by a creator whom"
                    if choice.kind == MUTES
                    else f"has the topic {choice.subject}, which"
                )
                return f"{what} this user muted" + (
                    f" until {time_text(choice.until)}" if choice.until else ""
                )
        return None

    def _unknowns(self, rule: Rule, entry: Entry) -> Iterator[str]:
        """The engine says which conditions are not sure to hold. This only finds the words for them."""
        matcher = when_matcher(
            [Clause((each,), sees_every_copy=True) for each in rule.when], self._plan.fields
        )
        for term, is_sure in zip(rule.when, judge(matcher, self.request).holds, strict=True):
            for condition in () if is_sure else conditions_in([term]):
                yield from self._unknown_keys(condition.field, condition.context)
        for term in rule.where:
            if not self._is_sure_of(term)[entry["source_rank"] - 1]:
                yield from self._unknown_fields(list(conditions_in([term])), entry)

    def _unknown_fields(self, conditions: list[Condition], entry: Entry) -> Iterator[str]:
        for condition in conditions:
            yield from self._unknown_keys(
                condition.context, condition.field if condition.is_of_request else None
            )
        stored, sent = self.catalogued(entry["id"]), self.candidates[entry["source_rank"] - 1]
        given = {*field_names(stored), *field_names(sent), "id", *FLAG_FIELDS}
        own = [each for each in conditions if not (each.is_of_request or each.field.startswith(COUNT_FIELD))]
        fields = {"published_at" if each.field == "age" else each.field: each.is_strict for each in own}
        for field, is_strict in fields.items():
            if field not in given and not stored:
                yield f"it is not in the catalogue, and was sent without {field}"
            elif field not in given and is_strict:
                yield f"it has no {field}"
        yield from (f"its {field} cannot be read" for field in fields if field in self.slate.unreadable)
        yield "its expression has no value, as when it divides by zero"

    def _unknown_keys(self, *keys: str | None) -> Iterator[str]:
        for key in (each for each in keys if each and not each.startswith(COUNT_FIELD)):
            if key not in field_names(context_of(self.request)):
                yield f"the request does not give {key}"
            elif key in self.slate.unreadable:
                yield f"the request's {key} cannot be read"

    def _ask_if_sure_of(self, condition: Term) -> list[bool]:
        """For each candidate: whether the condition alone would exclude it, without failing closed."""
        rule = Exclude.model_construct(name="", type="exclude", where=(condition,), if_missing="skip")
        result = self._service.preview(replace(self.request, explain=False), self._plan.screening([rule]))
        assert result is not None
        return list(result.details.eligible.facts["drop"] == EXCLUDED)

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
            for pin in self._plan.policy.rules
            if item_id in pin.pinned_items
        ]

    def _if_it_were_sent(self, item_id: str) -> Explanation:
        """The same request with the item as its best candidate. This one must not have been recorded."""
        scores = self.request.candidates.scores
        best = float(max(scores[abs(scores) < float("inf")], default=1.0))
        candidates = read_candidates(pack([{"id": item_id, "score": best}, *self.candidates]))
        return explain_slate(self._service, replace(self.request, candidates=candidates))
