"""Holds a slate against what a rules test expects of it."""

from collections.abc import Iterator
from itertools import pairwise

from feedrank.messages.slate import SIZE
from feedrank.ops.explain.explanation import Explanation
from feedrank.ops.rule_tests.cases import Expectation


def failures(expect: Expectation, served: Explanation) -> Iterator[tuple[str, str]]:
    """The key of each expectation that does not hold, and what happened instead."""
    # A test rarely has the items to fill a slate, so `size` counts only where the test names it.
    ids, unmet = served.ids, {each.rule for each in served.slate.unmet} - ({SIZE} - set(expect.unmet or ()))
    if expect.slate is not None and list(expect.slate) != ids:
        yield "slate", f"expected the slate {listed(expect.slate)}"
    if expect.length not in (None, len(ids)):
        yield "length", f"expected a length of {expect.length}, not {len(ids)}"
    for key, item_id, wish in _misplaced(expect, served):
        yield key, f"expected {item_id} {wish}, but it {served.fate_of(item_id)}"
    if expect.unmet is not None and set(expect.unmet) != unmet:
        found = [f"{each.rule}: {each.reason}" for each in served.slate.unmet]
        yield "unmet", f"expected {listed(expect.unmet)} to be unmet, not {listed(found)}"


def _misplaced(expect: Expectation, served: Explanation) -> Iterator[tuple[str, str, str]]:
    position = served.position_of
    for key in ("slate", "includes", "order"):
        yield from ((key, each, "on the slate") for each in getattr(expect, key) or () if not position(each))
    yield from (("excludes", each, "to be left out") for each in expect.excludes if position(each))
    yield from (("at", each, f"at position {at}") for at, each in expect.at.items() if position(each) != at)
    for first, second in pairwise(each for each in expect.order if position(each)):
        if served.ids.index(first) >= served.ids.index(second):
            yield "order", first, f"above {second}"


def listed(words: tuple[str, ...] | list[str]) -> str:
    return f"[{', '.join(words)}]"
