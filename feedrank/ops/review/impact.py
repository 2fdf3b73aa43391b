"""What new rules do to requests, beside the rules that they would replace."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass

from feedrank.engine.eligibility.context import context_of
from feedrank.engine.eligibility.facts import EXCLUDED, KEPT
from feedrank.engine.rerank import Result
from feedrank.messages import Request

# What counts as many: of all requests, or of one surface's or context's, if it has a few.
_MANY_EMPTIED, _MANY_SHORTENED, _MOST_OF_A_GROUP, _FEW = 0.02, 0.1, 0.5, 3
_MOST_VALUES_OF_A_KEY = 30  # a key with more tells users apart, not kinds of request

type Group = tuple[str, str]  # a key of the context or `surface`, and its value


@dataclass
class Changes:
    """Counts of requests. A slate that is emptied is not also counted as shortened."""

    requests: int = 0
    changed: int = 0
    shortened: int = 0
    emptied: int = 0

    def add(self, before: list[str], after: list[str]) -> None:
        self.requests += 1
        self.changed += before != after
        self.shortened += 0 < len(after) < len(before)
        self.emptied += bool(before) and not after


class Impact:
    def __init__(self) -> None:
        self.total = Changes()
        self._by_key: dict[str, dict[str, Changes]] = {}
        self.visible_again = Counter[str]()

    def add(self, request: Request, old: Result | None, new: Result | None) -> None:
        """None stands for a refusal."""
        before, after = ([str(item.id) for item in each.slate.items] if each else [] for each in (old, new))
        self.total.add(before, after)
        for key, value in context_of(request).items():
            groups = self._by_key.setdefault(key, {})
            if isinstance(value, str | int) and len(groups) <= _MOST_VALUES_OF_A_KEY:
                groups.setdefault(str(value), Changes()).add(before, after)
        if old and new and "excluded" in old.slate.dropped:
            count, ids = len(request.candidates.keys), request.candidates.ids()
            was, now = (each.details.eligible.facts["drop"][:count] for each in (old, new))
            self.visible_again.update(str(ids[at]) for at in ((was == EXCLUDED) & (now == KEPT)).nonzero()[0])

    def groups(self) -> Iterator[tuple[Group, Changes]]:
        for key, groups in self._by_key.items():
            if len(groups) <= _MOST_VALUES_OF_A_KEY:
                yield from (((key, value), changes) for value, changes in groups.items())

    def worst_hit(self, most_contexts: int) -> list[tuple[Group, Changes]]:
        """The surfaces that change, and then the contexts that do so unlike the whole."""
        groups = sorted((each for each in self.groups() if each[1].changed), key=lambda each: _harm(each[1]))
        surfaces = [each for each in groups if each[0][0] == "surface"]
        contexts = [each for each in groups if each not in surfaces and each[1] != self.total]
        return surfaces + contexts[:most_contexts]

    @property
    def empties_many(self) -> bool:
        return self._is_many("emptied", _MANY_EMPTIED)

    @property
    def shortens_many(self) -> bool:
        return self._is_many("shortened", _MANY_SHORTENED)

    def _is_many(self, kind: str, share: float) -> bool:
        groups = (each for (key, _), each in self.groups() if each.requests >= _FEW or key == "surface")
        return getattr(self.total, kind) > share * self.total.requests or any(
            getattr(each, kind) > _MOST_OF_A_GROUP * each.requests for each in groups
        )


def _harm(changes: Changes) -> list[float]:
    """Sorts the worst-hit group first."""
    return [-count / changes.requests for count in (changes.emptied, changes.shortened, changes.changed)]
