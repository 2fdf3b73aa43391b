"""The bound on one request's work, so that no request can hold up a partition for long."""

from bisect import bisect_right
from functools import lru_cache

from feedrank.messages.errors import MAX_DIMENSIONS, BadInput, over_limit
from feedrank.rules.compile.plan import Plan
from feedrank.selection.loss_budget import MOST_TRIALS
from feedrank.selection.methods import spec_of

MAX_MULTIPLICATIONS = 10_000_000_000
MAX_RULE_CHECKS = 1_000_000_000
MAX_TOPIC_CELLS = 40_000_000


class TooManyDimensions(Exception):
    """Raised by compiled code, with the number of dimensions."""


class TooManyComparisons(Exception):
    """Raised by compiled code."""


def too_many_comparisons() -> BadInput:
    limits = f"{MAX_MULTIPLICATIONS:,} multiplications, or of 5,000,000 pairs of copies"
    return BadInput(
        "limit", f"dedupe is over the limit of {limits}; raise its similarity, or send fewer candidates"
    )


def _multiplications(plan: Plan, candidates: int, dimensions: int) -> int:
    """The worst case, in which laziness saves nothing."""
    size = min(plan.size, candidates)
    work = spec_of(plan.method).work(candidates, dimensions, size) * (MOST_TRIALS if plan.max_loss else 1)
    return work + candidates * dimensions * (plan.settings.similar_last + size * max(0, plan.window - 1))


def most_dimensions(plan: Plan, candidates: int) -> int:
    """How long these candidates' vectors may be. Raises BadInput if the rules alone are too much work."""
    checks = candidates * plan.checks_for_a_candidate
    if checks > MAX_RULE_CHECKS:
        raise over_limit(checks, MAX_RULE_CHECKS, "rule checks (candidates times size times caps and floors)")
    return _most_dimensions(plan, candidates)


@lru_cache(maxsize=1024)
def _most_dimensions(plan: Plan, candidates: int) -> int:
    most = MAX_TOPIC_CELLS // max(1, candidates) if plan.settings.compares_topics else MAX_DIMENSIONS
    if _multiplications(plan, candidates, most) <= MAX_MULTIPLICATIONS:
        return most
    return bisect_right(
        range(1, most), MAX_MULTIPLICATIONS, key=lambda n: _multiplications(plan, candidates, n)
    )


def too_many_dimensions(plan: Plan, candidates: int, dimensions: int) -> BadInput:
    work = _multiplications(plan, candidates, dimensions)
    if work <= MAX_MULTIPLICATIONS:
        return over_limit(
            candidates * dimensions, MAX_TOPIC_CELLS, "cells (candidates times distinct topics)"
        )
    shape = f"{candidates:,} candidates, {dimensions:,} dimensions, size {plan.size}"
    return over_limit(work, MAX_MULTIPLICATIONS, f"multiplications ({plan.method}, {shape})")


def too_many_counters() -> BadInput:
    return BadInput(
        "limit",
        "the quotas are over the limit of 5,000,000 values to count, or of 20,000,000 counters "
        "(for a window, groups times positions)",
    )
