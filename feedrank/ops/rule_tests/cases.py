"""A file of tests for a rules file: each gives a request, and what its slate must look like."""

from collections.abc import Iterator
from pathlib import Path
from typing import Annotated, NamedTuple

from pydantic import Field, ValidationError

from feedrank.messages.event_types import EVENT_TYPES
from feedrank.ops.rule_tests.case_values import Entries, ItemFields, Listed, Mapped, Values
from feedrank.rules.loader import parse_document, read_text
from feedrank.rules.model.base import Model, findings_of
from feedrank.rules.model.dates import End, Start
from feedrank.rules.model.durations import Duration
from feedrank.rules.model.file_context import FileContext
from feedrank.rules.model.scalars import Count, Flag, Fraction, Position, Text, choice
from feedrank.rules.parse.document import ParsedFile
from feedrank.rules.problems import Finding, KeyPath, RulesError, quoted, suggestion
from feedrank.rules.ruleset import Rules

# What a test's history can hold, with the keys that may say what each is about.
_SUBJECTS = {"served": ("item_id",)} | {
    name: each.subjects for name, each in EVENT_TYPES.items() if each.subjects
}


class PastEvent(Model):
    """An event of the test's user, or an item that an earlier session served to them."""

    type: Annotated[str, choice(tuple(_SUBJECTS))]
    item_id: Text | None = None
    creator: Text | None = None
    topic: Text | None = None
    ago: Duration = 0
    until: End | None = None
    surface: Text | None = None  # an impression there is in the test's own session
    signed_in: Flag = True


class EarlierRequest(Model):
    """A request that came before the test's own, in its session. What it leaves out is as in the test."""

    page: Position = 1
    surface: Text | None = None
    candidates: Entries[ItemFields] | None = None
    ago: Duration = 0
    signed_in: Flag = True


class Expectation(Model):
    slate: Listed[Text] | None = None
    includes: Listed[Text] = ()
    excludes: Listed[Text] = ()
    at: Mapped[Position, Text] = Field(default={})
    order: Listed[Text] = ()
    length: Count | None = None
    unmet: Listed[Text] | None = None

    def ids(self) -> Iterator[tuple[KeyPath, str]]:
        for key in ("slate", "includes", "excludes", "order"):
            yield from (((key, index), each) for index, each in enumerate(getattr(self, key) or ()))
        yield from ((("at", str(position)), each) for position, each in self.at.items())


class Case(Model):
    name: Text
    time: Start | None = None
    surface: Text | None = None
    context: Values = Field(default={})
    size: Position | None = None
    page: Position = 1
    followed: Listed[Text] = ()
    intents: Mapped[Text, Fraction] = Field(default={})
    personalize: Flag = True
    experiments: Listed[Text] = ()
    items: Entries[ItemFields] = ()
    candidates: Entries[ItemFields] | None = None
    history: Entries[PastEvent] = ()
    earlier: Entries[EarlierRequest] = ()
    expect: Expectation


class _CaseFile(Model):
    rules: Text | None = None
    time: Start | None = None
    context: Values = Field(default={})
    items: Entries[ItemFields] = ()
    tests: Entries[Case]


class CaseFile(NamedTuple):
    document: ParsedFile

    @classmethod
    def read(cls, path: Path) -> CaseFile:
        """Raises RulesError."""
        return cls(parse_document(read_text(path), str(path)))

    def rules_path(self) -> str | None:
        """As typed, if the file names its rules."""
        data = self.document.root.value
        named = data.get("rules") if isinstance(data, dict) else None
        return named if isinstance(named, str) else None

    def cases(self, rules: Rules) -> list[Case]:
        """Each with what the file gives for all. Dates are in the rules' time zone. Raises RulesError."""
        try:
            file = _CaseFile.model_validate(self.document.root.value, context=FileContext(rules.timezone))
        except ValidationError as error:
            cases, findings = [], list(findings_of(error))
        else:
            cases = [_completed(case, file) for case in file.tests]
            findings = [f for at, case in enumerate(cases) for f in _mistakes(case, ("tests", at), rules)]
            findings += [] if cases else [Finding(("tests",), "there are no tests", "add one")]
        if problems := [*self.document.problems, *map(self.document.locate, findings)]:
            raise RulesError(problems)
        return cases

    def place_of(self, index: int, *keys: str) -> str:
        """`file:line` of a test, or of one of its keys."""
        problem = self.document.locate(Finding(("tests", index, *keys), "", "", on_key=True))
        return f"{problem.file}:{problem.line}"


def _completed(case: Case, file: _CaseFile) -> Case:
    time = file.time if case.time is None else case.time
    items, context = (*file.items, *case.items), {**file.context, **case.context}
    return case.model_copy(update={"time": time, "items": items, "context": context})


def _mistakes(case: Case, path: KeyPath, rules: Rules) -> Iterator[Finding]:
    """Mostly those that would let a test pass whatever the rules say."""
    if vars(case.expect) == vars(Expectation()):
        yield Finding((*path, "expect"), "the test expects nothing", "add slate, includes, excludes or at")
    if len(case.expect.order) == 1:
        yield Finding((*path, "expect", "order"), "one item has no order", "list two or more")
    ids = list(dict.fromkeys(str(item["id"]) for item in (*case.items, *(case.candidates or ()))))
    names = [*dict.fromkeys(rule.name for rule in rules.all_rules()), "exploration", "size"]
    for keys, typed in case.expect.ids():
        yield from _unknown(typed, ids, (*path, "expect", *keys), "an item of this test")
    for index, typed in enumerate(case.expect.unmet or ()):
        yield from _unknown(typed, names, (*path, "expect", "unmet", index), "a rule")
    for index, typed in enumerate(case.experiments):
        known = [each.label for each in rules.variants]
        yield from _unknown(typed, known, (*path, "experiments", index), "an experiment")
    for index, past in enumerate(case.history):
        yield from _mistakes_in_event(past, (*path, "history", index), ids)


def _mistakes_in_event(past: PastEvent, path: KeyPath, ids: list[str]) -> Iterator[Finding]:
    keys, effect = _SUBJECTS[past.type], EVENT_TYPES.get(past.type)
    if all(getattr(past, key) is None for key in keys):
        yield Finding(path, f"{' or '.join(keys)} is missing", f"add {keys[0]}: with its value")
    elif past.item_id:
        yield from _unknown(past.item_id, ids, (*path, "item_id"), "an item of this test")
    if past.until is not None and not (effect and effect.takes_until):
        yield Finding((*path, "until"), "only a mute can end", "remove it")
    if past.surface is not None and not (effect and effect.counts_as == "impression"):
        yield Finding(
            (*path, "surface"), "only an impression or a skip counts as shown on a surface", "remove it"
        )
    if not (past.signed_in or effect):
        yield Finding(
            (*path, "signed_in"), "another session's visitor is not this user", "list it under earlier"
        )


def _unknown(typed: str, known: list[str], path: KeyPath, what: str) -> Iterator[Finding]:
    if typed not in known:
        yield Finding(path, f"{quoted(typed)} is not {what}", suggestion(typed, known) if known else "add it")
