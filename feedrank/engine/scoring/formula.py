"""`scores.formula`, whose result replaces the ranker's scores."""

import numpy as np

from feedrank.engine.eligibility.facts import KEPT, CandidateList, gather_facts
from feedrank.engine.eligibility.matching import match
from feedrank.engine.eligibility.readings import Moment
from feedrank.engine.items.columns import Columns
from feedrank.engine.request_inputs import RequestInputs
from feedrank.jit import Array, kernel, with_fixed_types
from feedrank.rules.compile.conditions import Program


@with_fixed_types
@kernel
def formula_scores(
    columns: Columns, listing: CandidateList, inputs: RequestInputs, program: Program
) -> tuple[Array, Array]:
    """(a score for each entry of the listing, or NaN; for each column, how many values could not be read)"""
    unreadable = np.zeros(columns.spans.shape[1], np.int64)
    facts = gather_facts(
        columns, listing, inputs.entries, inputs.shown, inputs.oldest, inputs.now, False, unreadable
    )
    for fact in facts:  # which copy of an id stands depends on these scores
        fact.drop = KEPT
    unreadable[:] = 0
    _, numbers = match(columns, program, facts, Moment(inputs.now, inputs.counted, inputs.oldest), unreadable)
    numbers[0, listing.candidates :] = np.nan
    return numbers[0], unreadable
