"""One request, from candidates to slate."""

import math
from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import msgspec

from feedrank.engine import outcome
from feedrank.engine.copies import remembered_for_copies
from feedrank.engine.eligibility.context import bind
from feedrank.engine.eligibility.facts import EXCLUDED, IS_DISMISSED, MASKED, MUTED, WITHDRAWN
from feedrank.engine.explanation import Explainer
from feedrank.engine.history import EarlierPick, History
from feedrank.engine.impression_caps import keys_with_impressions
from feedrank.engine.items.table import ItemTable
from feedrank.engine.request_inputs import UNSTEERED, Steering, inputs_of, listing_of
from feedrank.engine.scoring.formula import formula_scores
from feedrank.engine.scoring.pooling import remembered_keys
from feedrank.engine.scoring.scorers import rescored
from feedrank.engine.solving import SelectionDetails, Solution, Spending, solver_for
from feedrank.engine.work import (
    TooManyComparisons,
    TooManyDimensions,
    too_many_comparisons,
    too_many_counters,
    too_many_dimensions,
)
from feedrank.jit import Array
from feedrank.messages import BadInput, Request, Slate
from feedrank.rules.compile.plan import Plan


class Result(NamedTuple):
    slate: Slate  # without its page, rules version and experiments
    plan: Plan
    entries: bytes  # these three are what serving it adds to the user's `History`
    tallies: bytes
    shown: bytes
    tail: list[EarlierPick]
    unembedded: int  # eligible candidates without a usable vector, where the rules read vectors
    distances: tuple[float, float] | None  # see `mean_distances`. Measured on one slate in a batch
    spending: Spending
    kept_details: SelectionDetails | None

    @property
    def details(self) -> SelectionDetails:
        if self.kept_details is None:
            raise LookupError("the details were not asked for")
        return self.kept_details


def other_keys(request: Request, history: History, plan: Plan) -> list[Array]:
    """The items besides the candidates that `rerank` may look up."""
    keys = [plan.pinned_keys, *remembered_keys(history, plan)]
    if plan.compared_pasts:
        keys.append(
            remembered_for_copies(history.entries, history.shown, history.oldest, plan.compared_pasts)[0]
        )
    if seconds := plan.compiled.impression_seconds:
        keys.append(keys_with_impressions(history.entries, float(request.history_time - seconds)))
    return keys


def rerank(
    request: Request,
    items: ItemTable,
    history: History,
    plan: Plan,
    measures: bool,
    keeps_details: bool,
    steering: Steering,
) -> Callable[[], Result]:
    """Makes the picks, and returns what puts them into words. Both raise BadInput, and this AccountsFull.

    `items` must hold the candidates and `other_keys`. To explain a slate, they must not change in between.
    """
    solved = _solve(request, items, history, plan, plan.pinned_keys, steering, measures, keeps_details)
    return partial(_checked_result, request, history, plan, *solved)


def _checked_result(
    request: Request, history: History, plan: Plan, solution: Solution, unreadable: dict[str, int]
) -> Result:
    try:
        result = _result(request, history, plan, solution)
    except (UnicodeDecodeError, msgspec.DecodeError) as error:  # only now are the picks decoded in full
        raise BadInput("invalid", f"a candidate cannot be read: {error}") from None
    for key, count in unreadable.items():
        result.slate.unreadable.setdefault(key, count)
    return result


def barred_now(
    request: Request, items: ItemTable, history: History, plan: Plan, pinned_keys: Array
) -> set[int]:
    """The keys of the candidates and pinned items that are withdrawn, muted, dismissed or excluded."""
    (*_, details), _ = _solve(request, items, history, plan, pinned_keys, UNSTEERED, False, True)
    assert details is not None
    drops = details.eligible.facts["drop"]
    is_barred = (drops == WITHDRAWN) | (drops == MUTED) | (drops == IS_DISMISSED) | (drops == EXCLUDED)
    return set(details.eligible.facts["key"][is_barred].tolist())


def _solve(
    request: Request,
    items: ItemTable,
    history: History,
    plan: Plan,
    pinned_keys: Array,
    steering: Steering,
    measures: bool,
    keeps_details: bool,
) -> tuple[Solution, dict[str, int]]:
    """With the values that could not be read before the search, by field."""
    program, keys = bind(plan.matcher, request)
    unreadable = dict.fromkeys(keys, 1)
    used, solve = items.columns.used.tolist(), solver_for(plan.method)
    try:
        listing = listing_of(request, items, pinned_keys)
        if plan.scorer:
            listing = rescored(listing, items, request, plan.scorer)
        inputs = inputs_of(request, items, history, plan, measures, keeps_details)
        if plan.formula:
            formula, keys = bind(plan.formula, request)
            scores, counts = formula_scores(items.columns, listing, inputs, formula)
            listing, found = (
                listing._replace(scores=scores),
                [each for each in enumerate(counts.tolist()) if each[1]],
            )
            unreadable |= dict.fromkeys(keys, 1) | outcome.unreadable(plan, found)
        solution = solve(items.columns, listing, inputs, program, plan.compiled, steering)
        picks, drops, *_ = solution
        if len(picks) < plan.size and MASKED in dict(drops):  # too few others, so masks fill it up
            inputs = inputs._replace(drops_masked=False)
            solution = solve(items.columns, listing, inputs, program, plan.compiled, steering)
        return solution, unreadable
    except TooManyComparisons:
        raise too_many_comparisons() from None
    except TooManyDimensions as error:
        raise too_many_dimensions(plan, len(request.candidates.keys), *error.args) from None
    except MemoryError:
        raise too_many_counters() from None
    finally:
        items.columns.used[:] = used  # inline fields hold for this request alone


def _result(request: Request, history: History, plan: Plan, solution: Solution) -> Result:
    choices, drops, unreadable, misses, shortage, additions, unembedded, distances, spending, details = (
        solution
    )
    items = outcome.slate_items(request, plan, choices)
    is_short = len(items) < plan.size
    slate = Slate(
        request.request_id,
        request.user_id,
        request.session_id,
        request.surface,
        1,
        "",
        (),
        items,
        outcome.unmet(plan, misses, shortage, len(items)) if misses or is_short else [],
        outcome.dropped(drops) if drops else {},
        outcome.unreadable(plan, unreadable) if unreadable else {},
    )
    tail = []
    if details and request.explain:
        Explainer(request, plan, details).explain(slate)
    if details and plan.window:
        tail = [*history.tail, *_tail(request, details)][1 - plan.window :]
    measured = None if math.isnan(distances[0] + distances[1]) else distances
    added, served, tallied = additions[0].tobytes(), additions[1], additions[1] + additions[2]
    return Result(
        slate,
        plan,
        added[:served],
        added[served:tallied],
        added[tallied:],
        tail,
        unembedded,
        measured,
        spending,
        details,
    )


def _tail(request: Request, details: SelectionDetails) -> list[EarlierPick]:
    eligible, pool, picks, *_ = details
    tail, inline = [], set(request.candidates.inline.tolist())
    for index in picks["candidate"][1 - pool.window :].tolist():
        source = int(eligible.indices[index])
        fields = request.candidates.likeness(source) if source in inline else b""
        tail.append(EarlierPick(int(eligible.facts["key"][source]), float(pool.relevance[index]), fields))
    return tail
