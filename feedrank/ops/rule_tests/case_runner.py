"""Serves the request of one rules test, on a service of its own."""

import time
from typing import Any

from feedrank.messages import BadInput, decode_event, decode_item, decode_request, pack
from feedrank.ops.explain.explanation import Explanation, explain_slate
from feedrank.ops.rule_tests.cases import Case, EarlierRequest, PastEvent
from feedrank.rules import Rules
from feedrank.service.options import Options
from feedrank.service.service import Service
from feedrank.state.memory import MemoryStore

type Message = dict[str, Any]

_USER, _SESSION = "tester", "now"
_NEXT_SCORE = 0.99  # of the one before, where a test gives none


class CaseRun:
    def __init__(self, case: Case, rules: Rules) -> None:
        self._case, self._now = case, time.time() if case.time is None else case.time
        self._service = Service(
            MemoryStore(), rules, Options(keeps_expired_items=True), clock=lambda: self._now
        )
        self._experiments = _assignment(rules, case.experiments)
        self._candidates = self._scored(case.candidates)

    def explanation(self) -> Explanation:
        """Of the page that the test asks for. Raises BadInput."""
        case = self._case
        updates = [self._dated({k: v for k, v in item.items() if k != "score"}) for item in case.items]
        _raise_first(
            self._service.apply_items([decode_item(pack(each), "msgpack", self._now) for each in updates])
        )
        history = list(enumerate(sorted(case.history, key=lambda each: -each.ago)))
        for number, past in history:
            if past.surface is None:
                self._apply_past(past, number)
        for number, earlier in enumerate(case.earlier):
            self._serve_earlier(earlier, number)
        for page in range(1, 1 if case.earlier else case.page):
            self._serve(self._request(page), self._now)
        for number, past in history:
            if past.surface is not None:  # after the earlier pages, or page 1 would start the surface afresh
                self._apply_past(past, number)
        return explain_slate(
            self._service, decode_request(pack(self._request(case.page)), "msgpack", self._now)
        )

    def _serve(self, request: Message, then: float) -> None:
        _raise_first(self._service.rerank([decode_request(pack(request), "msgpack", then)]))

    def _serve_earlier(self, earlier: EarlierRequest, number: int) -> None:
        request = self._request(earlier.page) | {"request_id": f"earlier {number}"}
        if not earlier.signed_in:
            request["user_id"] = None
        if earlier.surface is not None:
            request["surface"] = earlier.surface
        if earlier.candidates is not None:
            request["candidates"] = self._scored(earlier.candidates)
        self._serve(request, self._now - earlier.ago)

    def _scored(self, given: tuple[Message, ...] | None) -> list[Message]:
        scores = {item["id"]: item["score"] for item in self._case.items if "score" in item}
        if given is None:
            given = tuple({"id": each} for each in dict.fromkeys(item["id"] for item in self._case.items))
        return [
            {"score": scores.get(candidate["id"], _NEXT_SCORE**rank), **self._dated(candidate)}
            for rank, candidate in enumerate(given)
        ]

    def _dated(self, fields: Message) -> Message:
        dated = {name: value for name, value in fields.items() if name != "age"}
        return dated if fields.get("age") is None else {**dated, "published_at": self._now - fields["age"]}

    def _request(self, page: int) -> Message:
        keys = "surface", "context", "size", "followed", "intents", "personalize"
        fields = {key: getattr(self._case, key) for key in keys}
        ids = {"request_id": page, "user_id": _USER, "session_id": _SESSION}
        return {
            **ids,
            **fields,
            "page": page,
            "experiments": self._experiments,
            "candidates": self._candidates,
        }

    def _apply_past(self, past: PastEvent, number: int) -> None:
        then = self._now - past.ago
        if past.type != "served":
            event = past.model_dump(include={"type", "item_id", "creator", "topic", "until", "surface"})
            event["user_id"], event["event_id"] = _USER if past.signed_in else None, number
            if past.surface is not None or not past.signed_in:
                event["session_id"] = _SESSION
            _raise_first(self._service.apply_events([decode_event(pack(event), "msgpack", then)]))
            return
        sent = [each for each in self._candidates if each["id"] == past.item_id]
        # Page 2, so that the pins of a first page do not join the history.
        request = self._request(2) | {"session_id": number, "personalize": True}
        request["candidates"] = sent or [{"id": past.item_id, "score": 1}]
        earlier = explain_slate(self._service, decode_request(pack(request), "msgpack", then))
        if earlier.position_of(str(past.item_id)) is None:
            why = earlier.fate_of(str(past.item_id))
            raise BadInput("invalid", f"{past.item_id} cannot have been served: it {why}")


def _assignment(rules: Rules, labels: tuple[str, ...]) -> dict[str, str | bool]:
    """A test says which experiments its user is in, where the worker goes by a hash."""
    assigned: dict[str, str | bool] = {}
    for experiment in rules.experiments:
        variants = sorted(experiment.variants, key=lambda each: experiment.label_of(each) not in labels)
        chosen = (each.name for each in variants if experiment.label_of(each) in labels or each.share == 1)
        assigned[experiment.name] = next(chosen, experiment.name in labels or experiment.share == 1)
    return assigned


def _raise_first(outcomes: list[Any]) -> None:
    for outcome in outcomes:
        if isinstance(outcome, BadInput):
            raise outcome
