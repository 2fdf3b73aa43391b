"""Each variant against its control."""

import math
from collections.abc import Iterator, Sequence

import numpy as np

from feedrank.lab.experiments import sequential
from feedrank.lab.experiments.designs import EVERYONE_ELSE, Design, designs
from feedrank.lab.experiments.findings import (
    ExperimentResult,
    ExperimentsReport,
    Group,
    Look,
    MeasureInfo,
    Outcome,
    Result,
    SampleRatio,
)
from feedrank.lab.experiments.groups import RETURN_VISITS, Groups
from feedrank.lab.experiments.log import Log
from feedrank.lab.experiments.tally import Tally
from feedrank.lab.metrics.intervals import Estimate, Floats
from feedrank.lab.metrics.measures import MEASURES
from feedrank.lab.replay.catalogue import Catalogue
from feedrank.lab.replay.traffic import CannotMeasure
from feedrank.messages.event_types import EVENT_TYPES
from feedrank.rules import Rules
from feedrank.rules.model.durations import DAY

_SIGNS = {"skip": -1, "dismiss": -1, "mute": -1, "unfollow": -1, "impression": 0, "undismiss": 0, "unmute": 0}
_PLURALS = {
    "dismiss": "dismissals",
    "undismiss": "dismissals undone",
    "watch": "watches",
    RETURN_VISITS: "return visits",
}
COUNTS = {
    name: MeasureInfo(f"{_PLURALS.get(name, f'{name}s')} per user", _SIGNS.get(name, 1))
    for name in ("click", *EVENT_TYPES, RETURN_VISITS)
    if name != "forget"
}
DECIDERS = {name: info.label for name, info in COUNTS.items() if info.sign}  # what a verdict may go by
_OF_SLATES = {
    "empty_slates": MeasureInfo("empty slates", -1),
    "slate_length": MeasureInfo("items in a slate", 0),
    "unmet_slates": MeasureInfo("slates with an unmet rule", -1),
} | {
    n: MeasureInfo(MEASURES[n].label, MEASURES[n].sign)
    for n in ("mean_distance", "least_distance", "crowded_slates")
}
_ALWAYS_SHOWN = ("click", "dismiss", "mute", RETURN_VISITS)
_MISMATCH_P, _MOST_LOOKS = 0.01, 60


def report_experiments(
    log: Log,
    rules: Rules | None = None,  # for the shares, and to tell the controls
    catalogue: Catalogue | None = None,  # for the measures that read items
    by: str = "click",  # a key of COUNTS
    start: float | None = None,
    controls: Sequence[str] = (),
) -> ExperimentsReport:
    """Raises CannotMeasure, and whatever reading the log does."""
    tally = Tally(log, start, catalogue)
    settings, types = {setting for history in tally.served for setting in history}, tally.events().keys()
    if not (labels := {label for setting in settings for label in setting.labels}):
        raise CannotMeasure(
            f"none of the {tally.slates:,} slates with a user or a session is in an experiment"
        )
    if not types:
        raise CannotMeasure("no event is by a user who was served a slate: do both give the same `user_id`?")
    if by not in (*types, RETURN_VISITS):
        raise CannotMeasure(
            f"no event is a {by}: these users have only {', '.join(sorted(types))}. See --by and --mapping"
        )
    counted = [name for name in COUNTS if name in types or name in _ALWAYS_SHOWN]
    is_timed = not (tally.untimed_slates or tally.untimed_events)
    planned, left_out = designs(labels, rules, controls)
    results = [
        _experiment(design, Groups(tally, design, settings), counted, by, is_timed) for design in planned
    ]
    shown = {name for result in results for group in result.groups for name in group.results}
    measures = {name: info for name, info in (COUNTS | _OF_SLATES).items() if name in shown}
    return ExperimentsReport(
        tally.slates, len(tally.users), by, measures, results, [*left_out, *_notes(tally, shown)]
    )


def _experiment(
    design: Design, groups: Groups, counted: list[str], by: str, is_timed: bool
) -> ExperimentResult:
    values = {name: groups.counts(name) for name in counted} | groups.slate_means()
    sizes = [int(np.count_nonzero(groups.group == number)) for number in range(len(design.labels))]
    ratio, comparisons, found = _sample_ratio(design, sizes), len(sizes) - 1, []
    for number, label in enumerate(design.labels):
        results = {n: r for n, each in values.items() if (r := _result(each, groups, number, comparisons))}
        slates = int(groups.sums[groups.group == number, 0, 1].sum())
        group = Group(label, sizes[number], slates, results, None, [])
        if number:
            change = results[by].difference if by in results else None
            group.outcome = (
                "no verdict" if not change or (ratio and ratio.is_mismatched) else _outcome(change, by)
            )
            group.looks = list(_looks(groups, number, by, comparisons)) if is_timed and change else []
        found.append(group)
    notes = [f"Left out, for being in several variants: {groups.mixed:,} users."] * bool(groups.mixed)
    if len(groups.versions) > 1:
        notes.append(
            f"It ran under {len(groups.versions)} versions of the rules. If a share changed, the groups' "
            "users joined at different times: report from that change on, with --from."
        )
    return ExperimentResult(design.name, found, ratio, groups.mixed, notes)


def _result(values: Floats, groups: Groups, number: int, comparisons: int) -> Result | None:
    own, control = (values[(groups.group == each) & ~np.isnan(values)] for each in (number, 0))
    if not len(own):
        return None
    change = sequential.difference(own, control, comparisons) if number else None
    relative = change.scaled(1 / float(control.mean())) if change and control.mean() else None
    return Result(float(own.mean()), change, relative)


def _outcome(change: Estimate, by: str) -> Outcome:
    if change.low is None or change.high is None or change.low <= 0 <= change.high:
        return "too close to call"
    return "better" if change.value * COUNTS[by].sign > 0 else "worse"


def _looks(groups: Groups, number: int, by: str, comparisons: int) -> Iterator[Look]:
    first, last = (int(time // DAY) + 1 for time in (groups.since.min(), groups.last_time(by)))
    for day in reversed(range(last, first - 1, -math.ceil((last - first + 1) / _MOST_LOOKS))):
        counts, has_joined = groups.counts(by, day * DAY), groups.since < day * DAY
        own, control = (counts[has_joined & (groups.group == each)] for each in (number, 0))
        if change := sequential.difference(own, control, comparisons):
            yield Look(day * DAY, len(own), change)


def _sample_ratio(design: Design, sizes: list[int]) -> SampleRatio | None:
    if design.shares is None and design.labels[0] == EVERYONE_ELSE:
        return None
    shares = design.shares or [1.0] * len(sizes)
    p_value = sequential.sample_ratio_p(sizes, shares)
    return SampleRatio(
        [each / sum(shares) for each in shares], not design.shares, p_value, p_value < _MISMATCH_P
    )


def _notes(tally: Tally, shown: set[str]) -> Iterator[str]:
    if tally.untimed_slates:
        yield (
            f"{tally.untimed_slates:,} slates have no time, so their users' events count also from before "
            "they joined, which hides part of any effect: give --requests."
        )
    if tally.untimed_events:
        yield f"{tally.untimed_events:,} events have no time, and count as part of the experiment."
    if "least_distance" not in shown:
        yield "Distances are not measured, for lack of items that have an `embedding`: see --items."
