"""`feedrank.diversify` against pyversity 0.2.0, on unsorted scores and unnormalised vectors.

python -m benchmarks.diversify [METHOD ...]
"""

import statistics
import sys
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np
import pyversity
from numpy.typing import ArrayLike

import feedrank
from benchmarks.report import print_heading, print_table, workload_name
from tests import workload

PEER_NAMES = {"mmr": "mmr", "dpp": "dpp", "msd": "msd", "ssd": "ssd", "facility": "cover"}
# Candidates, dimensions, picks.
SIZES = [(100, 64, 10), (500, 128, 10), (1000, 256, 30), (2000, 384, 50), (5000, 384, 100)]
# Scores and strength. Among equal scores, every strength gives the same picks.
SETTINGS = [("spread", 0.3), ("spread", 0.9), ("flat", 0.5)]
TURNS = 3
SECONDS_PER_TURN = 0.04
# A call this slow is timed once: warming up and noise are small beside it.
SLOW_SECONDS = 0.5
TOPICS = 20


@dataclass
class Result:
    case: tuple[str, ...]
    peer_seconds: float
    our_seconds: float
    same_picks: bool

    @property
    def speedup(self) -> float:
        return self.peer_seconds / self.our_seconds


def make_inputs(count: int, dimensions: int, scores: str) -> tuple[np.ndarray, np.ndarray]:
    """Vectors of many lengths around a few topics. Flat scores are all equal, where laziness helps least."""
    random = np.random.default_rng(count)
    centres = random.standard_normal((TOPICS, dimensions))
    vectors = centres[random.integers(TOPICS, size=count)] + random.standard_normal((count, dimensions))
    vectors *= random.uniform(0.5, 2, (count, 1))
    relevance = random.uniform(size=count) if scores == "spread" else np.ones(count)
    return vectors.astype(np.float32), relevance.astype(np.float32)


def same_problem(method: str, relevance: np.ndarray, strength: float) -> tuple[np.ndarray, float]:
    """Our relevance and strength for pyversity's `diversity=strength`. Its DPP knob weights z-scores."""
    if method != "dpp":
        return relevance, strength
    z_scores = (relevance - relevance.mean()) / (relevance.std() + np.finfo(np.float32).eps)
    return np.exp((1 - strength) * z_scores), 0.5


def median_seconds(call: Callable[[], object]) -> float:
    times = []
    deadline = time.perf_counter() + SECONDS_PER_TURN
    while (started := time.perf_counter()) < deadline or not times:
        call()
        times.append(time.perf_counter() - started)
    return statistics.median(times)


def side_by_side(peer: Callable[[], ArrayLike], ours: Callable[[], ArrayLike]) -> tuple[float, float, bool]:
    """(pyversity's seconds, ours, whether the picks are the same)"""
    our_picks = ours()
    started = time.perf_counter()
    same_picks = np.array_equal(peer(), our_picks)
    peer_seconds = time.perf_counter() - started
    if peer_seconds > SLOW_SECONDS:
        our_seconds = median_seconds(ours)
    else:
        # In turns, so that a change in the machine's speed reaches both sides.
        turns = [(median_seconds(peer), median_seconds(ours)) for _ in range(TURNS)]
        peer_seconds, our_seconds = np.median(turns, axis=0)
    return peer_seconds, our_seconds, same_picks


def measure(method: str, size: tuple[int, int, int], scores: str, strength: float) -> Result:
    count, dimensions, k = size
    vectors, relevance = make_inputs(count, dimensions, scores)
    our_relevance, our_strength = same_problem(method, relevance, strength)

    def peer() -> np.ndarray:
        return pyversity.diversify(vectors, relevance, k, PEER_NAMES[method], strength).indices

    def ours() -> np.ndarray:
        return feedrank.diversify(vectors, our_relevance, k, method=method, strength=our_strength)

    case = (f"{count}x{dimensions}, k={k}", scores, str(strength))
    return Result(case, *side_by_side(peer, ours))


