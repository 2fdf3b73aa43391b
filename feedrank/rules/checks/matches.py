"""Reasoning about two sets of conditions. An uncertain answer is the one that refuses nothing."""

import math
from collections.abc import Callable, Iterable, Iterator

from feedrank.rules.model.operators import WORD_TESTS
from feedrank.rules.model.rule_types.rule import Rule
from feedrank.rules.model.terms import FLAG_FIELDS, ID_FIELDS, Condition, Operation, Term
from feedrank.rules.problems import Finding

# Any other field may hold a list, and then one item can be both "nba" and "nfl".
_SINGLE_VALUED = (*ID_FIELDS, *FLAG_FIELDS, "source", "age", "score", "published_at")
_FLAG_VALUES = {True, False}
_ANY_NUMBER = (-math.inf, math.inf)


class Match:
    """Conditions, gathered by field. Ranges include both ends."""

    def __init__(self, conditions: Iterable[Term]) -> None:
        self.allowed: dict[str, frozenset[object]] = {}
        self.banned: dict[str, frozenset[object]] = {}
        self.ranges: dict[str, tuple[float, float]] = {}
        self.present: set[str] = set()
        self.missing: set[str] = set()
        self.opaque: set[Term] = set()  # nothing is known of these but that each equals itself
        for condition in conditions:
            self._add(condition)

    def _add(self, condition: Term) -> None:
        if (
            isinstance(condition, Operation)
            or condition.is_of_request
            or condition.is_from_now
            or condition.op in WORD_TESTS
        ):
            self.opaque.add(condition)
            return
        field, operator, bound = condition.field, condition.operator, condition.bound
        if not operator.holds_without_value:
            self.present.add(field)
        elif not operator.reads_values:
            self.missing.add(field)
        if condition.context is not None:
            self.opaque.add(condition)
        elif operator.looks_up:
            (self.banned if operator.negates else self.allowed)[field] = condition.distinct_values()
        elif bound is not None:
            low, high = self.ranges.get(field, _ANY_NUMBER)
            if not operator.if_equal:
                bound = math.nextafter(bound, math.inf if operator.if_above else -math.inf)
            self.ranges[field] = (max(low, bound), high) if operator.if_above else (low, min(high, bound))

    def implies(self, other: Match) -> bool:
        """Whether whatever matches this certainly matches the other."""
        return (
            other.present <= self.present
            and other.missing <= self.missing
            and other.opaque <= self.opaque
            and all(
                field in self.allowed and self.allowed[field] <= them for field, them in other.allowed.items()
            )
            and all(self.banned.get(field, frozenset()) >= them for field, them in other.banned.items())
            and all(self._within(field, *them) for field, them in other.ranges.items())
        )

    def _within(self, field: str, low: float, high: float) -> bool:
        own_low, own_high = self.ranges.get(field, _ANY_NUMBER)
        return low <= own_low and own_high <= high

    def shares_no_request_with(self, other: Match) -> bool:
        if not all((*self.allowed.values(), *other.allowed.values())):
            return True
        return self._rules_out(other, lambda _: True) or other._rules_out(self, lambda _: True)

    def shares_no_item_with(self, other: Match) -> bool:
        if not all((*self.allowed.values(), *other.allowed.values())):
            return False  # an emptied list is a parked rule, which is in nothing's way
        return self._rules_out(other, self._is_single) or other._rules_out(self, other._is_single)

    def _is_single(self, field: str) -> bool:
        return field in _SINGLE_VALUED or (field in self.allowed and self.allowed[field] <= _FLAG_VALUES)

    def _rules_out(self, other: Match, is_single: Callable[[str], bool]) -> bool:
        for field, values in self.allowed.items():
            if values <= other.banned.get(field, frozenset()):
                return True
            if is_single(field) and field in other.allowed and values.isdisjoint(other.allowed[field]):
                return True
        for field, (low, _) in self.ranges.items():
            if is_single(field) and low > other.ranges.get(field, _ANY_NUMBER)[1]:
                return True
        opposites = (
            Condition(c.field, "none_of", context=c.context)
            for c in self.opaque
            if isinstance(c, Condition) and c.op == "any_of" and c.context
        )
        return not self.present.isdisjoint(other.missing) or not other.opaque.isdisjoint(opposites)


def empty_ranges(rule: Rule) -> Iterator[Finding]:
    for key, conditions in (*rule.item_terms().items(), ("when", rule.when)):
        for field, (low, high) in Match(conditions).ranges.items():
            if low > high:
                fix = "swap the two bounds, or write one rule for each"
                yield Finding((key, field), "no value is within both bounds", fix)
