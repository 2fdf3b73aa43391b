"""What the rules mean, in plain Python that shares nothing with the engine."""

import math
from fractions import Fraction
from itertools import combinations, permutations, repeat
from typing import NamedTuple


class Count(NamedTuple):
    """Between `least` and `most` of the cells are taken. A cell is (candidates, a position), from 0."""

    cells: tuple
    least: int
    most: int

    @classmethod
    def of(cls, members, positions, least, most):
        return cls(tuple((members, position) for position in positions), least, most)

    def missed_by(self, slate):
        count = sum(slate[position] in members for members, position in self.cells)
        return max(0, self.least - count, count - self.most)


class Wish(NamedTuple):
    """What is kept or given up as one."""

    rule: str
    counts: list

    def missed_by(self, slate):
        return sum(count.missed_by(slate) for count in self.counts)


def _values(item, field):
    value = item.get(field)
    return [] if value is None else value if isinstance(value, list) else [value]


def _holds(where, item):
    if isinstance(where, str):
        first, second = where.split(" and not ")
        return item[first] and not item[second]
    if "any" in where:
        return any(_holds(each, item) for each in where["any"])
    return all(value in _values(item, field) for field, value in where.items())


def _matching(case, rule, key="where"):
    named = rule.get("items", [rule["item"]] if "item" in rule else [])
    where = {"any": [{"id": each} for each in named]} if named else rule.get(key, {})
    return frozenset(index for index, item in enumerate(case.candidates) if _holds(where, item))


def buried(case):
    return {index for rule in case.rules if rule["type"] == "bury" for index in _matching(case, rule)}


def _groups(case, rule):
    if "per" not in rule:
        return [_matching(case, rule)]
    groups = {}
    for index in sorted(_matching(case, rule)):
        for value in _values(case.candidates[index], rule["per"]):
            groups.setdefault(value, set()).add(index)
    return [frozenset(group) for group in groups.values()]


def _runs(case, rule, length, whole_only):
    if "window" not in rule:
        return [tuple(range(min(rule.get("top", length), length)))]
    width = rule["window"]
    ends = range(width - 1, length) if whole_only else range(case.size)
    return [tuple(range(max(0, end - width + 1), min(end + 1, length))) for end in ends]


def _bound(case, rule, key, rounded):
    if isinstance(rule[key], int):
        return rule[key]
    return rounded(
        Fraction(rule[key].removesuffix("%")) / 100 * rule.get("window", rule.get("top", case.size))
    )


def _caps(case, rule, length):
    if rule["type"] == "separate":
        return _separations(case, rule, length)
    if rule["type"] == "dedupe":
        return [Count.of(pair, range(length), 0, 1) for pair in _copies(case, rule)]
    if "max" not in rule:
        return []
    runs, most = _runs(case, rule, length, whole_only=False), _bound(case, rule, "max", math.floor)
    return [Count.of(group, run, 0, most) for group in _groups(case, rule) for run in runs]


def _separations(case, rule, length):
    kept, avoided = _matching(case, rule, "keep"), _matching(case, rule, "away_from")
    reach = length if rule["gap"] == "slate" else rule["gap"]
    pairs = [(a, b) for a, b in permutations(range(length), 2) if abs(a - b) <= reach]
    return [Count(((kept, a), (avoided, b)), 0, 1) for a, b in pairs]


def _copies(case, rule):
    vectors = {index: case.candidates[index]["embedding"] for index in _matching(case, rule)}
    sizes = {index: math.hypot(*vector) for index, vector in vectors.items()}
    for a, b in combinations(vectors, 2):
        if math.sumprod(vectors[a], vectors[b]) / (sizes[a] * sizes[b]) >= rule["similarity"] - 1e-6:
            yield frozenset((a, b))


def _floors(case, rule, length):
    if "min" not in rule:
        return []
    runs, least = _runs(case, rule, length, whole_only=True), _bound(case, rule, "min", math.ceil)
    return [Count.of(group, run, least, length) for group in _groups(case, rule) for run in runs]


def hard_counts(case, length):
    counts = [count for rule in case.rules if not rule.get("soft") for count in _caps(case, rule, length)]
    for rule in (rule for rule in case.rules if rule.get("only")):
        others = [position for position in range(length) if position + 1 not in _positions(case, rule)]
        counts.append(Count.of(_matching(case, rule), others, 0, 0))
    return counts


def _positions(case, pin):
    if "every" in pin:
        return list(range(pin["every"], case.size + 1, pin["every"]))
    if "items" in pin:
        return list(range(pin["position"], case.size + 1))[: len(pin["items"])]
    return pin["position"] if isinstance(pin["position"], list) else [pin["position"]]


def _wanted(case, pin):
    """The candidates that would do, for each of its positions in turn."""
    if "items" not in pin:
        return repeat(_matching(case, pin))
    return filter(None, (_matching(case, {"item": each}) for each in pin["items"]))


def wishes(case, length):
    """In order of priority, for a slate of this length."""
    found = []
    for rule in (rule for rule in case.rules if rule["type"] == "pin"):
        for position, members in zip(_positions(case, rule), _wanted(case, rule), strict=False):
            found.append(Wish(rule["name"], [Count.of(members, (position - 1,)[: position <= length], 1, 1)]))
    for rule in (rule for rule in case.rules if rule["type"] != "pin"):
        soft_caps = _caps(case, rule, length) if rule.get("soft") else []
        found.append(Wish(rule["name"], soft_caps + _floors(case, rule, length)))
    return found


def breaks_a_hard_rule(case, slate):
    return len(set(slate)) < len(slate) or any(c.missed_by(slate) for c in hard_counts(case, len(slate)))


def unmet_rules(case, slate):
    return {wish.rule for wish in wishes(case, len(slate)) if wish.missed_by(slate)}
