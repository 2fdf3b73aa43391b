"""Every method on AMBIENT's ambiguous web queries: `python -m benchmarks.ambient FOLDER`.

Carpineto and Romano (2008), Ambient dataset, http://credo.fub.it/ambient/. The methods see only text and the
engine's order. The judgments are read for scoring alone.
"""

import argparse
import re
from collections import Counter, defaultdict
from pathlib import Path
from typing import NamedTuple

import numpy as np

from benchmarks.report import print_table
from feedrank import diversify
from feedrank.lab.metrics import formulas
from feedrank.lab.metrics.intervals import Means
from feedrank.lab.report.tables import figure, with_interval
from feedrank.selection.methods import METHODS

CUTOFF, DEFAULT_STRENGTH = 10, 0.3
STRENGTHS = [step / 10 for step in range(1, 11)]


class Query(NamedTuple):
    ids: list[str]  # in the engine's order
    vectors: np.ndarray
    topics: np.ndarray


def by_query(path: Path) -> dict[str, list[list[str]]]:
    rows = defaultdict(list)
    for line in path.read_text("utf-8").rstrip("\n").split("\n")[1:]:
        rows[line.partition(".")[0]].append(line.split("\t"))
    return rows


def tf_idf(texts: list[str]) -> np.ndarray:
    counts = [Counter(re.findall(r"\w+", text.lower())) for text in texts]
    words = sorted(set().union(*counts))
    matrix = np.log1p([[count[word] for word in words] for count in counts])
    matrix *= np.log(len(texts) / np.count_nonzero(matrix, axis=0))
    return matrix / np.maximum(1e-12, np.linalg.norm(matrix, axis=1, keepdims=True))


def query_of(results: list[list[str]], subtopics: list[list[str]]) -> Query:
    """A result's topic is the subtopic whose description is nearest, weighted by that cosine."""
    vectors = tf_idf([" ".join(row[2:]) for row in results] + [row[1] for row in subtopics])
    cosines = vectors[: len(results)] @ vectors[len(results) :].T
    topics = np.where(cosines == cosines.max(axis=1, keepdims=True), cosines / cosines.max(), 0)
    return Query([row[0] for row in results], vectors[: len(results)], topics)


def scores(query: Query, judgments: list[list[str]], method: str, strength: float) -> tuple[float, float]:
    relevance = np.linspace(1, 0.01, len(query.ids))
    topics = {"topics": query.topics, "intents": np.ones(query.topics.shape[1])}
    ranking = [
        query.ids[at] for at in diversify(query.vectors, relevance, CUTOFF, method, strength, **topics)
    ]
    aspects = defaultdict(set)
    for subtopic, result in judgments:
        aspects[result].add(subtopic)
    recall = formulas.aspect_coverage(
        (aspects.get(each, ()) for each in ranking), set().union(*aspects.values())
    )
    return formulas.alpha_ndcg(aspects, CUTOFF)(ranking), recall


def with_tuned_strength(table: np.ndarray) -> np.ndarray:
    """From [strength, query, measure]: each query at the strength with the best alpha-nDCG on the others."""
    on_others = table[:, :, 0].sum(axis=1, keepdims=True) - table[:, :, 0]
    return table[on_others.argmax(axis=0), np.arange(table.shape[1])]


def row(name: str, default: np.ndarray, tuned: np.ndarray, engine: np.ndarray) -> list[str]:
    means = Means()
    for query in range(len(engine)):
        means.turn_to(query)
        for side, table in (("default", default), ("tuned", tuned), ("engine", engine)):
            for measure in range(2):
                means.add((side, measure), table[query, measure])
    values = [figure(means.mean((side, at)), ".3f") for side in ("default", "tuned") for at in range(2)]
    return [name, *values, with_interval(means.difference(("tuned", 0), ("engine", 0)), "+.3f")]


def main(folder: Path) -> None:
    results, subtopics, judged = (by_query(folder / f"{n}.txt") for n in ("results", "subTopics", "STRel"))
    cases = [(query_of(results[query], subtopics[query]), judged[query]) for query in results]
    engine = np.array([scores(*case, "none", 0) for case in cases])
    rows = [row("the engine's order", engine, engine, engine)]
    for method in (method for method in METHODS if method != "none"):
        table = np.array([[scores(*case, method, strength) for case in cases] for strength in STRENGTHS])
        rows.append(row(method, table[STRENGTHS.index(DEFAULT_STRENGTH)], with_tuned_strength(table), engine))
    print(f"{len(cases)} queries, top {CUTOFF}")
    measures = [f"{name}, {at}" for at in (DEFAULT_STRENGTH, "tuned") for name in ("alpha-nDCG", "recall")]
    print_table(["method", *measures, "tuned alpha-nDCG less the engine's"], rows)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="holds results.txt, subTopics.txt and STRel.txt")
    main(parser.parse_args().folder)
