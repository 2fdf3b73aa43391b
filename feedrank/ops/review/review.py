"""Holds rules against whatever data there is: files, or what workers keep in Redis."""

import time
from collections import deque
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from feedrank.formats.files import OnRefusal
from feedrank.messages import BadInput, Request
from feedrank.ops.progress import Progress
from feedrank.ops.replay import Replay, serve_alone
from feedrank.ops.review.census import Census
from feedrank.ops.review.impact import Impact
from feedrank.ops.review.live_data import LiveCatalogue, LiveData
from feedrank.ops.review.suspects import in_file_order, suspects
from feedrank.ops.review.unmatched import lacking_in_items, lacking_in_requests
from feedrank.ops.rule_effects import RuleEffects, RuleProbe
from feedrank.rules import Problem, Rules
from feedrank.rules.readings import readings_of
from feedrank.service.batch import Answer
from feedrank.service.service import Service

_IDS_LOOKED_UP = 1000  # of each list, before the catalogue is gone through


class Data(NamedTuple):
    """A file takes the place of what `live` has of its kind."""

    requests: Path | None = None
    items: Path | None = None
    events: Path | None = None
    live: LiveData | None = None


class Review:
    """`old` are the rules that would be replaced. With `probes`, `effects` says what each rule does."""

    def __init__(
        self, rules: Rules, old: Rules, data: Data, on_refusal: OnRefusal, progress: Progress, probes: bool
    ) -> None:
        self._rules, self._old, self._census = rules, old, Census([rules, old])
        self.impact, self.effects = Impact(), RuleEffects(rules)
        self._serve = RuleProbe(self.effects.add).serve if probes else serve_alone
        live = None if data.items else data.live
        sample = list(data.live.requests()) if data.live and not data.requests else []
        if data.items or data.requests or sample:
            store, count = LiveCatalogue(live) if live else None, self._census.items.add
            replay = Replay(
                rules, data.items, data.events, on_refusal, progress, lambda u: count(u.fields), store
            )
            self._before = Service(replay.service.store, old, replay.service.options)
            if data.requests:
                deque(progress(replay.answers(data.requests, self._compare), "requests"), maxlen=0)
            for request in sample:
                self._compare(replay.service, replace(request, record=False))
        if live:
            self._count_catalogue(live)

    def warnings(self) -> list[Problem]:
        return self._warnings(self._rules)

    def new_warnings(self) -> list[Problem]:
        """Without those that the old rules had too, which someone has already accepted."""
        accepted = {(each.rule, each.cause) for each in self._warnings(self._old)}
        return [each for each in self.warnings() if (each.rule, each.cause) not in accepted]

    def _warnings(self, rules: Rules) -> list[Problem]:
        by_form = list(suspects(rules, time.time(), self._census.is_real))
        by_data = [*lacking_in_items(rules, self._census), *lacking_in_requests(rules, self._census)]
        # One warning for each slip: the data knows best about a key, and the form about a value.
        keys = {(each.line, each.column) for each in by_data if each.cause.startswith("no request gives")}
        by_form = [each for each in by_form if (each.line, each.column) not in keys]
        named = {(each.rule, each.line, each.cause.split('"')[1]) for each in by_form if '"' in each.cause}
        by_data = [
            each for each in by_data if (each.rule, each.line, [*each.cause.split('"'), ""][1]) not in named
        ]
        return in_file_order([*by_form, *by_data])

    def _compare(self, service: Service, request: Request) -> Answer | BadInput:
        plain = replace(request, explain=False)
        before, after = self._before.preview(plain), service.preview(plain)
        answer = self._serve(service, request)
        if (before or after) and not (isinstance(answer, Answer) and answer.result is None):  # not a repeat
            self.impact.add(request, before, after)
            self._census.add_request(request)
        return answer

    def _count_catalogue(self, live: LiveData) -> None:
        """Stops once all that the rules name is found, so that no takedown waits for a large catalogue."""
        tally, check_at = self._census.items, 0
        for fields in live.items_with(list(self._named_ids())):
            tally.add(fields)
        for some in live.items():
            for fields in some:
                tally.add(fields)
            if tally.count > check_at:
                if not any(lacking_in_items(self._rules, self._census)):
                    return
                check_at = 4 * tally.count

    def _named_ids(self) -> Iterator[str]:
        for _, layer in self._rules.layers:
            yield from (item for _, rule in layer.own_rules() for item in rule.pinned_items)
            for reading in readings_of(layer):
                if (condition := reading.condition).field == "id":
                    yield from condition.values[: _IDS_LOOKED_UP if condition.list_name else None]
