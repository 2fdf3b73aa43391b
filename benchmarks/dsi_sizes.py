"""The loss against MMR at equal variety, on small collections too: python -m benchmarks.dsi_sizes FOLDER.

SQuAD's articles are dealt into collections that are indexed apart, so every size answers the same questions.
"""

from typing import NamedTuple

import numpy as np
from scipy.spatial.distance import squareform

from benchmarks.dsi_squad import Squad, Vectors, hold_out, pairs_within, parser_for, read_squad
from benchmarks.report import print_heading, print_table
from feedrank.dsi.data import Document
from feedrank.dsi.evaluation import CUTOFF, top_lists
from feedrank.dsi.index import Hits, best_rows
from feedrank.dsi.settings import DEFAULT_CANDIDATES, USUAL_EPOCHS, TrainingSettings
from feedrank.dsi.training import train
from feedrank.dsi.variety import Texts
from feedrank.lab.metrics.intervals import Means
from feedrank.lab.report.tables import figure, with_interval

ALPHA, HALVINGS = 0.5, 8
SIDES = ("plain", "loss", "mmr")


class Scores(NamedTuple):
    """A value for each held-out question."""

    hits: np.ndarray
    mrr: np.ndarray
    rouge_l: np.ndarray


class Collection:
    def __init__(self, squad: Squad, vectors: Vectors, documents: list[Document]) -> None:
        self._vectors, self._documents = vectors, documents
        self._training, held_out = (pairs_within(documents, each) for each in hold_out(squad.questions))
        self.articles = [squad.articles[documents[pair.row].id] for pair in held_out]
        self._answers = np.array([[pair.row] for pair in held_out])
        self._queries = vectors.encode([pair.query for pair in held_out])
        texts = [document.text for document in documents]
        self._embeddings = vectors.encode(texts).numpy()
        self._rouge_l = squareform(Texts(texts).rouge_l(range(len(texts))))

    def compare(self, epochs: int | None) -> list[Scores]:
        """For each of SIDES. MMR gets the highest strength at which it is no more varied than the loss."""
        plain = self._found(TrainingSettings(epochs=epochs))
        loss = self._scores(self._found(TrainingSettings(alpha=ALPHA, epochs=epochs)))
        low, high = 0.0, 1.0
        for _ in range(HALVINGS):
            middle = (low + high) / 2
            is_more_varied = self._scores(plain, middle).rouge_l.mean() < loss.rouge_l.mean()
            low, high = (low, middle) if is_more_varied else (middle, high)
        return [self._scores(plain), loss, self._scores(plain, low)]

    def _found(self, settings: TrainingSettings) -> Hits:
        index = train(self._vectors, self._documents, self._training, settings)
        return best_rows(self._queries, index.rows, DEFAULT_CANDIDATES)

    def _scores(self, found: Hits, strength: float = 0) -> Scores:
        lists = np.array(top_lists(found, self._embeddings, "mmr" if strength else "none", strength))
        is_answer, (first, second) = lists == self._answers, np.triu_indices(CUTOFF, 1)
        rouge_l = self._rouge_l[lists[:, first], lists[:, second]].mean(axis=1)
        return Scores(is_answer.any(axis=1), is_answer @ (1 / np.arange(1, CUTOFF + 1)), rouge_l)


def dealt(squad: Squad, count: int) -> list[list[Document]]:
    hand_of = {article: number % count for number, article in enumerate(dict.fromkeys(squad.articles))}
    documents = squad.documents()
    return [[each for each in documents if hand_of[squad.articles[each.id]] == n] for n in range(count)]


def measured(collections: list[Collection], epochs: int | None) -> Means:
    means = Means()
    for collection in collections:
        for side, scores in zip(SIDES, collection.compare(epochs), strict=True):
            for article, *values in zip(collection.articles, *scores, strict=True):
                means.turn_to(article)
                for name, value in zip(Scores._fields, values, strict=True):
                    means.add((side, name), float(value))
    return means


def main() -> None:
    parser = parser_for(__doc__)
    parser.add_argument("--collections", type=int, nargs="+", default=[16, 4, 1])
    given = parser.parse_args()
    squad = read_squad(given.folder)
    vectors, levels, leads = Vectors(squad, given.cache), [], []
    for count in given.collections:
        collections = [Collection(squad, vectors, documents) for documents in dealt(squad, count)]
        for epochs in (None, USUAL_EPOCHS) if count > 1 else (None,):  # for the whole, they are the same
            means = measured(collections, epochs)
            name = [f"{count} of {len(squad.paragraphs) / count:,.0f}", str(epochs or "default")]
            levels.append(name + [figure(means.value((s, key))) for key in ("rouge_l", "mrr") for s in SIDES])
            gaps = (means.difference(("loss", key), ("mmr", key)) for key in ("mrr", "hits"))
            leads.append(name + [with_interval(gap, "+.4f") for gap in gaps])
    print_heading(f"The loss at alpha {ALPHA}, K {TrainingSettings.top_k} against MMR at equal ROUGE-L")
    named = ["collections", "epochs"]
    print_table([*named, *(f"{key}, {side}" for key in ("ROUGE-L", "MRR@10") for side in SIDES)], levels)
    print("The loss less MMR, with 95% intervals from resampling whole articles.")
    print_table([*named, "MRR@10", "Hits@10"], leads)


if __name__ == "__main__":
    main()
