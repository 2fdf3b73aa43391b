"""Least distance at 99% of the ranker's nDCG, beside pyversity: `python -m benchmarks.frontier FOLDER`.

Each method's strength is chosen as `feedrank tune` chooses it, on the same half of the users.
"""

import argparse
from pathlib import Path

import numpy as np

from benchmarks.frontier_curves import STRENGTHS, Curve, curves, first_pages
from benchmarks.report import print_table
from feedrank.lab.metrics.intervals import Means
from feedrank.lab.report.tables import with_interval
from feedrank.lab.tuning.budget import best_within
from feedrank.lab.tuning.tune import is_held_back

KEPT, SPLITS = 0.99, 500
LEVELS = (1.0, KEPT, 0.97, 0.95, 0.9)


def on(curve: Curve, pages: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """For each strength: (the share of the ranker's nDCG, the gain in least distance)."""
    ndcg, distance = (pages / pages.sum() @ curve.results).T
    return ndcg / ndcg[0], distance - distance[0]


def chosen(curve: Curve, pages: np.ndarray, kept: float = KEPT) -> int:
    shares, gains = on(curve, pages)
    return best_within(shares.tolist(), gains.tolist(), kept) or 0


def gain_at(curve: Curve, pages: np.ndarray, kept: float = KEPT) -> float:
    return on(curve, pages)[1][chosen(curve, pages, kept)]


def held_back_row(curve: Curve, users: np.ndarray, held_back: np.ndarray) -> list[str]:
    at, means = chosen(curve, ~held_back), Means()
    for page in np.flatnonzero(held_back):
        means.turn_to(users[page])
        for side, strength in (("ranker", 0), ("tuned", at)):
            for name, value in zip(("ndcg", "distance"), curve.results[strength, page], strict=True):
                means.add((side, name), value)
    kept = with_interval(means.ratio(("tuned", "ndcg"), ("ranker", "ndcg")), ".1%")
    gain = with_interval(means.difference(("tuned", "distance"), ("ranker", "distance")), "+.3f")
    return [curve.name, f"{STRENGTHS[at]:g}", f"{gain_at(curve, ~held_back):+.3f}", kept, gain]


def over_random_splits(rivals: list[Curve], users: np.ndarray, asked: float) -> list[str]:
    """The best of the rivals is chosen on one half and measured on the other."""
    random, outcomes = np.random.default_rng(0), []
    names, user_of_page = np.unique(users, return_inverse=True)
    for _ in range(SPLITS):
        tuning = random.permutation(len(names))[user_of_page] < len(names) // 2
        best = max(rivals, key=lambda curve: gain_at(curve, tuning, asked))
        outcomes.append(np.array(on(best, ~tuning))[:, chosen(best, tuning, asked)])
    kept, gain = np.array(outcomes).T
    return [f"{asked:.0%}", f"{kept.mean():.1%}", f"{(kept >= KEPT).mean():.0%}", f"{gain.mean():+.3f}"]


def main(folder: Path) -> None:
    pages = first_pages(folder)
    users = np.array([page.user for page in pages])
    held_back, found = np.array([is_held_back(user) for user in users]), list(curves(pages))
    print(f"Chosen on {(~held_back).sum()} first pages, measured on the {held_back.sum()} held back")
    columns = ["method", "strength", "gain when tuning", "nDCG kept", "gain in least distance"]
    print_table(columns, (held_back_row(curve, users, held_back) for curve in found))
    for name, part in (("the held-back", held_back), ("all", np.ones(len(pages), bool))):
        print(f"The frontier on {name} pages: the gain at each share of the ranker's nDCG")
        rows = ([c.name, *(f"{gain_at(c, part, level):+.3f}" for level in LEVELS)] for c in found)
        print_table(["method", *(f"{level:.0%}" for level in LEVELS)], rows)
    print(f"Method and strength chosen anew on each of {SPLITS} random splits")
    groups = {
        "pyversity, minmax": [c for c in found if (c.library, c.scaling) == ("pyversity", "minmax")],
        "pyversity, either scaling": [c for c in found if c.library == "pyversity"],
        "feedrank, either scaling": [c for c in found if c.library == "feedrank"],
    }
    rows = (
        [name, *over_random_splits(groups[name], users, asked)] for name in groups for asked in (KEPT, 1.02)
    )
    print_table(["best of", "nDCG asked for", "mean nDCG kept", "splits that keep 99%", "mean gain"], rows)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="holds travel-feed's items, requests and truth")
    main(parser.parse_args().folder)
