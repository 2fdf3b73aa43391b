"""Calls a user's scorer, whose result replaces the ranker's scores."""

import logging

import numpy as np

from feedrank.engine.eligibility.facts import CandidateList
from feedrank.engine.items.table import ItemTable
from feedrank.engine.scoring.vectors import embeddings
from feedrank.jit import Array
from feedrank.messages import BadInput, Request
from feedrank.messages.keys import BLANK, id_keys, value_keys, with_flag_spellings
from feedrank.messages.times import unix_seconds
from feedrank.rules.compile.columns import NO_COLUMN, Column, key_column
from feedrank.rules.model.scorers import scorer_named

log = logging.getLogger(__name__)


class CandidateColumns:
    """What a scorer gets. Each array has an entry for each candidate, in the order of the request."""

    def __init__(self, listing: CandidateList, items: ItemTable, request: Request) -> None:
        self._items, self._candidates = items, request.candidates
        self._rows = items.find(request.candidates.keys)
        self._rows[listing.inline] = listing.first_inline_row + np.arange(len(listing.inline))

    def __len__(self) -> int:
        return len(self._rows)

    def __getitem__(self, field: str) -> Array:
        """`id`, `score`, `embedding`, or a field's numbers: NaN for none, and times in Unix seconds."""
        if field == "id":
            return np.array(self._candidates.ids(), object)
        if field == "score":
            return self._candidates.scores.copy()
        if field == "embedding":
            values, starts, scales, dimensions = embeddings(
                self._items.columns, self._rows, len(self), NO_COLUMN
            )
            is_usable, matrix = scales > 0, np.zeros((len(self), dimensions), np.float32)
            matrix[is_usable] = values[starts[is_usable, None] + np.arange(dimensions)]
            return matrix
        owners, values = self._values(Column(field, is_numeric=True))
        numbers = np.full(len(self), np.nan)
        numbers[owners[::-1]] = values["number"][::-1]  # of a list, the first stands
        return np.array(list(map(unix_seconds, numbers.tolist()))) if field == "published_at" else numbers

    def has(self, field: str, *wanted: object) -> Array:
        """Whether the field has one of these values, as `where: {field: [...]}` would say."""
        column = key_column(field)
        keys = id_keys(wanted) if column.is_exact else with_flag_spellings(value_keys(wanted))
        owners, values = self._values(column)
        return np.bincount(owners[np.isin(values["key"], keys[keys != BLANK])], minlength=len(self)) > 0

    def _values(self, column: Column) -> tuple[Array, Array]:
        """(the candidate that each value belongs to, the values)"""
        if column not in self._items.fields.columns:
            raise KeyError(f"{column.field} is not among the scorer's `fields`")
        firsts, counts = self._items.columns.spans[self._rows, self._items.fields.columns.index(column)].T
        counts = np.maximum(0, counts)
        owners = np.repeat(np.arange(len(self)), counts)
        places = np.arange(len(owners)) + (firsts + counts - counts.cumsum())[owners]
        return owners, self._items.columns.values[places]


def rescored(listing: CandidateList, items: ItemTable, request: Request, name: str) -> CandidateList:
    """Raises BadInput. A candidate that came without a usable id or score may stay without a score."""
    sent = request.candidates
    try:
        result = scorer_named(name)(CandidateColumns(listing, items, request), request)
        scores = np.array(result, np.float64)
    except Exception as error:
        log.exception("the scorer %s failed", name)
        raise _failure(name, f"failed with {type(error).__name__}: {error}") from error
    if scores.shape != sent.scores.shape:
        raise _failure(name, f"returned the shape {scores.shape} for {len(sent.scores):,} candidates")
    for index in np.flatnonzero(~np.isfinite(scores) & np.isfinite(sent.scores) & (sent.keys != 0)):
        raise _failure(name, f"returned {scores[index]} for candidate {index + 1} ({sent.ids()[index]})")
    return listing._replace(scores=np.concatenate((scores, listing.scores[len(scores) :])))


def _failure(name: str, what: str) -> BadInput:
    return BadInput("internal", f"the scorer {name} {what}")
