"""Holds rules against whatever data there is: files, or what workers keep in Redis."""

from collections import deque
from dataclasses import replace
from itertools import chain
from pathlib import Path
from typing import NamedTuple, Protocol

from feedrank.engine.rerank import Result
from feedrank.formats.files import OnRefusal
from feedrank.messages import BadInput, Request
from feedrank.ops.progress import Progress
from feedrank.ops.replay import Replay, serve_alone
from feedrank.ops.review.census import Census
from feedrank.ops.review.impact import Impact
from feedrank.ops.review.live_data import LiveCatalogue, LiveData
from feedrank.ops.review.unmatched import lacking_in_items
from feedrank.ops.review.warnings import named_ids, warnings_about
from feedrank.ops.rule_effects import RuleEffects, RuleProbe, Trial
from feedrank.rules import Problem, Rules, parse_rules
from feedrank.service.batch import Answer
from feedrank.service.service import Service

_FIRST_CHECK = 200  # items


class Data(NamedTuple):
    """A file takes the place of what `live` has of its kind."""

    requests: Path | None = None
    items: Path | None = None
    events: Path | None = None
    live: LiveData | None = None


class Observer(Protocol):
    """For further measures of the same replay. A repeated request is not passed on."""

    def compared(
        self, request: Request, old: Result | None, new: Result | None, ranker: Result | None
    ) -> None:
        """`ranker` has no rules, on the same history, and is as long as the longer of the two."""

    def probed(self, trial: Trial) -> None: ...


class Review:
    """`old` are the rules that would be replaced. With `probes`, `effects` says what each rule does."""

    def __init__(
        self,
        rules: Rules,
        old: Rules,
        data: Data,
        on_refusal: OnRefusal,
        progress: Progress,
        probes: bool,
        observer: Observer | None = None,
    ) -> None:
        self._rules, self._old, self._census = rules, old, Census([rules, old])
        self.impact, self.effects = Impact(), RuleEffects(rules)
        self._observer = observer
        self._serve = RuleProbe(self._add_trial).serve if probes else serve_alone
        live = None if data.items else data.live
        sample = list(data.live.requests()) if data.live and not data.requests else []
        if data.items or data.requests or sample:
            store, count = LiveCatalogue(live) if live else None, self._census.items.add
            replay = Replay(
                rules, data.items, data.events, on_refusal, progress, lambda u: count(u.fields), store
            )
            self._before = Service(replay.service.store, old, replay.service.options)
            self._ranker = Service(replay.service.store, parse_rules("version: 1")) if observer else None
            if data.requests:
                deque(progress(replay.answers(data.requests, self._compare), "requests"), maxlen=0)
            for request in progress(sample, "requests") if sample else ():
                self._compare(replay.service, replace(request, record=False))
        if live:
            self._count_catalogue(live, progress)

    def warnings(self) -> list[Problem]:
        return warnings_about(self._rules, self._census)

    def new_warnings(self) -> list[Problem]:
        """Without those that the old rules had too, which someone has already accepted."""
        accepted = {(each.rule, each.cause) for each in warnings_about(self._old, self._census)}
        return [each for each in self.warnings() if (each.rule, each.cause) not in accepted]

    def _add_trial(self, trial: Trial) -> None:
        self.effects.add(trial.rules)
        if self._observer:
            self._observer.probed(trial)

    def _compare(self, service: Service, request: Request) -> Answer | BadInput:
        plain = replace(request, explain=False)
        before, after = self._before.preview(plain), service.preview(plain)
        size = max((each.plan.size for each in (before, after) if each), default=0)
        ranker = self._ranker.preview(replace(plain, size=size)) if self._ranker else None
        answer = self._serve(service, request)
        if (before or after) and not (isinstance(answer, Answer) and answer.result is None):  # not a repeat
            self.impact.add(request, before, after)
            self._census.add_request(request)
            if self._observer:
                self._observer.compared(request, before, after, ranker)
        return answer

    def _count_catalogue(self, live: LiveData, progress: Progress) -> None:
        """Stops once all that the rules name is found, so that no takedown waits for a large catalogue."""
        tally, check_at = self._census.items, _FIRST_CHECK
        for fields in live.items_with(list(named_ids(self._rules))):
            tally.add(fields)
        for fields in progress(chain.from_iterable(live.items()), "items"):
            tally.add(fields)
            if tally.count > check_at:
                if not any(lacking_in_items(self._rules, self._census)):
                    return
                check_at = 4 * tally.count
