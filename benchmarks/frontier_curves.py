"""nDCG and least distance of every first page, for each method of feedrank and pyversity at each strength."""

from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pyversity

import feedrank
from feedrank.lab.metrics import formulas
from tests.workload import read

SIZE = 10
# Finer at both ends, where some methods do all their changing.
STRENGTHS = sorted({step / 100 for step in (*range(0, 100, 2), *range(10), *range(90, 101))})
_GIVE_UP_AT = 0.85  # of the ranker's nDCG


class Page(NamedTuple):
    user: str
    ids: list[str]
    vectors: np.ndarray
    scores: dict[str, np.ndarray]  # by scaling
    relevant: dict[str, float]


class Curve(NamedTuple):
    library: str
    method: str
    scaling: str
    results: np.ndarray  # [strength, page, (nDCG, least distance)]; strength 0 is the ranker's order

    @property
    def name(self) -> str:
        return f"{self.library} {self.method}, {self.scaling}"


def first_pages(folder: Path) -> list[Page]:
    vectors = {item["id"]: np.float32(item["embedding"]) for item in read(folder / "items.jsonl.gz")}
    truth = {line["request_id"]: line["relevant"] for line in read(folder / "truth.jsonl.gz")}
    pages = {}
    for request in sorted(read(folder / "requests.jsonl.gz"), key=lambda request: request["time"]):
        candidates = sorted(request["candidates"], key=lambda candidate: -candidate["score"])
        ids, scores = [each["id"] for each in candidates], np.array([each["score"] for each in candidates])
        scaled = {"minmax": (scores - scores.min()) / np.ptp(scores), "rank": np.linspace(1, 1e-6, len(ids))}
        relevant = dict.fromkeys(truth[request["request_id"]], 1.0)
        page = Page(
            f"user:{request['user_id']}", ids, np.array([vectors[each] for each in ids]), scaled, relevant
        )
        pages.setdefault(request["session_id"], page)
    return list(pages.values())


def _theirs(method: str, vectors: np.ndarray, scores: np.ndarray, strength: float) -> np.ndarray:
    return pyversity.diversify(vectors, scores, SIZE, method, strength).indices


def _ours(method: str, vectors: np.ndarray, scores: np.ndarray, strength: float) -> np.ndarray:
    return feedrank.diversify(vectors, scores, SIZE, method, strength)


def _judge(page: Page, picks: np.ndarray) -> tuple[float, float]:
    ndcg = formulas.ndcg([page.ids[at] for at in picks], page.relevant, SIZE)
    return ndcg, formulas.pairwise_distances(page.vectors[picks])[1]


def _sweep(pages: list[Page], pick: Callable[..., np.ndarray], scaling: str) -> np.ndarray:
    results = [np.array([_judge(page, np.arange(SIZE)) for page in pages])]
    for strength in STRENGTHS[1:]:
        results.append(np.array([_judge(p, pick(p.vectors, p.scores[scaling], strength)) for p in pages]))
        if results[-1][:, 0].mean() < _GIVE_UP_AT * results[0][:, 0].mean():
            break
    return np.array(results)


def curves(pages: list[Page]) -> Iterator[Curve]:
    libraries = (
        ("pyversity", _theirs, ("mmr", "dpp", "ssd", "msd", "cover")),
        ("feedrank", _ours, ("mmr", "dpp", "ssd", "msd", "threshold")),
    )
    for library, pick, methods in libraries:
        for method in methods:
            for scaling in ("minmax", "rank"):
                yield Curve(library, method, scaling, _sweep(pages, partial(pick, method), scaling))
