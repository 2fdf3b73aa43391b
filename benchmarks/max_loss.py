"""`max_loss: 1%`: how well it holds its budget, and what it buys beside pyversity and the best possible.

pyversity gets, with hindsight, the strength that loses exactly as much. The best possible slates come from
CP-SAT on a sample, and share their budget by one price, as feedrank's do.
"""

import sys
import time
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pyversity
from ortools.sat.python import cp_model

from benchmarks.report import print_heading, print_table, workload_name
from feedrank.lab.metrics.formulas import pairwise_distances
from feedrank.messages import decode_item, decode_request, pack
from feedrank.rules import rules_from_mapping
from feedrank.selection.methods import METHODS
from feedrank.service import Service
from feedrank.state.memory import MemoryStore
from tests.workload import DIRECTORY, read

SIZE, BUDGET, COLD_START, SAMPLE, DEEPEST = 10, 0.01, 300, 30, 50
DISCOUNTS = 1 / np.log2(np.arange(2, SIZE + 2))


class Page(NamedTuple):
    """Best first, with scores as shares of the best."""

    ids: list[str]
    scores: np.ndarray
    vectors: np.ndarray


class Workload(NamedTuple):
    items: list[dict]
    pages: list[Page]


def travel_feed(path: Path) -> Workload:
    items, pages = list(read(path / "items.jsonl.gz")), []
    vectors = {item["id"]: np.float32(item["embedding"]) for item in items}
    for request in read(path / "requests.jsonl.gz"):
        ranked = sorted(request["candidates"], key=lambda each: -each["score"])
        ids, scores = [each["id"] for each in ranked], np.array([each["score"] for each in ranked])
        pages.append(Page(ids, scores / scores[0], np.array([vectors[each] for each in ids])))
    return Workload(items, pages)


def made_up() -> Workload:
    """Clustered vectors, and scores that favour a few clusters. The scores flatten halfway through."""
    random = np.random.default_rng(3)
    topics, centres = random.integers(60, size=5000), random.standard_normal((60, 64))
    vectors = np.float32(
        centres[topics] + random.uniform(0.3, 1.5, (5000, 1)) * random.standard_normal((5000, 64))
    )
    items = [
        {"id": f"i{n}", "topics": [f"t{topics[n]}"], "embedding": vectors[n].tobytes()} for n in range(5000)
    ]
    pages = []
    for number in range(1000):
        chosen, taste = random.choice(5000, 200, replace=False), random.standard_normal(60)
        scores = np.exp(
            (0.6 if number < 500 else 0.25) * (taste[topics[chosen]] + random.standard_normal(200))
        )
        order = np.argsort(-scores)
        pages.append(
            Page([f"i{n}" for n in chosen[order]], scores[order] / scores.max(), vectors[chosen[order]])
        )
    return Workload(items, pages)


def judged(pages: list[Page], slates: list) -> np.ndarray:
    """[page, (its score, the ranker's, the gain in least distance)]"""
    return np.array(
        [
            (
                p.scores[picks] @ DISCOUNTS,
                p.scores[:SIZE] @ DISCOUNTS,
                _least(p.vectors[picks]) - _least(p.vectors[:SIZE]),
            )
            for p, picks in zip(pages, slates, strict=True)
        ]
    )


def _least(vectors: np.ndarray) -> float:
    return pairwise_distances(vectors)[1]


def retained(results: np.ndarray) -> float:
    return results[:, 0].sum() / results[:, 1].sum()


def ours(workload: Workload, diversity: dict) -> tuple[np.ndarray, float]:
    """With the CPU µs of a request."""
    service = Service(MemoryStore(), rules_from_mapping({"diversity": diversity}))
    service.warm_up()
    service.apply_items([decode_item(pack(item), "msgpack", 0) for item in workload.items])
    messages = [
        pack(
            {
                "request_id": n,
                "candidates": [{"id": i, "score": s} for i, s in zip(p.ids, p.scores.tolist(), strict=True)],
            }
        )
        for n, p in enumerate(workload.pages)
    ]
    slates, times = [], []
    for message in messages:
        started = time.process_time()
        (answer,) = service.rerank([decode_request(message, "msgpack", 1e9)])
        times.append(time.process_time() - started)
        slates.append([item.source_rank - 1 for item in answer.result.slate.items])
    return judged(workload.pages, slates), float(np.median(times)) * 1e6