def print_cases(method: str, results: list[Result]) -> None:
    print_table(
        [method, "scores", "strength", "pyversity µs", "feedrank µs", "speed-up", "same picks"],
        [
            [
                *result.case,
                f"{result.peer_seconds * 1e6:,.0f}",
                f"{result.our_seconds * 1e6:,.1f}",
                f"{result.speedup:.1f}x",
                "yes" if result.same_picks else "no",
            ]
            for result in results
        ],
    )


def summary(method: str, results: list[Result]) -> list[str]:
    usual = [result for result in results if result.case[1:] == tuple(map(str, SETTINGS[0]))]
    means = (statistics.geometric_mean(result.speedup for result in each) for each in (usual, results))
    worst = min(results, key=lambda result: result.speedup)
    same = sum(result.same_picks for result in results)
    return [
        method,
        *(f"{mean:.1f}x" for mean in means),
        f"{worst.speedup:.1f}x",
        ", ".join(worst.case),
        f"{same} of {len(results)}",
    ]


def other_inputs() -> Iterator[tuple[str, int, list[tuple[np.ndarray, np.ndarray]]]]:
    """(name, picks, several inputs to take in turn) of kinds that the targets do not cover."""
    random = np.random.default_rng(0)

    def made(count: int, dimensions: int, shift: float = 0, blank: float = 0, dtype: str = "f4") -> list:
        vectors = random.normal(shift, 1, (4, count, dimensions)) * (random.random((4, count, 1)) >= blank)
        return [(each.astype(dtype), random.random(count, np.float32)) for each in vectors]

    embeddings, real = {item["id"]: item["embedding"] for item in workload.read(workload.ITEMS)}, []
    for request in workload.read(workload.REQUESTS)[:20]:
        vectors, scores = zip(
            *((embeddings[c["id"]], c["score"]) for c in request["candidates"]), strict=True
        )
        real.append((np.array(vectors, np.float32), np.array(scores, np.float32) / max(scores)))
    yield workload_name(), 10, real
    yield "20x8", 5, made(20, 8)
    yield "200x32, all picked", 200, made(200, 32)
    yield "777x100", 20, made(777, 100)
    yield "300x768, all alike", 20, made(300, 768, shift=1)
    yield "1000x128, float64", 20, made(1000, 128, dtype="f8")
    yield "1000x128, 5% without a vector", 20, made(1000, 128, blank=0.05)
    yield "3000x1536", 10, made(3000, 1536)


def speedup_on(inputs: list[tuple[np.ndarray, np.ndarray]], k: int, method: str, strength: float) -> float:
    problems = [(vectors, *same_problem(method, scores, strength)) for vectors, scores in inputs]
    with np.errstate(all="ignore"):  # pyversity's DPP overflows once the rank runs out
        peer_seconds, our_seconds, _ = side_by_side(
            lambda: [pyversity.diversify(*each, k, PEER_NAMES[method], strength).indices for each in inputs],
            lambda: [feedrank.diversify(v, r, k, method, s) for v, r, s in problems],
        )
    return peer_seconds / our_seconds


def main(methods: list[str]) -> None:
    print_heading("feedrank.diversify against pyversity 0.2.0")
    summaries = []
    for method in methods:
        results = [measure(method, size, *setting) for size in SIZES for setting in SETTINGS]
        print_cases(method, results)
        summaries.append(summary(method, results))
    print_table(
        ["method", "geometric mean at 0.3", "over all cases", "worst", "worst case", "same picks"], summaries
    )
    print_table(
        ["speed-up at 0.3; at 0.9", "k", *methods],
        [
            [
                name,
                str(k),
                *("; ".join(f"{speedup_on(inputs, k, m, s):,.1f}" for s in (0.3, 0.9)) for m in methods),
            ]
            for name, k, inputs in other_inputs()
        ],
    )


if __name__ == "__main__":
    main(sys.argv[1:] or list(PEER_NAMES))
