"""Whole words and phrases in a text, in any script."""

import re
import unicodedata
from collections.abc import Iterable, Iterator
from functools import cache

from feedrank.messages.values import fold

# Scripts that put no space between words, and Korean, which joins its particles on. There a character is
# taken for a word, so that a phrase is found wherever it stands.
_UNSPACED = (
    "\u0e00-\u0fff\u1000-\u109f\u1780-\u17ff\u3005\u3040-\u30fa\u30fc-\u30ff\u3400-\u9fff\uac00-\ud7af"
    "\uf900-\ufaff\U00020000-\U0003ffff"
)
# What a reader does not see, or what is written only at times: soft hyphens, joiners, emoji selectors, the
# dot that folding leaves on a Turkish I, and the vowel marks of Hebrew and Arabic.
_OPTIONAL = re.compile(
    "[\u00ad\u200b-\u200f\u2060\ufeff\ufe00-\ufe0f\u05b0-\u05bd\u05c1\u05c2\u0640\u064b-\u065f]|(?<=i)\u0307"
)
_ASCII_WORD = re.compile(r"[a-z0-9]+|[#$%&+@]")


@cache
def _word() -> re.Pattern[str]:
    """Python's word characters lack the marks that Indic scripts write vowels with."""
    kinds = [(chr(code), unicodedata.category(chr(code))) for code in range(0x80, 0x20000)]
    marks = "".join(each for each, kind in kinds if kind[0] == "M")
    symbols = "".join(each for each, kind in kinds if kind in ("So", "Sc"))
    return re.compile(rf"[{_UNSPACED}]|(?:[^\W_{_UNSPACED}]|[{marks}])+|[#$%&+@{symbols}]")


def words_of(text: str) -> list[str]:
    """A symbol is a word of its own, so that `C++` is not `C`."""
    if text.isascii():
        return _ASCII_WORD.findall(text.lower())
    return _word().findall(_OPTIONAL.sub("", fold(_OPTIONAL.sub("", text))))


class Phrases:
    """Finding them takes no longer for many than for few."""

    def __init__(self, typed: Iterable[str]) -> None:
        self._typed = {tuple(words): phrase for phrase in typed if (words := words_of(phrase))}
        self._lengths: dict[str, set[int]] = {}  # by first word
        for run in self._typed:
            self._lengths.setdefault(run[0], set()).add(len(run))

    def found_in(self, text: str) -> Iterator[str]:
        words = words_of(text)
        if not self._lengths.keys().isdisjoint(words):
            for start, word in enumerate(words):
                runs = (tuple(words[start : start + length]) for length in self._lengths.get(word, ()))
                yield from (self._typed[run] for run in runs if run in self._typed)
