"""A trained index: an encoder, and a linear layer with one row for each document."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from torch import Tensor

from feedrank.dsi.data import Document
from feedrank.dsi.encoder import Encoder
from feedrank.dsi.fitting import Examples, logits_of
from feedrank.dsi.settings import TrainingSettings

_QUERIES_AT_ONCE = 256  # bounds the memory that logits take


@dataclass
class Index:
    encoder: Encoder
    documents: list[Document]
    rows: Tensor
    embeddings: Tensor  # of the documents' texts: what the reranker measures likeness by
    remembered: Examples  # a few training queries for each document, which added documents must not take
    settings: TrainingSettings


class Hits(NamedTuple):
    """A line for each query, best first."""

    rows: NDArray[np.int64]
    scores: NDArray[np.float32]


def best_rows(queries: Tensor, rows: Tensor, count: int) -> Hits:
    tops = [logits_of(some, rows).topk(min(count, len(rows))) for some in queries.split(_QUERIES_AT_ONCE)]
    return Hits(
        np.concatenate([top.indices.cpu().numpy() for top in tops]),
        np.concatenate([top.values.cpu().numpy() for top in tops]),
    )
