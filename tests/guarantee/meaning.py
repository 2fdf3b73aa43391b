"""What the rules mean, in plain Python that shares nothing with the engine."""

from typing import NamedTuple


class Count(NamedTuple):
    """Between `least` and `most` of `members` stand in `positions`. Both are indices from 0."""

    members: frozenset
    positions: tuple
    least: int
    most: int

    def missed_by(self, slate):
        count = sum(slate[position] in self.members for position in self.positions)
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


def _matching(case, rule):
    where = {"id": rule["item"]} if "item" in rule else rule.get("where", {})
    return frozenset(
        index
        for index, item in enumerate(case.candidates)
        if all(value in _values(item, field) for field, value in where.items())
    )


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


def _caps(case, rule, length):
    runs = _runs(case, rule, length, whole_only=False) if "max" in rule else []
    return [Count(group, run, 0, rule["max"]) for group in _groups(case, rule) for run in runs]


def _floors(case, rule, length):
    runs = _runs(case, rule, length, whole_only=True) if "min" in rule else []
    return [Count(group, run, rule["min"], length) for group in _groups(case, rule) for run in runs]


def hard_counts(case, length):
    quotas = [rule for rule in case.rules if rule["type"] == "quota" and not rule.get("soft")]
    counts = [count for rule in quotas for count in _caps(case, rule, length)]
    for rule in (rule for rule in case.rules if rule.get("only")):
        others = tuple(position for position in range(length) if position + 1 not in _positions(rule))
        counts.append(Count(_matching(case, rule), others, 0, 0))
    return counts


def _positions(pin):
    return pin["position"] if isinstance(pin["position"], list) else [pin["position"]]


def wishes(case, length):
    """In order of priority, for a slate of this length."""
    found = []
    for rule in (rule for rule in case.rules if rule["type"] == "pin"):
        members = _matching(case, rule)
        for position in _positions(rule):
            found.append(Wish(rule["name"], [Count(members, (position - 1,)[: position <= length], 1, 1)]))
    for rule in (rule for rule in case.rules if rule["type"] == "quota"):
        soft_caps = _caps(case, rule, length) if rule.get("soft") else []
        found.append(Wish(rule["name"], soft_caps + _floors(case, rule, length)))
    return found


def breaks_a_hard_rule(case, slate):
    return len(set(slate)) < len(slate) or any(c.missed_by(slate) for c in hard_counts(case, len(slate)))


def unmet_rules(case, slate):
    return {wish.rule for wish in wishes(case, len(slate)) if wish.missed_by(slate)}
