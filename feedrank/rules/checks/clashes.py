"""Pairs of rules that cannot both hold."""

from collections.abc import Iterator
from datetime import datetime, timedelta

from feedrank.rules.checks.combinations import Combinations, Placed
from feedrank.rules.model.rule_types.pin import Pin
from feedrank.rules.model.rule_types.quota import Quota
from feedrank.rules.model.rule_types.rule import Rule
from feedrank.rules.model.scalars import MAX_SIZE
from feedrank.rules.model.schedule import is_within
from feedrank.rules.problems import Finding, quoted

_KEEP_APART = "or keep them apart with when, from and until"


def pin_clashes(combinations: Combinations) -> Iterator[Finding]:
    """At most one clash with an earlier pin for each pin, as ten pins on one position are not 45 mistakes."""
    explored: dict[int, int] = {}
    for number, each in enumerate(combinations.all):
        for position in each.blocks.exploration.positions if each.blocks.exploration else ():
            explored[position] = explored.get(position, 0) | 1 << number
    pins = combinations.of_type(Pin)
    for index, pin in enumerate(pins):
        # A pin that repeats stands elsewhere on each page, and wins where it meets exploration.
        for position in () if pin.rule.every else pin.rule.places(MAX_SIZE):
            if shared := explored.get(position, 0) & pin.mask:
                cause = f"position {position} is also an exploration position{combinations.describe(shared)}"
                fix = "move the pin, or change exploration's positions"
                yield Finding((*pin.path, "position"), cause, fix)
        for earlier in pins[:index]:
            if finding := _pin_clash(earlier, pin, combinations):
                yield finding
                break


def _pin_clash(earlier: Placed[Pin], pin: Placed[Pin], combinations: Combinations) -> Finding | None:
    shared = earlier.mask & pin.mask
    if not shared or max(earlier.starts, pin.starts) >= min(earlier.ends, pin.ends):
        return None
    if not _can_coincide(earlier.rule, pin.rule):
        return None
    size = combinations.largest_size(shared) if earlier.rule.every or pin.rule.every else MAX_SIZE
    contested = set(earlier.rule.places(size)).intersection(pin.rule.places(size))
    if contested and earlier.items.shares_no_item_with(pin.items):
        key, cause, fix = "position", f"position {min(contested)} is also pinned", f"move one, {_KEEP_APART}"
    elif not contested and pin.rule.item is not None and pin.rule.item == earlier.rule.item:
        key, cause, fix = "item", f"item {quoted(pin.rule.item)} is also pinned", f"remove one, {_KEEP_APART}"
    else:
        return None
    if earlier.requests.shares_no_request_with(pin.requests):
        return None
    cause += f"{combinations.describe(shared)} by {quoted(earlier.rule.name)}"
    return Finding((*pin.path, key), cause, fix, related=earlier.path)


def _can_coincide(first: Rule, second: Rule) -> bool:
    """At some minute of some week. Days and hours change only at the ends of their spans."""
    if not ((first.days or first.hours) and (second.days or second.hours)):
        return True
    weekly = first.days or first.hours
    assert weekly is not None
    monday = datetime(2024, 1, 1, tzinfo=weekly.zone)
    starts = {0, *(start for rule in (first, second) if rule.hours for start, _ in rule.hours.spans)}
    times = (
        (monday + timedelta(days=day, minutes=start)).timestamp() for day in range(7) for start in starts
    )
    return any(all(is_within(rule.days, rule.hours, time) for rule in (first, second)) for time in times)


def quota_clashes(combinations: Combinations) -> Iterator[Finding]:
    quotas = combinations.of_type(Quota)
    caps = [each for each in quotas if each.rule.max is not None and not each.rule.soft]
    for floor in (each for each in quotas if each.rule.min and each.rule.over is None):
        for cap in caps:
            if cap is not floor and (finding := _quota_clash(floor, cap, combinations)):
                yield finding
                break


def _quota_clash(floor: Placed[Quota], cap: Placed[Quota], combinations: Combinations) -> Finding | None:
    shared = floor.mask & cap.mask
    if not shared:
        return None
    size = combinations.largest_size(shared)
    least, most = floor.rule.least(size), cap.rule.most(size) or 0
    if least <= most or not _always_under(floor, cap):
        return None
    span = min(size, floor.rule.span(size))
    room = _room(cap.rule, most, span)
    if not room < least <= span:
        return None
    cause = (
        f"min {least} is above the {room} allowed{combinations.describe(shared)} by {quoted(cap.rule.name)}"
    )
    return Finding(
        (*floor.path, "min"), cause, "lower min, raise that max, or make it soft", related=cap.path
    )


def _always_under(floor: Placed[Quota], cap: Placed[Quota]) -> bool:
    """Whether the cap counts the floor's items, in one group, whenever the floor applies.

    A cap for some requests or days only is an exception to the floor, not a contradiction.
    """
    per = cap.rule.per
    in_one_group = per is None or per == floor.rule.per or len(floor.items.allowed.get(per, ())) == 1
    in_schedule = (
        cap.starts <= floor.starts and floor.ends <= cap.ends and not (cap.rule.days or cap.rule.hours)
    )
    return (
        in_one_group
        and in_schedule
        and floor.items.implies(cap.items)
        and floor.requests.implies(cap.requests)
    )


def _room(cap: Quota, most: int, span: int) -> int:
    """How many of its items a cap lets into the first `span` positions."""
    if cap.window is not None:
        return most * (span // cap.window) + min(most, span % cap.window)
    return most + max(0, span - (cap.top or span))
