"""Better, worse, or too close to call."""

import math
from collections.abc import Sequence

from scipy.special import ndtri

from feedrank.lab.decision.guardrails import Guardrail, check, likely_range
from feedrank.lab.decision.rule_changes import changed_variants, rule_changes
from feedrank.lab.metrics.intervals import FEWEST_USERS
from feedrank.lab.metrics.measures import MEASURES
from feedrank.lab.replay.traffic import CannotMeasure
from feedrank.lab.report.findings import Contrast, Decision, Outcome, Report, Verdict
from feedrank.rules import Rules

_MANY_SHORTENED = 0.01
_SMALLEST_CHANGE = 0.01  # for a smaller one, the count of users is that for this
_FOR_80_PERCENT_POWER = float(1 + ndtri(0.8) / ndtri(0.975))  # the change, in half-widths of its interval
_TRADED = (
    "ndcg",
    "score_retained",
    "least_distance",
    "aspect_coverage",
    "intent_distance",
    "repeat_rate",
    "crowded_slates",
)
_WORST_FIRST: tuple[Outcome, ...] = ("worse", "too close to call", "better", "the same")


def decide(
    report: Report, old: Rules, new: Rules, by: str | None, guardrails: Sequence[Guardrail]
) -> Decision:
    """Judges the change as served, and each changed variant on all users. Raises CannotMeasure."""
    by = by or ("ndcg" if report.requests_with_truth else "score_retained")
    changed = changed_variants(old, new)
    judged: dict[str | None, Contrast] = {None: report}
    judged |= {each.label: each for each in report.variants if each.label in changed}
    verdicts = [_verdict(contrast, label, by, report) for label, contrast in judged.items()]
    # A change in experiments alone is judged by its variants: as served, it is diluted by all other users.
    is_diluted = len(verdicts) > 1 and _has_same_base(old, new) and verdicts[0].outcome != "worse"
    verdicts = verdicts[is_diluted:]
    results = [check(each, contrast, label) for label, contrast in judged.items() for each in guardrails]
    outcome = min((each.outcome for each in verdicts), key=_WORST_FIRST.index)
    return Decision(rule_changes(old, new), outcome, verdicts, results)


def _has_same_base(old: Rules, new: Rules) -> bool:
    return all(old.resolve(each) == new.resolve(each) for each in (None, *old.surfaces, *new.surfaces))


def _verdict(contrast: Contrast, variant: str | None, by: str, report: Report) -> Verdict:
    values = {name: change.value for name, change in contrast.differences.items()}
    if not contrast.changed_slates:
        return Verdict(variant, "the same", by, None, [], [])
    if values.get("empty_slates", 0) > 0:
        return Verdict(variant, "worse", "empty_slates", None, [], [])
    # Slates that were empty and are now short are no loss.
    if values.get("short_slates", 0) + values.get("empty_slates", 0) > _MANY_SHORTENED:
        return Verdict(variant, "worse", "short_slates", None, [], [])
    if by not in values:
        raise CannotMeasure(f"a verdict by {by} needs {MEASURES[by].needs}")
    directions = {name: _direction(contrast, name) for name in _TRADED if name in values and name != by}
    gains, losses = ([name for name in directions if directions[name] == sign] for sign in (1, -1))
    if direction := _direction(contrast, by):
        return Verdict(variant, "better" if direction > 0 else "worse", by, None, gains, losses)
    return Verdict(variant, "too close to call", by, _more_users(contrast, by, report.users), gains, losses)


def _direction(contrast: Contrast, measure: str) -> int:
    """1 if it is clearly better, -1 if it is clearly worse, else 0."""
    low, high = likely_range(contrast, measure, contrast.differences[measure]) or (0, 0)
    return MEASURES[measure].sign * ((round(low, 9) > 0) - (round(high, 9) < 0))


def _more_users(contrast: Contrast, measure: str, users: int) -> int | None:
    """To show a change of the measured size four times in five. None if no user's measure changed."""
    measured = contrast.users_measured[measure]
    if measured < FEWEST_USERS:
        return math.ceil(users * FEWEST_USERS / measured) - users
    change = (contrast.differences if MEASURES[measure].is_share else contrast.relative).get(measure)
    if change is None or change.low is None or change.high is None:
        return None
    reach = change.value - change.low if change.value > 0 else change.high - change.value
    more = users * ((_FOR_80_PERCENT_POWER * reach / max(abs(change.value), _SMALLEST_CHANGE)) ** 2 - 1)
    return int(float(f"{more:.2g}")) if more >= 1 else 0
