"""The editor: problems, completion, forms, and other people's changes."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import asdict
from functools import cache, lru_cache
from typing import Any

import msgspec

from feedrank.console.editing.forms import FORMS, filled_in
from feedrank.console.editing.yaml_text import removed
from feedrank.console.errors import Refused
from feedrank.console.sources.environment import Environment
from feedrank.engine.eligibility.context import context_of
from feedrank.messages.values import field_names
from feedrank.ops.releases.combining import Clash, combined
from feedrank.ops.releases.publishing import differences
from feedrank.ops.review.census import Census, texts_at
from feedrank.ops.review.live_data import Fields
from feedrank.ops.review.warnings import named_ids, warnings_about
from feedrank.ops.rule_tests.cases import CaseFile
from feedrank.rules import Problem, Rules, RulesError
from feedrank.rules.loader import parse_document
from feedrank.rules.schema import json_schema

_MOST_VALUES, _MOST_FIELDS, _LONGEST_VALUE = 1000, 200, 80
_MOST_COUNTED = 200  # of the requests, on each keystroke


class Texts(msgspec.Struct):
    text: str
    tests: str = ""


class Filled(msgspec.Struct):
    text: str
    task: str
    answers: dict[str, str | list[str]]


class Removal(msgspec.Struct):
    tests: str
    index: int


class Versions(msgspec.Struct):
    base: Texts
    mine: Texts
    theirs: Texts


def check(environment: Environment, draft: Texts) -> dict[str, Any]:
    try:
        rules = environment.live().draft(draft.text)
    except RulesError as error:
        return {"problems": listed(error.problems, "error"), "test_problems": [], "timezone": None}
    return {
        "problems": listed(_warnings(environment, rules), "warning"),
        "test_problems": listed(_problems_in_tests(draft.tests, rules), "error"),
        "timezone": str(rules.timezone or "UTC"),
    }


def listed(problems: Iterable[Problem], severity: str) -> list[dict[str, Any]]:
    return [asdict(each) | {"severity": severity} for each in problems]


def _warnings(environment: Environment, rules: Rules) -> list[Problem]:
    census, index = Census([rules]), environment.catalogue.index()
    requests = list(environment.traffic.requests().values())
    # The named ids are looked up afresh, since the index may be a minute old.
    for fields in filter(None, (*index.items, *environment.catalogue.fields_of(list(named_ids(rules))))):
        census.items.add(fields)
    for request in requests[:_MOST_COUNTED]:
        census.add_request(request)
    for request in requests[_MOST_COUNTED:]:
        census.requests.add(context_of(request))
    return warnings_about(rules, census, index.is_whole)


def _problems_in_tests(text: str, rules: Rules) -> Iterable[Problem]:
    try:
        if text.strip():
            _parsed_tests(text).cases(rules)
    except RulesError as error:
        return error.problems
    return ()


@lru_cache(maxsize=8)
def _parsed_tests(text: str) -> CaseFile:
    """They can be long, and stay the same while the rules are typed."""
    return CaseFile(parse_document(text, "the tests"))


def vocabulary(environment: Environment) -> dict[str, Any]:
    """For completion and the forms. Each field has its commonest values."""
    requests = list(environment.traffic.requests().values())
    inline = [
        msgspec.msgpack.decode(each.candidates.map_of(index))
        for each in requests[:10]
        for index in each.candidates.inline.tolist()
    ]
    items = [*environment.catalogue.index().items, *inline]
    return {
        "schema": _schema(),
        "fields": _values_in(items),
        "titles": {
            str(each.get("id")): each["title"]
            for each in items[:_MOST_VALUES]
            if isinstance(each.get("title"), str)
        },
        "context": {"surface": []} | _values_in(list(map(context_of, requests))),
        "forms": {
            task: {"title": form.title, "purpose": form.purpose, "questions": form.questions}
            for task, form in FORMS.items()
        },
    }


_schema = cache(json_schema)


def _values_in(records: list[Fields]) -> dict[str, list[str]]:
    names = Counter(name for each in records for name in set(field_names(each)))
    values = {}
    for name in sorted(name for name, _ in names.most_common(_MOST_FIELDS)):
        if not name.startswith(("embedding", "payload", "topics.")):
            counts = Counter(
                text for each in records for text in texts_at(each, name) if len(text) <= _LONGEST_VALUE
            )
            values[name] = [text for text, _ in counts.most_common(_MOST_VALUES)]
    return values


def fill_in(environment: Environment, form: Filled) -> dict[str, Any]:
    live = environment.live()
    try:
        rules = live.draft(form.text)
    except RulesError:
        raise Refused("Put the marked problem in the draft right first.") from None
    text, name = filled_in(form.text, rules, form.task, form.answers)
    try:
        live.draft(text)
    except RulesError as error:
        raise Refused("\n".join(f"{each.cause}: {each.fix}" for each in error.problems)) from None
    return {"text": text, "name": name}


def remove_test(_: Environment, removal: Removal) -> dict[str, Any]:
    """A test of an old slate must not hold a takedown up until someone has edited YAML."""
    return {"tests": removed(removal.tests, "tests", removal.index)}


def combine(_: Environment, versions: Versions) -> dict[str, Any]:
    """For the rules and for the tests: what the other person changed, and the parts of the joined text."""
    answer = {}
    for name in ("text", "tests"):
        base, mine, theirs = (getattr(each, name) for each in (versions.base, versions.mine, versions.theirs))
        parts = [each._asdict() if isinstance(each, Clash) else each for each in combined(base, mine, theirs)]
        answer[name] = {"changes": differences(base, theirs), "parts": parts}
    return answer
