"""An index's measures on held-out pairs."""

from collections.abc import Sequence
from dataclasses import dataclass

from feedrank.dsi.data import Pair
from feedrank.dsi.evaluation import CUTOFF, Likeness, answers_by_query, labels, measure, top_lists
from feedrank.dsi.index import Index, best_rows
from feedrank.dsi.variety import Texts
from feedrank.lab.metrics.intervals import Estimate, Means
from feedrank.lab.report.tables import Table, figure, with_interval
from feedrank.ops.progress import Progress


@dataclass(frozen=True)
class IndexReport:
    queries: int
    documents: int
    cutoff: int  # how long a list may be
    measures: dict[str, Estimate | None]
    row_cosine_against_rouge_l: float | None


def evaluate(
    index: Index, pairs: Sequence[Pair], candidates: int, method: str, strength: float, progress: Progress
) -> IndexReport:
    answers, cutoff = answers_by_query(pairs), min(CUTOFF, candidates)
    hits = best_rows(index.encoder.encode(list(answers), progress), index.rows, candidates)
    lists = top_lists(hits, index.embeddings.cpu().numpy(), method, strength)
    texts, means = Texts([document.text for document in index.documents]), Means()
    for at, wanted in zip(progress(range(len(lists)), "measuring"), answers.values(), strict=True):
        means.turn_to(min(wanted))  # queries for one document are alike, so they are resampled together
        for name, value in measure(lists[at], wanted, texts, cutoff).items():
            means.add(name, value)
    correlation = Likeness(texts, len(index.documents)).correlation(index.rows.cpu().numpy())
    measures = {name: means.mean(name) for name in labels(cutoff)}
    return IndexReport(len(answers), len(index.documents), cutoff, measures, correlation)


def report_table(report: IndexReport) -> Table:
    named = labels(report.cutoff)
    rows = [[named[name], with_interval(estimate)] for name, estimate in report.measures.items()]
    rows.append(["row cosine against ROUGE-L (Spearman)", figure(report.row_cosine_against_rouge_l)])
    note = "Varied lists have low ROUGE-L and compression ratio. Brackets hold 95% intervals, by document."
    title = f"Queries: {report.queries:,}. Documents: {report.documents:,}. Lists: the top {report.cutoff}."
    return Table(title, ["measure", "value"], rows, note)
