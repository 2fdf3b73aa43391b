"""What `calibrated` and `proportional` pay for a slate that follows the user's mix of topics.

python -m benchmarks.calibrated [FOLDER], on travel-feed's first pages, with intents learnt from clicks.
"""

import argparse
from pathlib import Path

import numpy as np

from benchmarks.report import print_heading, print_table
from feedrank.lab.metrics.intervals import Means
from feedrank.lab.metrics.measures import MEASURES
from feedrank.lab.replay.paired import PairedReplay
from feedrank.lab.replay.traffic import NO_RULES, Files, Traffic
from feedrank.lab.report.tables import figure, with_interval
from feedrank.rules import rules_from_mapping
from tests.workload import DIRECTORY

METHODS = ("calibrated", "proportional")
STRENGTHS = (0.1, 0.15, 0.2, 0.25, 0.3, 0.35, 0.4, 0.5, 0.6, 0.7, 0.85, 1)
SETTINGS = [*(("strength", each) for each in STRENGTHS), ("max_loss", "1%"), ("max_loss", "5%")]
LEVELS = (0.99, 0.95, 0.9, 0.75, 0.5, 0.25)
STYLES = {"score_retained": ".1%", "ndcg": ".4f", "intent_distance": ".3f"}
RANKER = "the ranker's order"


def refuse(line, refusal) -> None:
    raise SystemExit(f"{line.place}: {refusal}")


def replayed(folder: Path) -> Means:
    """Keyed by (side, measure), where a side is RANKER or (method, key, value)."""
    files = Files(*(folder / f"{name}.jsonl.gz" for name in ("requests", "items", "events", "truth")))
    sides, means = [(method, *setting) for method in METHODS for setting in SETTINGS], Means()
    with Traffic(files, refuse, first_pages=True) as traffic:
        paired = PairedReplay(traffic, NO_RULES)
        for method, key, value in sides:
            paired.add(rules_from_mapping({"diversity": {"method": method, key: value}}))

        def readings_of(measured, slates):
            shown = zip([RANKER, *sides], [measured.ranker, *slates], strict=True)
            return measured.request.owner, {
                (side, name): MEASURES[name].read(slate, measured) for side, slate in shown for name in STYLES
            }

        for owner, readings in paired.run("requests", readings_of):
            means.turn_to(owner)
            for key, reading in readings.items():
                means.add(key, *reading if isinstance(reading, tuple) else (reading,))
    return means


def cells(means: Means, side: object) -> list[str]:
    return [figure(means.value((side, name)), style) for name, style in STYLES.items()]


def frontier(means: Means, method: str) -> list[str]:
    """The distance at each of LEVELS, between the two strengths that enclose it."""
    sides = [RANKER, *((method, "strength", each) for each in STRENGTHS)]
    points = sorted(
        [means.value((side, name)) for name in ("score_retained", "intent_distance")] for side in sides
    )
    distances = np.interp(LEVELS, *np.transpose(points), left=np.nan)
    return ["-" if np.isnan(each) else f"{each:.3f}" for each in distances]


def main(folder: Path) -> None:
    means = replayed(folder)
    print_heading(f"Distance from intents, for {means.users} users")
    rows = [[RANKER, *cells(means, RANKER) * len(METHODS)]]
    for key, value in SETTINGS:
        rows.append(
            [f"{key} {value}", *(cell for each in METHODS for cell in cells(means, (each, key, value)))]
        )
    print_table(["", *(name for each in METHODS for name in (f"{each}: score", "nDCG", "distance"))], rows)
    print("The distance at each share of the ranker's score")
    print_table(["", *(f"{level:.0%}" for level in LEVELS)], ([m, *frontier(means, m)] for m in METHODS))
    for setting in SETTINGS[-2:]:
        gap = means.difference(*(((method, *setting), "intent_distance") for method in METHODS))
        print(f"At max_loss {setting[1]}, calibrated less proportional: {with_interval(gap, '+.3f')}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, nargs="?", default=DIRECTORY, help="holds travel-feed's files")
    main(parser.parse_args().folder)
