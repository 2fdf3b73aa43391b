"""Versions of apps, as numbers that compare in their order."""

import math
import re

from feedrank.messages.values import fold

_VERSION = re.compile(
    r"v?(\d{1,12}(?:\.\d{1,12})*)(?:([-.]?(?:a|b|rc|alpha|beta|pre|dev)(?![a-z]))?(?:\W|\d|$))"
)
_PARTS, _PART_SIZE = 4, 10_000  # so that a float holds them all exactly


def version_number(text: str) -> float:
    """2.10 is above 2.9, 2.9.0 equals it, and 2.9-beta is just below. NaN for what is no version."""
    if (version := _VERSION.match(fold(text))) is None:
        return math.nan
    first, *rest = [*map(int, version[1].split(".")), *[0] * _PARTS][:_PARTS]
    for part in rest:
        first = first * _PART_SIZE + min(part, _PART_SIZE - 1)
    return first - 0.5 * bool(version[2])
