"""Pairs of rules that cannot both hold."""

from collections.abc import Iterator

from feedrank.rules.checks.combinations import Combinations, Placed
from feedrank.rules.model.rule_types.pin import Pin
from feedrank.rules.model.rule_types.quota import Quota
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
        for position in pin.rule.positions:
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
    contested = set(earlier.rule.positions).intersection(pin.rule.positions)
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
    least = floor.rule.min or 0
    if not shared or least <= (cap.rule.max or 0) or not _always_under(floor, cap):
        return None
    size = combinations.largest_size(shared)
    span = min(size, floor.rule.top or floor.rule.window or size)
    room = _room(cap.rule, span)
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
    in_schedule = cap.starts <= floor.starts and floor.ends <= cap.ends
    return (
        in_one_group
        and in_schedule
        and floor.items.implies(cap.items)
        and floor.requests.implies(cap.requests)
    )


def _room(cap: Quota, span: int) -> int:
    """How many of its items a cap lets into the first `span` positions."""
    most = cap.max or 0
    if cap.window is not None:
        return most * (span // cap.window) + min(most, span % cap.window)
    return most + max(0, span - (cap.top or span))
