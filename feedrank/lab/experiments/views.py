"""A report on experiments in words, tables and charts, the same for the terminal and the page."""

from collections.abc import Iterator
from datetime import UTC, datetime

from feedrank.lab.experiments.findings import ExperimentResult, ExperimentsReport, Group, Result
from feedrank.lab.metrics.intervals import FEWEST_USERS
from feedrank.lab.report.charts import Figure, figure_of, plain_text
from feedrank.lab.report.tables import NOT_DEFINED, Table, figure, with_interval

_NOTE = "Brackets hold 95% intervals, by user, that stay valid however often you look."


def headline(report: ExperimentsReport) -> list[list[str]]:
    """Paragraphs, each a list of lines."""
    totals = f"Slates: {report.slates:,}. Users: {report.users:,}."
    return [*(list(_lines(report, each)) for each in report.experiments), [totals, *report.notes]]


def tables(report: ExperimentsReport) -> list[Table]:
    return [_table(report, each.groups[0], group) for each in report.experiments for group in each.groups[1:]]


def charts(report: ExperimentsReport) -> dict[str, Figure]:
    """By title: how each variant's difference, and its interval, developed."""
    label = report.measures[report.decided_by].label
    return {
        f"{group.label} less {each.groups[0].label}": figure_of(
            [_trace(group)],
            {"title": {"text": "as known at this time, in UTC"}},
            {"title": {"text": label}, "rangemode": "tozero"},
        )
        for each in report.experiments
        for group in each.groups
        if group.looks
    }


def _lines(report: ExperimentsReport, experiment: ExperimentResult) -> Iterator[str]:
    control, *variants = experiment.groups
    for group in variants:
        result, label = group.results.get(report.decided_by), report.measures[report.decided_by].label
        grounds = (
            f" The change in {label} is {_change(result)}."
            if result and group.outcome != "no verdict"
            else ""
        )
        if min(group.users, control.users) < FEWEST_USERS:
            grounds += f" An interval needs {FEWEST_USERS} users in each group."
        outcome = "none" if group.outcome == "no verdict" else group.outcome
        yield f"Verdict on {group.label} against {control.label}: {outcome}.{grounds}"
    yield _ratio_line(experiment)
    yield from experiment.notes


def _ratio_line(experiment: ExperimentResult) -> str:
    found, ratio = " : ".join(f"{group.users:,}" for group in experiment.groups), experiment.sample_ratio
    if ratio is None:
        return f"The sample ratio, {found} users, is not checked, since its share is not known: see --rules."
    expected = "equal shares" if ratio.is_assumed else " : ".join(f"{each:.1%}" for each in ratio.expected)
    if not ratio.is_mismatched:
        return f"The sample ratio, {found} users, fits {expected}."
    advice = (
        "If the shares differ, give --rules."
        if ratio.is_assumed
        else "Look for lost slates, or a share that changed."
    )
    return (
        f"The sample ratio, {found} users, does NOT fit {expected} (p = {ratio.p_value:.1g}), so the groups "
        f"cannot be compared. {advice}"
    )


def _change(result: Result) -> str:
    return (
        with_interval(result.relative, "+.1%")
        if result.relative
        else with_interval(result.difference, "+.4f")
    )


def _table(report: ExperimentsReport, control: Group, variant: Group) -> Table:
    pair = control, variant
    rows = [
        ["users", *(f"{each.users:,}" for each in pair), "", ""],
        ["slates", *(f"{each.slates:,}" for each in pair), "", ""],
    ]
    for name, info in report.measures.items():
        if result := variant.results.get(name):
            means = (
                figure(each.results[name].mean) if name in each.results else NOT_DEFINED for each in pair
            )
            rows.append(
                [
                    info.label,
                    *means,
                    with_interval(result.difference, "+.4f"),
                    figure(result.relative, "+.1%"),
                ]
            )
    columns = ["measure", control.label, variant.label, "difference", "change"]
    return Table(f"{variant.label} against {control.label}", columns, rows, _NOTE)


def _trace(group: Group) -> Figure:
    changes = [look.difference for look in group.looks]
    return {
        "name": plain_text(group.label),
        "x": [f"{datetime.fromtimestamp(look.time, UTC):%Y-%m-%d}" for look in group.looks],
        "y": [each.value for each in changes],
        "mode": "lines+markers",
        "error_y": {
            "array": [0 if each.high is None else each.high - each.value for each in changes],
            "thickness": 1,
        },
    }
