"""Valid YAML that is seldom meant, and would silently match nothing. Quotes show that it is meant."""

import re

from feedrank.rules.model.operators import COMPARISONS
from feedrank.rules.problems import KeyPath, Mistake, quoted

CURLY_QUOTES = "\u201c\u201d\u201e\u2018\u2019\u201a"
INVISIBLE = "\u00a0\u2007\u202f\u3000\u200b\u2060\ufeff\u200e\u200f"

_SURROGATE = re.compile(r"[\ud800-\udfff]")
_SEPARATOR = re.compile(r"[,;\t\uff0c\u3001]")
_COMPARISON = re.compile(r"(<|>|=|≤|≥)=?\s*[-\d]")
_CONDITION_KEYS = {"where", "when", "keep", "away_from"}
_EXPRESSION_KEYS = {(key,) for key in (*_CONDITION_KEYS, "factor", "formula")}
_GROUP_KEYS = {("any",), ("all",), ("none",)}
_LIST_FIX = "write a list like [a, b], or put a single value in quotes"


def scalar_typo(text: str, path: KeyPath, plain: bool, wrapped: bool) -> Mistake | None:
    """`plain` text has no quotes, and `wrapped` text runs over several lines."""
    if _SURROGATE.search(text):
        return Mistake("an escape stands for half a character", "type the character itself")
    if not plain:
        return None
    if text[0] in CURLY_QUOTES:
        return Mistake(f"{text[0]} is a curly quote", 'retype both quotes as straight ones (")')
    if text[0] in INVISIBLE or text[-1] in INVISIBLE:
        return Mistake(f"{quoted(text)} has a non-breaking or invisible space", "retype it and its spaces")
    if path[-1:] in _EXPRESSION_KEYS or (path[-2:-1] in _GROUP_KEYS and "(" in text):
        return None
    if wrapped:
        return Mistake(f"several lines are read as the one value {quoted(text)}", _LIST_FIX)
    if not _CONDITION_KEYS.isdisjoint(path):
        return _condition_typo(text, path)
    return None


def _condition_typo(text: str, path: KeyPath) -> Mistake | None:
    # A bound is a number, whose own message about commas is the better one.
    if _SEPARATOR.search(text) and path[-1] not in COMPARISONS:
        return Mistake(f"{quoted(text)} is read as one value", _LIST_FIX)
    if _COMPARISON.match(text):
        return Mistake(f"{quoted(text)} is read as text", "compare like {lt: 5}, or put the text in quotes")
    return None
