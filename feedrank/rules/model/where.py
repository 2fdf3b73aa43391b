"""`where` and `when`: maps of fields, groups of them, or an expression."""

import re
from dataclasses import replace
from typing import Annotated

from pydantic import PlainValidator, ValidationInfo, WithJsonSchema

from feedrank.rules.model.base import refusal
from feedrank.rules.model.expressions import read_test
from feedrank.rules.model.field_tests import TYPED_OPERATORS, FieldTests
from feedrank.rules.model.file_context import FileContext, file_context
from feedrank.rules.model.terms import FLAG_FIELDS, Term, Terms, all_of, any_of, conjuncts, negation
from feedrank.rules.problems import KeyPath, Mistake, quoted

GROUPS = ("any", "all", "none")
_EXPRESSION_SIGN = re.compile(r"[<>=(]|\b(not|in)\s")


class _Reader:
    """Collects every mistake, each at its own path."""

    def __init__(self, file: FileContext, on_item: bool) -> None:
        self._file, self._on_item = file, on_item
        self.mistakes: list[tuple[KeyPath, Mistake]] = []

    def terms(self, block: object, path: KeyPath) -> Terms:
        try:
            # A lone word is more often a value whose field is forgotten, and would be unknown on every item.
            if isinstance(block, str) and (block in FLAG_FIELDS or not block.strip().isidentifier()):
                return conjuncts(read_test(block, self._file, self._on_item, path))
            if not isinstance(block, dict):
                example = "{format: video, age: {lt: 1d}}" if self._on_item else "{country: [NO, SE]}"
                fix = "put any: or all: before it" if isinstance(block, list) else f"write it like {example}"
                raise Mistake(f"expected fields with values, not {quoted(block)}", fix)
        except Mistake as mistake:
            self.mistakes.append((path, mistake))
            return ()
        return tuple(
            term
            for name, value in block.items()
            for term in (self._group if _is_group(name, value) else self._tests)(name, value, (*path, name))
        )

    def _group(self, name: str, value: object, path: KeyPath) -> Terms:
        if isinstance(value, dict):
            branches = [self.terms({key: tests}, path) for key, tests in value.items()]
        else:
            assert isinstance(value, list)
            branches = [self.terms(each, (*path, index)) for index, each in enumerate(value)]
        if not value or (isinstance(value, list) and {} in value):
            self.mistakes.append(
                (path, Mistake("it is empty, or has an empty entry", "add a test, or remove it"))
            )
        if name == "all":
            return tuple(term for branch in branches for term in branch)
        either = any_of(map(all_of, branches))
        return conjuncts(either) if name == "any" else (negation(either),)

    def _tests(self, name: str, tests: object, path: KeyPath) -> Terms:
        conditions: list[Term] = []
        typed = (list(tests.items()) or [(None, None)]) if isinstance(tests, dict) else [(None, tests)]
        for operator, value in typed:
            try:
                conditions.append(
                    replace(FieldTests(name, self._on_item, self._file).read(operator, value), path=path)
                )
            except Mistake as mistake:
                self.mistakes.append((path if operator is None else (*path, operator), mistake))
        return tuple(conditions)


def _is_group(name: str, value: object) -> bool:
    """A field may have one of these names too, and is then followed by values or operators."""
    if name not in GROUPS:
        return False
    if isinstance(value, dict):
        return not (value and value.keys() <= set(TYPED_OPERATORS))
    return isinstance(value, list) and (
        not value or any(not isinstance(each, str) or _EXPRESSION_SIGN.search(each) for each in value)
    )


def _read(block: object, info: ValidationInfo, on_item: bool) -> Terms:
    reader = _Reader(file_context(info), on_item)
    terms = () if block is None else reader.terms(block, ())
    if reader.mistakes:
        raise refusal(reader.mistakes)
    return terms


# rules/schema.py turns these markers into references to definitions that it writes out.
Where = Annotated[
    Terms, PlainValidator(lambda block, info: _read(block, info, True)), WithJsonSchema({"x-shape": "Where"})
]
When = Annotated[
    Terms, PlainValidator(lambda block, info: _read(block, info, False)), WithJsonSchema({"x-shape": "When"})
]
