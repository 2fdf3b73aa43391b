"""One request, from candidates to slate."""

import math
from typing import NamedTuple

from feedrank.engine import outcome
from feedrank.engine.context import bind
from feedrank.engine.explanation import Explainer
from feedrank.engine.facts import EXCLUDED, IS_DISMISSED, MASKED, MUTED, WITHDRAWN
from feedrank.engine.history import EarlierPick, History
from feedrank.engine.occasion import listing_of, occasion_of
from feedrank.engine.solving import Solution, Workings, solver_for
from feedrank.engine.table import ItemTable
from feedrank.engine.work import TooManyDimensions, too_many_counters, too_many_dimensions
from feedrank.jit import Array
from feedrank.messages import Request, Slate
from feedrank.rules.conditions import Program
from feedrank.rules.plan import Plan


class Result(NamedTuple):
    slate: Slate  # without its page, rules version and experiments
    entries: bytes  # what serving it adds to history
    tail: list[EarlierPick]
    unembedded: int  # eligible candidates without a usable vector, where the rules read vectors
    distances: tuple[float, float] | None  # see `mean_distances`
    kept_workings: Workings | None

    @property
    def workings(self) -> Workings:
        if self.kept_workings is None:
            raise LookupError("the workings were not asked for")
        return self.kept_workings


def rerank(
    request: Request, items: ItemTable, history: History, plan: Plan, measures: bool, keeps_workings: bool
) -> Result:
    """`items` must hold the candidates, the plan's pins and `remembered_keys`. Raises BadInput."""
    program, unreadable_keys = bind(plan.matcher, request)
    solution = _solve(request, items, history, plan, program, plan.pinned_keys, measures, keeps_workings)
    result = _result(request, history, plan, solution)
    for key in unreadable_keys:
        result.slate.unreadable.setdefault(key, 1)
    return result


def barred_now(
    request: Request, items: ItemTable, history: History, plan: Plan, pinned_keys: Array
) -> set[int]:
    """The keys of the candidates and pinned items that are withdrawn, muted, dismissed or excluded."""
    *_, workings = _solve(
        request, items, history, plan, bind(plan.matcher, request).program, pinned_keys, False, True
    )
    assert workings is not None
    drops = workings.field.facts["drop"]
    is_barred = (drops == WITHDRAWN) | (drops == MUTED) | (drops == IS_DISMISSED) | (drops >= EXCLUDED)
    return set(workings.field.facts["key"][is_barred].tolist())


def _solve(
    request: Request,
    items: ItemTable,
    history: History,
    plan: Plan,
    program: Program,
    pinned_keys: Array,
    measures: bool,
    keeps_workings: bool,
) -> Solution:
    used, solve = items.columns.used.tolist(), solver_for(plan.method)
    try:
        listing = listing_of(request, items, pinned_keys)
        occasion = occasion_of(request, items, history, plan, measures, keeps_workings)
        solution = solve(items.columns, listing, occasion, program, plan.compiled)
        if len(solution[0]) < plan.size and MASKED in dict(
            solution[1]
        ):  # too few others, so masks fill it up
            solution = solve(
                items.columns, listing, occasion._replace(drops_masked=False), program, plan.compiled
            )
        return solution
    except TooManyDimensions as error:
        raise too_many_dimensions(plan, len(request.candidates.keys), *error.args) from None
    except MemoryError:
        raise too_many_counters() from None
    finally:
        items.columns.used[:] = used  # inline fields hold for this request alone


def _result(request: Request, history: History, plan: Plan, solution: Solution) -> Result:
    choices, drops, unreadable, misses, full_caps, entries, unembedded, distances, workings = solution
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
        outcome.unmet(plan, misses, full_caps, drops, len(items)) if misses or is_short else [],
        outcome.dropped(drops) if drops else {},
        outcome.unreadable(plan, unreadable) if unreadable else {},
    )
    tail = []
    if workings and request.explain:
        Explainer(request, plan, workings).explain(slate)
    if workings and plan.window:
        tail = [*history.tail, *_tail(request, workings)][1 - plan.window :]
    measured = None if math.isnan(distances[0] + distances[1]) else distances
    return Result(slate, entries.tobytes(), tail, unembedded, measured, workings)


def _tail(request: Request, workings: Workings) -> list[EarlierPick]:
    field, pool, picks, *_ = workings
    tail, inline = [], set(request.candidates.inline.tolist())
    for index in picks["candidate"][1 - pool.window :].tolist():
        source = int(field.eligible[index])
        fields = request.candidates.likeness(source) if source in inline else b""
        tail.append(EarlierPick(int(field.facts["key"][source]), float(pool.relevance[index]), fields))
    return tail
