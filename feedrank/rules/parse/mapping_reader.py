"""Python values into a ParsedFile, spelled as they would be typed, so that one validation serves both."""

from collections.abc import Mapping, Sequence, Set
from datetime import date, timedelta, tzinfo
from numbers import Number
from typing import NoReturn

from feedrank.rules.parse.document import MAX_BYTES, MAX_DEPTH, Node, ParsedFile
from feedrank.rules.problems import Finding, KeyPath, RulesError


def read_mapping(mapping: object, source: str) -> ParsedFile:
    return ParsedFile(source, Node(_Speller(source).spell(mapping, ())))


class _Speller:
    def __init__(self, source: str) -> None:
        self._source = source
        self._weight = 0

    def spell(self, value: object, path: KeyPath) -> object:
        self._weight += 1
        if len(path) > MAX_DEPTH:
            self._stop(
                (), f"nested deeper than the limit of {MAX_DEPTH}", "look for a value that holds itself"
            )
        if self._weight > MAX_BYTES:
            self._stop((), "over the limit of 1 MB", "shorten the longest lists")
        if isinstance(value, Mapping):
            return {self._text(key, path): self.spell(each, (*path, str(key))) for key, each in value.items()}
        if isinstance(value, Sequence | Set) and not isinstance(value, str | bytes):
            return [self.spell(each, (*path, index)) for index, each in enumerate(value)]
        return None if value is None else self._text(value, path)

    def _text(self, value: object, path: KeyPath) -> str:
        if isinstance(value, bool):
            text = "true" if value else "false"
        elif isinstance(value, timedelta):
            text = f"{value.total_seconds():f}s"
        elif isinstance(value, str | Number | date | tzinfo):
            text = str(value)
        else:
            self._stop(
                path, f"a {type(value).__name__} cannot be used", "give text, a number, a list or a dict"
            )
        try:
            self._weight += len(text.encode())
        except UnicodeEncodeError:
            self._stop(path, "the text holds half a character", "remove the lone surrogate")
        return text

    def _stop(self, path: KeyPath, cause: str, fix: str) -> NoReturn:
        raise RulesError([ParsedFile(self._source, Node(None)).locate(Finding(path, cause, fix))])
