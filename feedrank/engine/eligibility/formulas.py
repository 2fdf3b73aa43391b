"""Runs the steps of a program, a register at a time. NaN stands for unknown."""

import numpy as np

from feedrank.engine.items.columns import unix_seconds
from feedrank.jit import Array, inline, nonallocating
from feedrank.rules.compile import steps as op

_EARTH_KM = 6371.0088  # its mean radius


@inline
def _finite(number: float) -> float:
    return number if abs(number) < np.inf else np.nan


@inline
def _truth(holds: bool, first: float, second: float) -> float:
    return np.nan if (first != first) | (second != second) else 1.0 * holds


@nonallocating
def _of_one(operation: int, result: Array, a: Array) -> None:
    if operation == op.NOT:
        for at in range(len(result)):
            result[at] = 1 - a[at]
    elif operation == op.AS_TIME:
        for at in range(len(result)):
            result[at] = unix_seconds(a[at])
    elif operation == op.ABS:
        for at in range(len(result)):
            result[at] = abs(a[at])
    else:
        for at in range(len(result)):
            result[at] = _finite(np.log(a[at]) if operation == op.LOG else np.exp(a[at]))


@nonallocating
def _logic(operation: int, result: Array, a: Array, b: Array) -> None:
    """One side that settles `and` or `or` does so even if the other is unknown."""
    if operation == op.AND:
        for at in range(len(result)):
            result[at] = 0.0 if (a[at] == 0) | (b[at] == 0) else a[at] * b[at]
    elif operation == op.OR:
        for at in range(len(result)):
            result[at] = 1.0 if (a[at] == 1) | (b[at] == 1) else a[at] + b[at]
    elif operation == op.DEFAULT:
        for at in range(len(result)):
            result[at] = a[at] if a[at] == a[at] else b[at]
    elif operation in (op.MIN, op.MAX):
        for at in range(len(result)):
            is_first = (a[at] != a[at]) | ((b[at] == b[at]) & ((a[at] < b[at]) == (operation == op.MIN)))
            result[at] = a[at] if is_first else b[at]
    else:
        if_below, if_equal = operation != op.EQUAL, operation != op.LT
        for at in range(len(result)):
            result[at] = _truth((if_below & (a[at] < b[at])) | (if_equal & (a[at] == b[at])), a[at], b[at])


@nonallocating
def _arithmetic(operation: int, result: Array, a: Array, b: Array) -> None:
    if operation in (op.ADD, op.SUBTRACT):
        sign = 1.0 if operation == op.ADD else -1.0
        for at in range(len(result)):
            result[at] = _finite(a[at] + sign * b[at])
    elif operation == op.MULTIPLY:
        for at in range(len(result)):
            result[at] = _finite(a[at] * b[at])
    elif operation == op.DIVIDE:
        for at in range(len(result)):
            result[at] = _finite(a[at] / b[at])
    elif operation == op.POWER:
        for at in range(len(result)):
            result[at] = _finite(a[at] ** b[at]) + 0 * (a[at] + b[at])  # or NaN to the power of 0 would be 1
    else:
        for at in range(len(result)):
            result[at] = _finite(a[at] // b[at] if operation == op.FLOOR_DIVIDE else a[at] % b[at])


@inline
def _distance_km(lat: float, lon: float, other_lat: float, other_lon: float) -> float:
    """By the haversine formula."""
    if not (abs(lat) <= 90 and abs(other_lat) <= 90):
        return np.nan
    north, east = np.sin(np.radians(other_lat - lat) / 2), np.sin(np.radians(other_lon - lon) / 2)
    chord = north**2 + np.cos(np.radians(lat)) * np.cos(np.radians(other_lat)) * east**2
    return float(2 * _EARTH_KM * np.arcsin(np.sqrt(1.0 if chord > 1 else chord)))


@nonallocating
def _require(matched: Array, outcomes: Array, passes_if_unknown: bool, sees_copies: bool) -> None:
    copies = outcomes[len(outcomes) - len(matched) :] if sees_copies else outcomes
    for at in range(len(matched)):
        is_unknown = (outcomes[at] != outcomes[at]) | (copies[at] != copies[at])
        matched[at] &= (outcomes[at] == 1) | (copies[at] == 1) | (passes_if_unknown & is_unknown)


@nonallocating
def run_steps(steps: Array, registers: Array, now: float, matches: Array, numbers: Array) -> None:
    """A register may be twice as long as there are candidates. Its second half is for their other copies."""
    for step in steps:
        operation, a = step.operation, registers[step.first]
        if operation == op.REQUIRE:
            _require(matches[step.target], a, step.second != 0, step.third != 0)
            continue
        if operation == op.OUTPUT:
            for at in range(numbers.shape[1]):
                numbers[step.target, at] = a[at]
            continue
        result, b, c, d = (
            registers[step.target],
            registers[step.second],
            registers[step.third],
            registers[step.fourth],
        )
        if operation <= op.NOW:
            result[:] = now if operation == op.NOW else step.constant
        elif operation <= op.EXP:
            _of_one(operation, result, a)
        elif operation <= op.MAX:
            _logic(operation, result, a, b)
        elif operation <= op.POWER:
            _arithmetic(operation, result, a, b)
        elif operation == op.CHOOSE:
            for at in range(len(result)):
                result[at] = b[at] if (a[at] == 1) | (b[at] == c[at]) else c[at] if a[at] == 0 else np.nan
        else:
            for at in range(len(result)):
                result[at] = _distance_km(a[at], b[at], c[at], d[at])
