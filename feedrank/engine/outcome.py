"""Puts the search's result into words: each item's reason, and the rules that were not met."""

from feedrank.engine.facts import DROPS, EXCLUDED
from feedrank.engine.solving import Choice, Counts, Miss
from feedrank.messages import Request
from feedrank.messages.slate import SIZE, Reason, SlateItem, Unmet
from feedrank.rules.limits import Demand
from feedrank.rules.plan import Plan
from feedrank.selection.board import OUT_OF_STEPS

_NO_LONGER_SLATE_FOUND = "the search budget ended before a longer slate was found"
_OUT_OF_STEPS = "the search budget ended before a slate that meets it was found"


def slate_items(request: Request, plan: Plan, choices: list[Choice]) -> list[SlateItem]:
    candidates = len(request.candidates.keys)
    echoes = iter(request.candidates.echoes([choice[0] for choice in choices if choice[0] < candidates]))
    items: list[SlateItem] = []
    for position, (source, floor, was_forced, chance) in enumerate(choices, 1):
        reason = _reason(plan.demands[floor], was_forced, chance) if floor > 0 else "ranked"
        if source < candidates:
            echo = next(echoes)
            items.append(
                SlateItem(
                    echo.id, position, source + 1, echo.score, reason, chance or None, echo.payload or None
                )
            )
        else:
            items.append(SlateItem(plan.pinned_items[source - candidates], position, None, None, reason))
    return items


def _reason(served: Demand, was_forced: int, propensity: float) -> Reason:
    if propensity:
        return "exploration"
    if served.kind == "pin":
        return "pinned"
    return "quota" if served.kind == "quota" and was_forced else "ranked"


def dropped(drops: Counts) -> dict[str, int]:
    by_cause: dict[str, int] = {}
    for drop, count in drops:
        cause = DROPS[min(drop, EXCLUDED)]
        by_cause[cause] = by_cause.get(cause, 0) + count
    return by_cause


def unreadable(plan: Plan, counts: Counts) -> dict[str, int]:
    """A field can be read in two ways, and then has two columns. The higher count stands."""
    return {plan.fields.columns[column].field: n for column, n in sorted(counts, key=lambda pair: pair[1])}


def unmet(plan: Plan, misses: list[Miss], full_caps: list[int], drops: Counts, length: int) -> list[Unmet]:
    """Each rule once, in order of priority, after `size` if a rule has kept the slate short."""
    reasons: dict[str, str] = {}
    shortage = _why_short(plan, full_caps, drops, length) if length < plan.size else None
    for number, is_unmatched, lacking, verdict in misses:
        demand = plan.demands[number]
        if demand.kind == "size":
            shortage = "; ".join(filter(None, (_NO_LONGER_SLATE_FOUND, shortage)))
        else:
            reasons.setdefault(demand.rule, _why(demand, is_unmatched, lacking, verdict, length))
    missed = [Unmet(rule, reason) for rule, reason in reasons.items()]
    return [Unmet(SIZE, shortage), *missed] if shortage else missed


def _why_short(plan: Plan, full_caps: list[int], drops: Counts, length: int) -> str | None:
    rules = [plan.exclusions[drop - EXCLUDED].name for drop, _ in drops if drop >= EXCLUDED]
    rules += [plan.shortening_rules[limit] for limit in sorted(full_caps) if limit in plan.shortening_rules]
    names = ", ".join(dict.fromkeys(rules))
    return f"{length} of {plan.size} items, since other candidates are kept out by {names}" if names else None


def _why(demand: Demand, is_unmatched: bool, lacking: int, verdict: int, length: int) -> str:
    if is_unmatched:
        return "no eligible candidate matches"
    if lacking:
        return "too few eligible candidates match"
    if demand.position is not None and demand.position > length:
        return f"the slate ends before position {demand.position}"
    if verdict == OUT_OF_STEPS:
        return _OUT_OF_STEPS
    where = "" if demand.position is None else f" at position {demand.position}"
    return f"impossible{where} in a slate of {length} together with the rules that come first"
