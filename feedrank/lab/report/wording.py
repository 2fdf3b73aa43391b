"""What a report says in sentences, above its tables."""

from collections.abc import Iterator

from feedrank.lab.metrics.intervals import FEWEST_USERS, Estimate
from feedrank.lab.metrics.measures import MEASURES, RANKER
from feedrank.lab.report.findings import (
    Contrast,
    Decision,
    GuardrailResult,
    Report,
    Settings,
    TuningResult,
    Verdict,
)
from feedrank.lab.report.tables import figure, with_interval

_MOST_CHANGES_LISTED = 20


def headline(report: Report) -> list[list[str]]:
    """Paragraphs, each a list of lines."""
    paragraphs = [list(_tuning_lines(report, report.tuning))] if report.tuning else []
    if decision := report.decision:
        paragraphs += [_change_lines(decision), list(_decision_lines(report, decision))]
    return list(filter(None, (*paragraphs, list(_overview(report)), [*report.notes, *_absences(report)])))


def describe(settings: Settings) -> str:
    return ", ".join(f"{path} {value}" for path, value in settings.items() if value is not None)


def points(change: Estimate) -> str:
    """A change in a share."""
    return with_interval(change, "+.1%").replace("%", " points", 1).replace("%", "")


def change_in(contrast: Contrast, measure: str) -> str:
    if MEASURES[measure].is_share:
        return points(contrast.differences[measure])
    if relative := contrast.relative.get(measure):
        return with_interval(relative, "+.1%")
    return with_interval(contrast.differences.get(measure), "+.4f")


def _overview(report: Report) -> Iterator[str]:
    judged = f", {report.requests_with_truth:,} of them with truth" if report.requests_with_truth else ""
    changes, (before, after) = report.changes, report.sides[-2:]
    counted = "Requests held back" if report.tuning else "Requests"
    cutoff = " to ".join(map(str, dict.fromkeys((report.cutoffs[0], report.cutoffs[-1]))))
    shares = [
        figure(side.measures.get(name), ".1%")
        for name in ("empty_slates", "short_slates")
        for side in (after, before)
    ]
    yield "Empty slates: {1} ({0}: {2}). Short slates: {3} ({0}: {4}).".format(before.name, *shares)
    yield f"{counted}: {report.requests:,}{judged}. Users: {report.users:,}. Measured on the top {cutoff}."
    yield (
        f"From {before.name} to {after.name}, {changes.slates / report.requests:.1%} of slates change "
        f"({changes.slates:,}; {changes.only_reordered:,} in order only)."
    )
    if worst := report.worst_segment:
        named = [name for name in ("empty_slates", "short_slates") if worst.differences[name].value > 0]
        moves = (f"{MEASURES[n].label} {points(worst.differences[n])}" for n in (*named, "score_retained"))
        segment = f"{worst.key} {worst.value} ({worst.requests:,} of the requests)"
        yield f"Worst hit: {segment}, with {', '.join(moves)}."


def _absences(report: Report) -> Iterator[str]:
    by_need: dict[str, list[str]] = {}
    for name, need in report.absent.items():
        by_need.setdefault(need, []).append(MEASURES[name].label)
    return (f"Not measured, for lack of {need}: {'; '.join(labels)}." for need, labels in by_need.items())


def _change_lines(decision: Decision) -> list[str]:
    listed, rest = decision.rule_changes[:_MOST_CHANGES_LISTED], decision.rule_changes[_MOST_CHANGES_LISTED:]
    if not listed:
        return ["The two files mean the same."]
    return [
        "What changes:",
        *(f"- {each}" for each in listed),
        *[f"- and {len(rest):,} more: see --json"] * bool(rest),
    ]


def _decision_lines(report: Report, decision: Decision) -> Iterator[str]:
    contrasts: dict[str | None, Contrast] = {None: report, **{each.label: each for each in report.variants}}
    for verdict in decision.verdicts:
        contrast = contrasts[verdict.variant]
        subject = f" on {verdict.variant}, replayed on all users" if verdict.variant else ""
        yield f"Verdict{subject}: {verdict.outcome}. {_grounds(verdict, contrast)}"
        for word, names in (("gains", verdict.gains), ("loses", verdict.losses)):
            if names:
                moves = (f"{MEASURES[name].label} {change_in(contrast, name)}" for name in names)
                yield f"It {word} in {'; '.join(moves)}."
    yield from map(_guardrail_line, decision.guardrails)


def _grounds(verdict: Verdict, contrast: Contrast) -> str:
    if verdict.outcome == "the same":
        return "No slate changes within the cutoff."
    change = f"The change in {MEASURES[verdict.measure].label} is {change_in(contrast, verdict.measure)}."
    if verdict.outcome != "too close to call":
        return change
    if verdict.more_users is None:
        return f"{change} It moved for no user, so judge by another measure: see --by."
    if contrast.users_measured[verdict.measure] < FEWEST_USERS:
        return f"{change} It would take at least {verdict.more_users:,} more users to give an interval."
    size = "a change of that size, or of 1% if that is more"
    return f"{change} It would take about {verdict.more_users:,} more users to show {size}."


def _guardrail_line(result: GuardrailResult) -> str:
    style = "+.1%" if result.is_relative else "+.4f"
    change = (
        points(result.change) if MEASURES[result.measure].is_share else with_interval(result.change, style)
    )
    subject = f" for {result.variant} on all users" if result.variant else ""
    reason = " More users are needed to show that it holds." * (result.status == "unproven")
    return f"Guardrail {result.requirement}{subject}: {result.status}, at {change}.{reason}"


def _tuning_lines(report: Report, tuning: TuningResult) -> Iterator[str]:
    assert report.frontier is not None
    tried, relevance = len(report.frontier.points), report.frontier.relevance
    whose = "the ranker's" if tuning.baseline == RANKER else "the current rules'"
    chosen, bound = describe(tuning.chosen.settings), max(0, tuning.loss_bound)
    yield f"Chosen from {tried} settings on {tuning.tuning_requests:,} requests: {chosen}."
    yield (
        f"It is expected to lose at most {bound:.2%} of {whose} {MEASURES[relevance].label}, "
        f"within the budget of {tuning.max_loss:.2%}."
    )
    kept = [f"{with_interval(tuning.held_back_score, '.1%')} of the score"]
    kept += [f"{with_interval(tuning.held_back_relevance, '.1%')} of the nDCG"] * (relevance == "ndcg")
    yield f"On the held-back users it keeps {' and '.join(kept)}."
    yield f"Written to {tuning.rules_file}."
    if tuning.pinned:
        yield f"These were given the old values, so that they do not change: {', '.join(tuning.pinned)}."
    if any(name.startswith("experiment ") for name in tuning.pinned):
        yield "Users outside an experiment do get the new settings, so they no longer serve as its control."
