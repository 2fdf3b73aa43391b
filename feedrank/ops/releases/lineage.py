"""Which release a file was made from. A file does not say, so this takes the one that it is most like."""

import re
from collections import Counter
from collections.abc import Iterable
from typing import NamedTuple

from feedrank.rules.loader import default_text
from feedrank.state.releases import Release

_COMMENT = re.compile(r"(^|\s)#.*")
_WORD = re.compile(r"[^\s,:\[\]{}\"']+")


class Doubt(NamedTuple):
    """The file seems not to have been made from the live release."""

    source: Release | None  # the one that it is closer to; None for none at all
    is_same_file: bool  # the live release was published from it, so it may have been edited back

    @property
    def likeness(self) -> str:
        """Words to follow "the file"."""
        return f"looks like a copy of release {self.source.number}" if self.source else "was not made from it"


def doubt_about(draft: Release, history: list[Release]) -> Doubt | None:
    """`history` is newest first. If the likeness settles nothing, only the live one's author is trusted."""
    if not history:
        return None
    live, *earlier = history
    own = _words(draft.text, draft.lists.values())
    is_same_file = (draft.origin, draft.author) == (live.origin, live.author)
    live_words = _words(live.text, live.lists.values())
    others: list[tuple[Release | None, Counter[str]]] = [
        (each, _words(each.text, each.lists.values())) for each in earlier
    ]
    if not is_same_file:
        others += [(None, _words(text, ())) for text in (default_text(), "")]
    distances = [(_distance(own, words), source) for source, words in others if words != live_words]
    nearest, source = min(distances, key=lambda each: each[0], default=(None, None))
    if nearest is None or _distance(own, live_words) < nearest + (draft.author == live.author):
        return None
    return Doubt(source, is_same_file)


def _words(text: str, list_digests: Iterable[str]) -> Counter[str]:
    return Counter([*_WORD.findall(_COMMENT.sub("", text)), *list_digests])


def _distance(first: Counter[str], second: Counter[str]) -> int:
    return (first - second).total() + (second - first).total()
