"""Whether the lab's promises hold: its intervals, `tune`'s budget, and the report on experiments.

Run `python -m benchmarks.decisions`. It is seeded and takes no timings. Each setting is replayed once, and
the users' results are then resampled.
"""

from collections.abc import Sequence

import numpy as np

from benchmarks.report import print_table
from feedrank.lab.metrics.intervals import Floats, estimate, jackknife
from feedrank.lab.replay.traffic import CannotMeasure, Files, Traffic
from feedrank.lab.report.findings import Settings
from feedrank.lab.tuning.editing import MAX_LOSS, METHOD, STRENGTH, RulesText
from feedrank.lab.tuning.search import Goal, Search
from feedrank.lab.tuning.sweep import SCORE, Sweep, Trial
from tests import workload
from tests.lab.simulated_users import coverage, share_with_a_winner

METHODS, DISTANCE, SPLITS, BUDGET = ("mmr", "threshold", "dpp"), "least_distance", 100, 0.01


class Replays:
    """Of all users, under the default rules."""

    def __init__(self, traffic: Traffic) -> None:
        base = RulesText.read(None)
        self._sweep = Sweep(traffic, lambda settings: base.edited(settings).rules, DISTANCE)
        self._trials: dict[str, Trial] = {}
        self.of([{}])

    def of(self, settings: Sequence[Settings]) -> list[Trial]:
        if new := [each for each in settings if repr(each) not in self._trials]:
            self.ranker, trials = self._sweep.run(new, "")
            self._trials |= {repr(each.settings): each for each in trials}
        return [self._trials[repr(each)] for each in settings]


def among(trial: Trial, users: Floats) -> Trial:
    return Trial(trial.settings, {name: sums[users] for name, sums in trial.sums.items()})


def interval_rows(replays: Replays) -> list[list[str]]:
    sides = replays.of([{}, {METHOD: "threshold", STRENGTH: 0.7}])
    cases = [[side.sums[name]] for side in sides for name in ("ndcg", SCORE, DISTANCE, "repeat_rate")]
    cases += [[side.sums[name], replays.ranker.sums[name]] for side in sides for name in side.sums]
    rows = []
    for users in (10, 20, 30, 50, 100, 400):
        shares = [share for case in cases if (share := coverage(case, users, 2000)) is not None]
        rows.append([str(users), *(f"{f(shares):.1%}" if shares else "none given" for f in (min, np.mean))])
    return rows


def split_row(replays: Replays, name: str, goal: Goal, choosing_share: float) -> list[str]:
    """`tune` chooses on half of the users that it is given."""
    random, count, found = np.random.default_rng(0), len(replays.ranker.sums[SCORE]), []
    for _ in range(SPLITS):
        order = random.permutation(count)
        own, others = order[: round(choosing_share * count)], order[count // 2 :]

        def run(settings: Sequence[Settings], _: str, own: Floats = own) -> tuple[Trial, list[Trial]]:
            return among(replays.ranker, own), [among(each, own) for each in replays.of(settings)]

        try:
            (chosen,) = replays.of([Search(run, goal, "ndcg").run().trial.settings])
        except CannotMeasure:
            continue
        pair = [among(each, others) for each in (chosen, replays.ranker)]
        kept = estimate(np.divide(*jackknife(*(each.sums["ndcg"] for each in pair))))
        overall = chosen.value("ndcg") / replays.ranker.value("ndcg")
        gain = pair[0].value(DISTANCE) - pair[1].value(DISTANCE)
        found.append(
            (pair[0].value(SCORE), overall, kept.value, kept.high or 0, gain, MAX_LOSS in chosen.settings)
        )
    if not found:
        return [name, "0", *["-"] * 8]
    *shares, gains, by_max_loss = np.array(found).T
    held = [str(np.count_nonzero(each >= 1 - goal.max_loss)) for each in shares]
    figures = [
        f"{shares[2].mean():.1%}",
        f"{shares[2].min():.1%}",
        f"{gains.mean():+.3f}",
        f"{by_max_loss.sum():.0f}",
    ]
    return [name, str(len(found)), *held, *figures]


def noise_floor(replays: Replays) -> int:
    """The splits in which rules with no diversity at all keep the budget, by nDCG on the other half."""
    (plain,), random = replays.of([{METHOD: "mmr", STRENGTH: 0.0}]), np.random.default_rng(0)
    count = len(plain.sums[SCORE])
    halves = (random.permutation(count)[count // 2 :] for _ in range(SPLITS))
    return sum(
        among(plain, h).value("ndcg") >= (1 - BUDGET) * among(replays.ranker, h).value("ndcg") for h in halves
    )


def experiment_rows() -> list[list[str]]:
    cases = [(users, share, 0.0) for users, share in ((400, 0.5), (20_000, 0.5), (4_000, 0.05))]
    cases += [(20_000, 0.5, lift) for lift in (0.05, 0.1, 0.15)]
    return [
        [
            f"{users:,}",
            f"{share:.0%}",
            f"{lift:+.0%}",
            *(f"{each:.1%}" for each in share_with_a_winner(1000, users, share, lift)),
        ]
        for users, share, lift in cases
    ]


def main() -> None:
    with Traffic(Files(workload.REQUESTS, workload.ITEMS, workload.EVENTS, workload.TRUTH), print) as traffic:
        replays = Replays(traffic)
        print_table(["users", "least coverage", "mean coverage"], interval_rows(replays))
        cases = [("1%, on half", BUDGET, 0.5), ("1%, on a quarter", BUDGET, 0.25), ("5%, on half", 0.05, 0.5)]
        columns = ["budget", "chose", "score held", "nDCG held, all", "nDCG held, others", "within interval"]
        print_table(
            [*columns, "mean nDCG", "least nDCG", "gain", "max_loss"],
            [
                split_row(replays, name, Goal(DISTANCE, loss, False, METHODS), share)
                for name, loss, share in cases
            ],
        )
        print(f"With no diversity, nDCG on the others holds 1% in {noise_floor(replays)} of {SPLITS} splits.")
    print_table(
        ["users", "in the variant", "true effect", "a winner", "by a daily t-test"], experiment_rows()
    )


if __name__ == "__main__":
    main()