def theirs(pages: list[Page], method: str, target: float) -> float:
    """The gain at that share of the score, between the two strengths that enclose it."""
    ends = [(0.0, 1.0, 0.0), (1.0, 0.0, 0.0)]
    for _ in range(9):
        strength = (ends[0][0] + ends[1][0]) / 2
        results = judged(
            pages, [pyversity.diversify(p.vectors, p.scores, SIZE, method, strength).indices for p in pages]
        )
        ends[int(retained(results) < target)] = strength, retained(results), results[:, 2].mean()
    return float(np.interp(target, [ends[1][1], ends[0][1]], [ends[1][2], ends[0][2]]))


def best_slate(page: Page, cosines: np.ndarray, most: float) -> list[int] | None:
    """Of the highest score, among those with no cosine as high as `most`."""
    model = cp_model.CpModel()
    placed = [[model.new_bool_var("") for _ in range(SIZE)] for _ in cosines]
    for position in range(SIZE):
        model.add_exactly_one(row[position] for row in placed)
    for first, second in zip(*np.nonzero(np.triu(cosines >= most)), strict=True):
        model.add_at_most_one(placed[first] + placed[second] * int(first != second))
    worth = np.rint(np.outer(page.scores[: len(cosines)], DISCOUNTS) * 1e5).astype(int)
    model.maximize(
        cp_model.LinearExpr.weighted_sum([each for row in placed for each in row], worth.ravel().tolist())
    )
    solver = cp_model.CpSolver()
    solver.parameters.num_workers, solver.parameters.linearization_level = 1, 2
    if solver.solve(model) != cp_model.OPTIMAL:
        return None
    return [
        next(i for i, row in enumerate(placed) if solver.value(row[position])) for position in range(SIZE)
    ]


def best_possible(pages: list[Page], target: float) -> float:
    frontiers = []
    for page in pages:
        units = page.vectors[:DEEPEST] / np.linalg.norm(page.vectors[:DEEPEST], axis=1, keepdims=True)
        slates = [list(range(SIZE))]
        while retained(judged([page], slates[-1:])) > 1 - 10 * BUDGET:
            if (picks := best_slate(page, units @ units.T, 1 - _least(units[slates[-1]]) - 1e-6)) is None:
                break
            slates.append(picks)
        frontiers.append(judged([page] * len(slates), slates))
    chosen = [
        np.array([each[np.argmax(each[:, 2] + price * each[:, 0])] for each in frontiers])
        for price in np.geomspace(0.01, 100, 400)
    ]
    return float(np.interp(target, list(map(retained, chosen)), [each[:, 2].mean() for each in chosen]))


def main(methods: list[str]) -> None:
    for name, workload in ((workload_name(), travel_feed(DIRECTORY)), ("made up, with a drift", made_up())):
        print_heading(f"max_loss: 1% on {name}, {len(workload.pages):,} requests")
        rows = []
        for method in methods or (each for each in METHODS if each != "none"):
            results, spent = ours(workload, {"method": method, "max_loss": BUDGET})
            parts = results, results[:COLD_START], results[len(results) // 2 :]
            worst, fixed = 1 - (results[:, 0] / results[:, 1]).min(), ours(workload, {"method": method})[1]
            shares = [f"{share:.2%}" for share in (*map(retained, parts), worst)]
            rows.append([method, *shares, f"{results[:, 2].mean():+.3f}", f"{spent:,.0f}", f"{fixed:,.0f}"])
        headings = [
            "retained",
            f"first {COLD_START}",
            "second half",
            "worst loss",
            "least distance",
            "µs",
            "µs at 0.3",
        ]
        print_table(["method", *headings], rows)
        results, _ = ours(workload, {"method": "threshold", "max_loss": BUDGET})
        gains = {
            each: theirs(workload.pages, each, retained(results)) for each in ("mmr", "dpp", "ssd", "msd")
        }
        rival = max(gains, key=gains.get)
        lead = results[:, 2].mean() / gains[rival]
        print(f"pyversity's best, {rival}: {gains[rival]:+.3f}. threshold gains {lead:.2f} times that.")
        sample = slice(COLD_START, None, max(1, (len(results) - COLD_START) // SAMPLE))
        best = best_possible(workload.pages[sample], retained(results[sample]))
        share = results[sample, 2].mean() / best
        print(f"On {len(results[sample])} requests it gains {share:.0%} of the best possible.")


if __name__ == "__main__":
    main(sys.argv[1:])
