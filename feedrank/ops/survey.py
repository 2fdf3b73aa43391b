"""Tries rules on real data: what each one does to the requests, and which of their fields the data lacks."""

from pathlib import Path

import msgspec

from feedrank.engine.eligibility.context import context_of
from feedrank.formats.files import OnRefusal
from feedrank.messages import ItemUpdate
from feedrank.messages.values import field_names
from feedrank.ops.progress import Progress
from feedrank.ops.replay import Replay
from feedrank.ops.rule_effects import RuleEffects, RuleProbe, Trial
from feedrank.rules import Rules
from feedrank.rules.fields import context_lacking, fields_lacking
from feedrank.rules.parse.document import ParsedFile
from feedrank.rules.problems import Problem


class Survey:
    def __init__(
        self, rules: Rules, items: Path | None, events: Path | None, on_refusal: OnRefusal, progress: Progress
    ) -> None:
        self.effects, self._rules, self._progress = RuleEffects(rules), rules, progress
        self._fields, self._context = set[str](), set[str]()
        self._replay = Replay(rules, items, events, on_refusal, progress, self._note_item)

    def serve(self, requests: Path) -> None:
        for _ in self._progress(
            self._replay.answers(requests, RuleProbe(self._note_trial).serve), "requests"
        ):
            pass

    def warnings(self, document: ParsedFile) -> list[Problem]:
        found = list(fields_lacking(self._rules, document, sorted(self._fields)))
        if self.effects.requests:
            found += context_lacking(self._rules, document, sorted(self._context))
        return sorted(dict.fromkeys(found), key=lambda problem: (problem.line or 0, problem.column or 0))

    def _note_item(self, update: ItemUpdate) -> None:
        self._fields.update(field_names(update.fields))

    def _note_trial(self, trial: Trial) -> None:
        self.effects.add(trial)
        self._context.update(field_names(context_of(trial.request)))
        if len(trial.request.candidates.inline):
            for candidate in msgspec.msgpack.decode(trial.request.candidates.packed):
                self._fields.update(field_names(candidate))
