"""Puts the search's result into words: each item's reason, and the rules that were not met."""

from feedrank.engine.eligibility.facts import DROPS
from feedrank.engine.solving import ChosenItem, Counts, Miss, Shortage
from feedrank.messages import Request
from feedrank.messages.slate import SIZE, Reason, SlateItem, Unmet
from feedrank.rules.compile.plan import Plan
from feedrank.rules.model.draft import Constraint
from feedrank.selection.constraints.state import OUT_OF_STEPS

NO_MATCH = "no eligible candidate matches"
TOO_FEW_MATCHES = "too few eligible candidates match"
_NO_LONGER_SLATE_FOUND = "the search budget ended before a longer slate was found"
_OUT_OF_STEPS = "the search budget ended before a slate that meets it was found"


def slate_items(request: Request, plan: Plan, choices: list[ChosenItem]) -> list[SlateItem]:
    candidates = len(request.candidates.keys)
    echoes = iter(request.candidates.echoes([choice[0] for choice in choices if choice[0] < candidates]))
    items: list[SlateItem] = []
    for position, (source, floor, was_forced, chance) in enumerate(choices, 1):
        reason = _reason(plan.constraints[floor], was_forced, chance) if floor > 0 else "ranked"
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


def _reason(served: Constraint, was_forced: int, propensity: float) -> Reason:
    if propensity:
        return "exploration"
    if served.origin == "pin":
        return "pinned"
    return "quota" if served.origin == "quota" and was_forced else "ranked"


def dropped(drops: Counts) -> dict[str, int]:
    return {DROPS[drop]: count for drop, count in drops}


def unreadable(plan: Plan, counts: Counts) -> dict[str, int]:
    """A field can be read in two ways, and then has two columns. The higher count stands."""
    return {plan.fields.columns[column].field: n for column, n in sorted(counts, key=lambda pair: pair[1])}


def unmet(plan: Plan, misses: list[Miss], shortage: Shortage, length: int) -> list[Unmet]:
    """Each rule once, in order of priority, after `size` if a rule has kept the slate short."""
    reasons: dict[str, str] = {}
    why_short = _why_short(plan, *shortage, length)
    for number, is_unmatched, lacking, verdict in misses:
        constraint = plan.constraints[number]
        if constraint.origin == "size":
            why_short = "; ".join(filter(None, (_NO_LONGER_SLATE_FOUND, why_short)))
        elif not (constraint.may_be_vacant and is_unmatched):
            reasons.setdefault(constraint.rule, _why(constraint, is_unmatched, lacking, verdict, length))
    missed = [Unmet(rule, reason) for rule, reason in reasons.items()]
    return [Unmet(SIZE, why_short), *missed] if why_short else missed


def _why_short(plan: Plan, exclusions: list[int], full_caps: list[int], length: int) -> str | None:
    rules = [plan.exclusions[number] for number in sorted(exclusions)]
    rules += [plan.shortening_rules[limit] for limit in sorted(full_caps) if limit in plan.shortening_rules]
    names = ", ".join(dict.fromkeys(rules))
    return f"{length} of {plan.size} items, since other candidates are kept out by {names}" if names else None


def _why(constraint: Constraint, is_unmatched: bool, lacking: int, verdict: int, length: int) -> str:
    if is_unmatched:
        return NO_MATCH
    if lacking:
        return TOO_FEW_MATCHES
    if constraint.position is not None and constraint.position > length:
        return f"the slate ends before position {constraint.position}"
    if verdict == OUT_OF_STEPS:
        return _OUT_OF_STEPS
    where = "" if constraint.position is None else f" at position {constraint.position}"
    return f"impossible{where} in a slate of {length} together with the rules that come first"
