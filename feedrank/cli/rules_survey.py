"""`feedrank rules check` with data: what each rule does to real requests, and the fields that they lack."""

from collections.abc import Iterable, Iterator
from pathlib import Path

import msgspec
from rich.console import Console
from rich.table import Table
from rich.text import Text

from feedrank.cli.inputs import Refusals, with_progress
from feedrank.cli.offline import replayed
from feedrank.cli.terminal import printable
from feedrank.cli.wording import counted
from feedrank.engine.context import context_of
from feedrank.messages import ItemUpdate
from feedrank.messages.values import field_names
from feedrank.rules import Problem, Rules
from feedrank.rules.document import Document
from feedrank.rules.fields import context_lacking, fields_lacking
from feedrank.service.files import Line
from feedrank.service.loading import apply_all, read_items
from feedrank.service.rule_effects import ProbingService, RuleEffects, Trial
from feedrank.state.memory import MemoryStore

_LEGEND = (
    "Of the requests that a rule applies to, it matches in those where a candidate falls under it, "
    "and binds in those whose slate would differ without it."
)


class Survey:
    def __init__(self, rules: Rules, refusals: Refusals) -> None:
        self._rules, self._refusals, self._effects = rules, refusals, RuleEffects(rules)
        self._service = ProbingService(MemoryStore(), rules, self._note_trial)
        self._fields: set[str] = set()
        self._context: set[str] = set()

    def load(self, items: Path) -> None:
        updates = self._noting_fields(read_items(items, self._refusals))
        sum(
            with_progress(apply_all(updates, self._service.apply_items, self._refusals), "items", counts=True)
        )

    def replay(self, requests: Path, events: Path | None) -> None:
        for _ in with_progress(replayed(self._service, requests, events, self._refusals), "requests"):
            pass

    def warnings(self, document: Document) -> list[Problem]:
        found = list(fields_lacking(self._rules, document, sorted(self._fields)))
        if self._effects.requests:
            found += context_lacking(self._rules, document, sorted(self._context))
        return sorted(dict.fromkeys(found), key=lambda problem: (problem.line or 0, problem.column or 0))

    def show_effects(self) -> None:
        table = Table(box=None, pad_edge=False, header_style="bold")
        table.add_column("rule", overflow="fold")
        table.add_column("type", no_wrap=True)
        for heading in ("applies", "matches", "binds", "unmet"):
            table.add_column(heading, justify="right", no_wrap=True)
        for name, effect in self._effects.by_rule.items():
            counts = (_share(count, effect.applies) for count in (effect.matches, effect.binds, effect.unmet))
            table.add_row(Text(printable(name)), effect.type, f"{effect.applies:,}", *counts)
        console = Console(highlight=False)
        console.print(f"\nOver {counted(self._effects.requests, 'request')}:", table)
        console.print(_LEGEND, style="dim")

    def _noting_fields(self, updates: Iterable[tuple[Line, ItemUpdate]]) -> Iterator[tuple[Line, ItemUpdate]]:
        for line, update in updates:
            self._fields.update(field_names(update.fields))
            yield line, update

    def _note_trial(self, trial: Trial) -> None:
        self._effects.add(trial)
        self._context.update(field_names(context_of(trial.request)))
        if len(trial.request.candidates.inline):
            for candidate in msgspec.msgpack.decode(trial.request.candidates.packed):
                self._fields.update(field_names(candidate))


def _share(count: int, total: int) -> str:
    return f"{count:,} {count / total:4.0%}" if total else "-"
