"""Undoes one change in a text that has been changed again since."""

import re
from difflib import SequenceMatcher

_WORDS = re.compile(r"\w+|\s+|.")
_MOST_WORDS = 20_000  # comparing them takes time by the square


def undone(before: str, after: str, live: str) -> str | None:
    """`live`, less the change from `before` to `after`. None if that has been changed again."""
    texts = [
        (text if text.endswith("\n") else f"{text}\n").splitlines(keepends=True)
        for text in (before, after, live)
    ]
    if (lines := _undone(*texts)) is not None:
        return "".join(lines)
    # Two ids that were added to one line can still be told apart.
    head = _in_common(texts)
    tail = _in_common([each[head:][::-1] for each in texts])
    words = [_WORDS.findall("".join(each[head : len(each) - tail])) for each in texts]
    middle = _undone(*words) if max(map(len, words)) <= _MOST_WORDS else None
    return None if middle is None else "".join([*texts[2][:head], *middle, *texts[2][len(texts[2]) - tail :]])


def _in_common(texts: list[list[str]]) -> int:
    """How many first lines they share."""
    differing = (at for at, lines in enumerate(zip(*texts, strict=False)) if len(set(lines)) > 1)
    return next(differing, min(map(len, texts)))


def _undone(before: list[str], after: list[str], live: list[str]) -> list[str] | None:
    intact = [
        each for each in SequenceMatcher(None, after, live, autojunk=False).get_matching_blocks() if each.size
    ]
    result = list(live)
    for kind, start, stop, first, last in reversed(
        SequenceMatcher(None, after, before, autojunk=False).get_opcodes()
    ):
        if kind == "equal":
            continue
        block = next((each for each in intact if each.a <= start and stop <= each.a + each.size), None)
        if block is None:
            return None
        result[start - block.a + block.b : stop - block.a + block.b] = before[first:last]
    return result
