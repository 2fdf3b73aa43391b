"""A report in words and tables, the same for the terminal and the page."""

from collections.abc import Iterator
from itertools import zip_longest

from feedrank.lab.metrics import exposure
from feedrank.lab.metrics.measures import MEASURES, RANKER
from feedrank.lab.report.findings import Card, ChangedSlate, Mover, OffPolicy, Report, Settings, TuningResult
from feedrank.lab.report.tables import Table, figure, with_interval

LABELS = {name: measure.label for name, measure in MEASURES.items()} | exposure.LABELS


def headline(report: Report) -> list[str]:
    judged = f", {report.requests_with_truth:,} of them with truth" if report.requests_with_truth else ""
    changes, (before, after) = report.changes, report.sides[-2:]
    counted = "Requests held back" if report.tuning else "Requests"
    lines = [
        f"{counted}: {report.requests:,}{judged}. Users: {report.users:,}.",
        f"From {before.name} to {after.name}, {changes.slates / report.requests:.1%} of slates change "
        f"({changes.slates:,}; {changes.only_reordered:,} in order only).",
    ]
    return [*_tuning_lines(report, report.tuning), *lines] if report.tuning else lines


def describe(settings: Settings) -> str:
    return ", ".join(f"{path} {'off' if value is None else value}" for path, value in settings.items())


def _tuning_lines(report: Report, tuning: TuningResult) -> Iterator[str]:
    assert report.frontier is not None
    tried, kept = len(report.frontier.points), tuning.held_back_relevance
    chosen = describe(tuning.chosen.settings) or "the rules as they are"
    yield f"Chosen from {tried} settings on {tuning.tuning_requests:,} requests: {chosen}."
    yield f"Written to {tuning.rules_file}."
    whose = "the ranker's" if tuning.baseline == RANKER else "the current rules'"
    verdict = "" if kept is None else ", within" if kept.value >= 1 - tuning.max_loss else ", OVER"
    budget = verdict and f"{verdict} the budget of {tuning.max_loss:.1%}"
    relevance = LABELS[report.frontier.relevance]
    yield f"On the held-back users it keeps {with_interval(kept, '.1%')} of {whose} {relevance}{budget}."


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


def rules_table(report: Report) -> Table:
    costs = list(report.rules[0].cost) if report.rules else []
    rows = [
        [rule.rule, *(f"{count / report.requests:.1%}" for count in (rule.binds, rule.unmet))]
        + [with_interval(rule.cost.get(name), "+.4f" if name == "ndcg" else "+.2%") for name in costs]
        for rule in report.rules
    ]
    columns = ["rule", "binds", "unmet", *(f"cost in {LABELS[name]}" for name in costs)]
    note = "A rule binds where the slate differs without it. Its cost is what dropping it alone would gain."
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
