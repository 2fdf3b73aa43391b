"""What a flag, a text or a number means, whether it comes from an item, a context, a file or a rule."""

import re
import reprlib
from collections.abc import Iterator
from decimal import Decimal
from unicodedata import normalize

from feedrank.messages.errors import BadInput

FLAG_WORDS = dict.fromkeys(("true", "yes", "on", "1"), True) | dict.fromkeys(
    ("false", "no", "off", "0"), False
)
# Also grades, sizes and other codes, so two letters never equal each other, though each equals its flag.
FLAG_LETTERS = {"t": True, "y": True, "f": False, "n": False}
FLAGS = FLAG_WORDS | FLAG_LETTERS

_SINGLE_QUOTES, _DOUBLE_QUOTES = "\u2018\u2019\u201a\u201b\u02bc\u2032", "\u201c\u201d\u201e\u201f\u2033"
_STRAIGHT_QUOTES = str.maketrans(dict.fromkeys(_SINGLE_QUOTES, "'") | dict.fromkeys(_DOUBLE_QUOTES, '"'))
_INVISIBLE = "\u200b\u200e\u200f\u2060\ufeff"
_NUMBER = re.compile(r"[-+]?((\d+\.?\d*|\.\d+)(e[-+]?\d{1,4})?|inf|infinity)", re.ASCII)
# As programs print one. `007`, `+47` and `1e3` are more often codes, and so equal only themselves.
_PRINTED_NUMBER = re.compile(r"-?((0|[1-9]\d*)(\.\d+)?|\.\d+)(e[-+]\d{1,3})?", re.ASCII)
_LONGEST_NUMBER = 64


def fold(text: str) -> str:
    """Without what a reader would overlook: letter case, width, curly quotes and spaces at the ends."""
    if text.isascii():
        return text.strip().lower()
    plain = normalize("NFKC", text.translate(_STRAIGHT_QUOTES))
    return normalize("NFKC", plain.casefold()).strip().strip(_INVISIBLE).strip()


def canonical(text: str) -> str | int | float:
    """Equal for all spellings of one value. A flag is 1 or 0."""
    folded = fold(text)
    if folded.endswith(".") and folded[-2:-1].isalpha():  # as in "Politics." and "Acme Inc."
        folded = folded[:-1]
    if folded in FLAG_WORDS:
        return int(FLAG_WORDS[folded])
    if len(folded) > _LONGEST_NUMBER or not _PRINTED_NUMBER.fullmatch(folded):
        return folded
    number = exact_number(Decimal(folded))
    is_overlong_id = isinstance(number, float) and folded.lstrip("-").isdigit()
    return folded if is_overlong_id else number


def exact_number(decimal: Decimal) -> int | float:
    """A whole number of up to 64 bits stays whole, since a float would lose its last digits."""
    is_whole = decimal.is_finite() and -(2**63) <= decimal < 2**64 and decimal == int(decimal)
    return int(decimal) if is_whole else float(decimal)


def as_number(value: object) -> int | float | None:
    """A number, also a quoted one. None for anything else."""
    if isinstance(value, str):
        text = fold(value)
        is_number = len(text) <= _LONGEST_NUMBER and _NUMBER.fullmatch(text)
        return exact_number(Decimal(text)) if is_number else None
    return value if isinstance(value, int | float) and not isinstance(value, bool) else None


def as_flag(value: object) -> bool | None:
    """None for what is neither true nor false."""
    meant = canonical(value) if isinstance(value, str) else value
    if isinstance(meant, str):
        return FLAG_LETTERS.get(meant)
    return bool(meant) if meant in (0, 1) else None


def is_blank(value: object) -> bool:
    return value is None or (isinstance(value, str) and not value.strip())


def read_flag(value: object, field: str) -> bool | None:
    """A message's own switch. None if it is not given. Raises BadInput."""
    if value is None or isinstance(value, bool):
        return value
    flag = as_flag(value)
    if flag is None and not is_blank(value):
        raise BadInput("invalid", f"`{field}`: {reprlib.repr(value)} is neither true nor false")
    return flag


def field_names(value: object, prefix: str = "") -> Iterator[str]:
    """The fields that a map gives, as rules name them: `review` and `review.nsfw`."""
    if isinstance(value, dict):
        for key, inner in value.items():
            if inner is not None:
                yield f"{prefix}{key}"
                yield from field_names(inner, f"{prefix}{key}.")
    elif isinstance(value, list) and value and isinstance(value[0], dict):
        for inner in value:
            yield from field_names(inner, prefix)
