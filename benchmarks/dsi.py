"""Diversity learnt in training against diversity by reranking, on SQuAD with held-out questions.

python -m benchmarks.dsi FOLDER, where the folder holds SQuAD 1.1's dev set as one or more .json files.
"""

import sys
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from itertools import product
from pathlib import Path
from statistics import fmean

from benchmarks.dsi_squad import SEEDS, Vectors, hold_out, parser_for, read_squad, spread
from benchmarks.report import print_heading, print_table
from feedrank.dsi.evaluation import Likeness, labels, measure, top_lists
from feedrank.dsi.index import best_rows
from feedrank.dsi.settings import DEFAULT_CANDIDATES, TrainingSettings
from feedrank.dsi.training import train
from feedrank.dsi.variety import Texts
from feedrank.lab.metrics.intervals import Means
from feedrank.lab.report.tables import with_interval

RERANKERS = [*product(["mmr"], (0.1, 0.3, 0.4, 0.5)), *product(["dpp"], (0.3, 0.5, 0.7))]
LABELS = labels()
PLAIN = "alpha 1"
CORRELATION = "correlation"


class Experiment:
    def __init__(self, folder: Path, cache: Path, is_validation: bool) -> None:
        self.squad = read_squad(folder)
        self.training, self.held_out = hold_out(self.squad.questions)
        if is_validation:
            self.training, self.held_out = hold_out(self.training)
        self.vectors, paragraphs = Vectors(self.squad, cache), self.squad.paragraphs
        self.embeddings = self.vectors.encode(paragraphs)
        self.queries = self.vectors.encode([question.query for question in self.held_out])
        self.texts = Texts(paragraphs)
        self.likeness = Likeness(self.texts, len(paragraphs))
        self.by_seed = defaultdict(lambda: defaultdict(list))
        self.by_article = Means()

    def train(self, settings: TrainingSettings):
        return train(self.vectors, self.squad.documents(), self.training, settings).rows

    def record(self, name: str, rows, method: str = "none", strength: float = 0) -> None:
        found = best_rows(self.queries, rows, DEFAULT_CANDIDATES)
        lists, values = top_lists(found, self.embeddings.numpy(), method, strength), defaultdict(list)
        for shown, question in zip(lists, self.held_out, strict=True):
            self.by_article.turn_to(self.squad.articles[question.row])
            for key, value in measure(shown, [question.row], self.texts).items():
                self.by_article.add((name, key), value)
                values[key].append(value)
        if method == "none":
            values[CORRELATION].append(self.likeness.correlation(rows.numpy()))
        for key, each in values.items():
            self.by_seed[name][key].append(fmean(each))
        print(name, *(f"{key} {fmean(each):.4f}" for key, each in values.items()), file=sys.stderr)


def trainings(
    base: TrainingSettings, alphas: list[float], top_ks: list[int]
) -> Iterator[tuple[str, TrainingSettings]]:
    """K has no effect at alpha 1, so that is trained once."""
    yield PLAIN, base
    for alpha, top_k in product(alphas, top_ks):
        yield f"alpha {alpha}, K {top_k}", replace(base, alpha=alpha, top_k=top_k)


def print_results(experiment: Experiment) -> None:
    print_heading("A differentiable search index on SQuAD")
    print(
        f"{len(experiment.embeddings):,} paragraphs; {len(experiment.training):,} questions to train on and "
        f"{len(experiment.held_out):,} held out. Mean ± standard deviation over {len(SEEDS)} seeds."
    )
    runs, means = experiment.by_seed, experiment.by_article
    for keys in (list(LABELS)[:4], [*list(LABELS)[4:], CORRELATION]):
        rows = ([name, *(spread(run[key]) for key in keys)] for name, run in runs.items())
        print_table(["", *(LABELS.get(key, "row cosine against ROUGE-L") for key in keys)], rows)
    print(f"Differences from {PLAIN}, with 95% intervals from resampling whole articles.")
    keys = ("hits_at_10", "mrr_at_10", "rouge_l")
    rows = (
        [name, *(with_interval(means.difference((name, key), (PLAIN, key)), "+.4f") for key in keys)]
        for name in runs
        if name != PLAIN
    )
    print_table(["", *(LABELS[key] for key in keys)], rows)


def main() -> None:
    parser = parser_for(__doc__)
    parser.add_argument("--alpha", type=float, nargs="+", default=[0.75, 0.5, 0.25], help="besides 1")
    parser.add_argument("--top-k", type=int, nargs="+", default=[5, 10, 20])
    parser.add_argument("--epochs", type=int)
    parser.add_argument("--learning-rate", type=float, default=TrainingSettings.learning_rate)
    parser.add_argument("--random-start", action="store_true")
    parser.add_argument("--validation", action="store_true", help="hold out other questions, for tuning")
    given = parser.parse_args()
    experiment = Experiment(given.folder, given.cache, given.validation)
    experiment.record("untrained", experiment.embeddings)
    base = TrainingSettings(
        epochs=given.epochs, learning_rate=given.learning_rate, random_start=given.random_start
    )
    for seed in SEEDS:
        planned = trainings(replace(base, seed=seed), given.alpha, given.top_k)
        trained = {name: experiment.train(settings) for name, settings in planned}
        for name, rows in trained.items():
            experiment.record(name, rows)
        for method, strength in RERANKERS:
            experiment.record(f"{PLAIN}, then {method} {strength}", trained[PLAIN], method, strength)
    print_results(experiment)


if __name__ == "__main__":
    main()
