"""Requests that come one at a time, each followed by ten impressions, under the default rules.

`python -m benchmarks.real_traffic OTHER` takes turns with another installation's `feedrank` command.
"""

import sys
from contextlib import ExitStack
from pathlib import Path

import numpy as np

from benchmarks.contenders import FEEDRANK, Contender, feedrank_worker
from benchmarks.report import print_heading, print_table, workload_name
from tests.services import running_kafka

# On a slow machine the second rate keeps a worker busy, and then batches form.
LIGHT_RATES, SECONDS, FEWEST_REQUESTS, ROUNDS = (50, 200), 6, 500, 3
P99_SECONDS, FIRST_RATE, RATE_STEP, MOST_RATE = 0.025, 40, 1.25, 5000


def measure(contender: Contender, rate: float) -> tuple[float, float, float]:
    """(p50 seconds, p99 seconds, CPU seconds for a slate, with Redis)"""
    count, before = max(FEWEST_REQUESTS, round(rate * SECONDS)), contender.cpu_seconds()
    seconds = contender.traffic.open_loop(rate, count, with_impressions=True)
    contender.traffic.wait_until_committed()
    return *np.percentile(seconds, [50, 99]), (contender.cpu_seconds() - before).sum() / count


def highest_rates(contenders: list[Contender]) -> dict[str, float]:
    """A rate counts if one of two tries holds, and a build stops at the first that does not."""
    rates, rate = dict.fromkeys((each.name for each in contenders), 0.0), float(FIRST_RATE)
    while contenders and rate < MOST_RATE:
        contenders = [c for c in contenders if any(measure(c, rate)[1] <= P99_SECONDS for _ in range(2))]
        rates |= {each.name: rate for each in contenders}
        rate *= RATE_STEP
    return rates


def main(commands: list[Path]) -> None:
    print_heading(f"Real traffic: {workload_name()}, ten impressions a request")
    with running_kafka() as brokers, ExitStack() as stack:
        contenders = [
            stack.enter_context(feedrank_worker(brokers, None, command, name))
            for name, command in zip(("this", "other"), commands, strict=False)
        ]
        for each in contenders:  # the broker's compiler takes a while too
            measure(each, LIGHT_RATES[-1])
        light = {
            rate: np.median([[measure(each, rate) for each in contenders] for _ in range(ROUNDS)], axis=0)
            for rate in reversed(LIGHT_RATES)
        }
        rates = highest_rates(contenders)
    rows = [
        [each.name, str(rate), f"{p50 * 1e3:.1f}", f"{p99 * 1e3:.1f}", f"{cpu * 1e6:,.0f}"]
        for rate in LIGHT_RATES
        for each, (p50, p99, cpu) in zip(contenders, light[rate], strict=True)
    ]
    print_table(["build", "a second", "p50 ms", "p99 ms", "CPU µs a slate"], rows)
    print_table(
        ["build", "highest rate within 25 ms"], [[name, f"{rate:,.0f}"] for name, rate in rates.items()]
    )


if __name__ == "__main__":
    main([FEEDRANK, *map(Path, sys.argv[1:])])
