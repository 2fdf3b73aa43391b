"""A report in tables, the same for the terminal and the page."""

from itertools import zip_longest

from feedrank.lab.metrics import exposure
from feedrank.lab.metrics.measures import MEASURES
from feedrank.lab.metrics.segments import BY_SEGMENT
from feedrank.lab.report.findings import Card, ChangedSlate, Mover, OffPolicy, Report
from feedrank.lab.report.tables import NOT_DEFINED, Table, figure, with_interval
from feedrank.lab.report.wording import change_in

LABELS = {name: measure.label for name, measure in MEASURES.items()} | exposure.LABELS


def tables(report: Report, is_wide: bool) -> list[Table]:
    """`is_wide` is for a page, which has room for more rows and intervals than a terminal."""
    return [
        measures_table(report, with_intervals=is_wide),
        variants_table(report),
        segments_table(report, is_wide),
        rules_table(report),
        *([off_policy_table(report.off_policy)] if report.off_policy else []),
    ]


def measures_table(report: Report, with_intervals: bool) -> Table:
    """`with_intervals` adds each side's own, which a narrow terminal has no room for."""
    show, (before, after) = with_interval if with_intervals else figure, report.sides[-2:]
    rows = [
        [
            label,
            *(show(side.measures.get(name)) for side in report.sides),
            with_interval(report.differences.get(name), "+.4f"),
        ]
        for name, label in LABELS.items()
        if any(name in side.measures for side in report.sides)
    ]
    note = f"The difference is {after.name} less {before.name}. Brackets hold 95% intervals, by user."
    return Table("Measures", ["measure", *(side.name for side in report.sides), "difference"], rows, note)


def segments_table(report: Report, is_wide: bool) -> Table:
    names, show = (
        [name for name in BY_SEGMENT if name in report.differences],
        with_interval if is_wide else figure,
    )
    listed = report.segments[: 40 if is_wide else 8] if report.changed_slates else []
    rows = [
        [f"{segment.key} {segment.value}", f"{segment.requests:,}"]
        + [
            show(segment.differences.get(name), "+.1%" if MEASURES[name].is_share else "+.4f")
            for name in names
        ]
        for segment in listed
    ]
    note = f"--json has all {len(report.segments):,}, with intervals." * (
        not is_wide or len(listed) < len(report.segments)
    )
    return Table(
        "Differences by segment, the hardest hit first",
        ["segment", "requests", *map(LABELS.__getitem__, names)],
        rows,
        note,
    )


def variants_table(report: Report) -> Table:
    rows = [
        [
            label,
            *(change_in(each, name) if name in each.differences else NOT_DEFINED for each in report.variants),
        ]
        for name, label in LABELS.items()
        if any(name in each.differences for each in report.variants)
    ]
    columns = ["measure", *(each.label for each in report.variants)]
    note = "From nobody in any experiment to everybody in this one. The table above has each at its share."
    return Table("Each variant, replayed on all users", columns, rows, note)


def rules_table(report: Report) -> Table:
    costs = list(dict.fromkeys(name for rule in report.rules for name in rule.cost))
    rows = [
        [rule.rule, *(f"{count / report.requests:.1%}" for count in (rule.binds, rule.unmet))]
        + [with_interval(rule.cost.get(name), "+.4f" if name == "ndcg" else "+.2%") for name in costs]
        for rule in report.rules
    ]
    columns = ["rule", "binds", "unmet", *(f"cost in {LABELS[name]}" for name in costs)]
    note = "A rule binds where the slate differs without it. Its cost is what a replay without it gains."
    return Table(f"Rules of {report.sides[-1].name}", columns, rows, note)


def movers_tables(report: Report) -> list[Table]:
    def table(noun: str, movers: list[Mover]) -> Table:
        rows = [[m.name, f"{m.before:,}", f"{m.after:,}", f"{m.after - m.before:+,}"] for m in movers]
        columns = [noun, *(side.name for side in report.sides[-2:]), "change"]
        return Table(f"{noun.title()}s that win and lose most positions", columns, rows)

    return [table("creator", report.changes.creators), table("topic", report.changes.topics)]


def slates_table(report: Report, slate: ChangedSlate) -> Table:
    def cells(cards: list[Card], others: list[Card], sign: str) -> list[str]:
        shared = {card.id for card in others}
        return [f"{' ' if card.id in shared else sign} {card.id} {card.title}" for card in cards]

    sides = zip_longest(
        cells(slate.before, slate.after, "-"), cells(slate.after, slate.before, "+"), fillvalue=""
    )
    rows = [[str(position), *pair] for position, pair in enumerate(sides, 1)]
    columns = ["", *(side.name for side in report.sides[-2:])]
    return Table(f"Request {slate.request_id}", columns, rows, text_columns=3)


def off_policy_table(found: OffPolicy) -> Table:
    rows = [
        ["click rate as logged", with_interval(found.logged, ".2%")],
        ["under these rules, by IPS", with_interval(found.ips, ".2%")],
        ["under these rules, by SNIPS", with_interval(found.snips, ".2%")],
        ["SNIPS less logged", with_interval(found.snips_less_logged, "+.2%")],
        ["effective sample size", f"{found.effective_sample_size:,.0f} of {found.draws:,} draws"],
        ["support", with_interval(found.support, ".2f")],
    ]
    is_lacking = found.support is not None and (found.support.high or found.support.value) < 0.99
    note = "These rules draw items that the log never could: IPS counts them as unclicked, SNIPS omits them."
    title = f"Exploration at position {', '.join(map(str, found.positions))}"
    return Table(title, ["", "estimate"], rows, note if is_lacking else "")
