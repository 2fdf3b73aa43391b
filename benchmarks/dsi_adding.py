"""Adding a tenth of SQuAD's paragraphs to an index of the rest, against training on all of them."""

from collections import defaultdict

import numpy as np

from benchmarks.dsi_squad import SEEDS, Vectors, hold_out, pairs_within, parser_for, read_squad, spread
from benchmarks.report import print_heading, print_table
from feedrank.dsi.evaluation import CUTOFF
from feedrank.dsi.index import best_rows
from feedrank.dsi.settings import TrainingSettings
from feedrank.dsi.training import extend, train


def reciprocal_ranks(index, pairs):
    found = best_rows(index.encoder.encode([pair.query for pair in pairs]), index.rows, CUTOFF).rows
    ids = np.array([document.id for document in index.documents])[found]
    return ((ids == [[pair.row] for pair in pairs]) / np.arange(1, CUTOFF + 1)).sum(axis=1)


def main() -> None:
    parser = parser_for(__doc__)
    parser.add_argument("--epochs", type=int)
    given = parser.parse_args()
    squad = read_squad(given.folder)
    vectors, documents = Vectors(squad, given.cache), squad.documents()
    (training, held_out), new = hold_out(squad.questions), documents[::10]
    old = [document for document in documents if document.id % 10]
    is_new, results = np.array([pair.row % 10 == 0 for pair in held_out]), defaultdict(list)
    for alpha in (1, 0.5):
        for seed in SEEDS:
            settings = TrainingSettings(alpha=alpha, seed=seed, epochs=given.epochs)
            smaller = train(vectors, old, pairs_within(old, training), settings)
            every_pair = pairs_within(old + new, training)
            for name, index in (
                ("all at once", train(vectors, documents, training, settings)),
                ("added", extend(smaller, new, [pair for pair in every_pair if pair.row >= len(old)])),
                ("added, with the old pairs again", extend(smaller, new, every_pair)),
            ):
                ranks = reciprocal_ranks(index, held_out)
                results[f"alpha {alpha}, {name}"].append((ranks[~is_new].mean(), ranks[is_new].mean()))
    print_heading(f"Adding {len(new):,} paragraphs to {len(old):,}")
    rows = (
        [name, *(spread(list(each)) for each in zip(*runs, strict=True))] for name, runs in results.items()
    )
    print_table(["MRR@10", "old paragraphs", "new paragraphs"], rows)


if __name__ == "__main__":
    main()
