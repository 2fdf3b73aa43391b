"""Finds copies for `dedupe`, lazily.

Comparing every pair of candidates would cost more than the rest of a request. So the search runs without
knowing of any copy, and only its picks are compared. If two are copies, each pick at fault is compared with
every candidate, its copies become groups under the rule's cap, and the search runs again. A slate that is the
best under some of the caps, and breaks none of the others, is the best under all.
"""

from typing import NamedTuple

import numpy as np

from feedrank.engine.eligibility.eligible import EligibleCandidates
from feedrank.engine.eligibility.facts import rows_of
from feedrank.engine.found_members import Found
from feedrank.engine.history import DISMISSED, latest_seen
from feedrank.engine.items.columns import Columns
from feedrank.engine.request_inputs import RequestInputs
from feedrank.engine.scoring.vectors import embeddings
from feedrank.engine.tallies import MAX_MEMBERSHIPS
from feedrank.engine.work import MAX_MULTIPLICATIONS, TooManyComparisons
from feedrank.jit import Array, allocating, inline, kernel, nonallocating
from feedrank.jit.arrays import joined
from feedrank.jit.keys import mix
from feedrank.rules.compile.plan import Compiled
from feedrank.rules.model.blocks import MAX_SIMILAR_LAST
from feedrank.rules.model.rule_types.dedupe import PASTS
from feedrank.selection.pool import Pool, Vectors, similarity

MOST_REMEMBERED = 1000  # of a session's items, and of the dismissed
_SESSION, _DISMISSED, _SEEN = (1 << PASTS.index(past) for past in ("session", "dismissed", "seen"))
_ROUNDING = 1e-6
# From these rounds on, every pick is compared with the others, and then every candidate.
_ROUND_OF_ALL_PICKS, _ROUND_OF_EVERYONE = 2, 8
_SALT = 0x636F70696573


class CopySearch(NamedTuple):
    vectors: Vectors  # the candidates', then those of remembered items
    pasts: Array  # for each of those items, the bit of its past
    is_compared: Array  # [check, candidate]; in a last column, whether all are compared with the past
    multiplications: Array  # one number


@kernel
def remembered_for_copies(entries: Array, shown: Array, oldest: float, against: int) -> tuple[Array, Array]:
    """(keys, the bit of each one's past)"""
    session = shown[max(0, len(shown) - MOST_REMEMBERED) if against & _SESSION else len(shown) :]
    dismissed = [
        entry.key for entry in entries[: len(entries) * bool(against & _DISMISSED)] if entry.kind == DISMISSED
    ]
    seen, _ = latest_seen(entries, False, oldest, MAX_SIMILAR_LAST * bool(against & _SEEN))
    keys = joined(joined(seen, session), np.array(dismissed[-MOST_REMEMBERED:]))
    pasts = np.full(len(keys), _DISMISSED)
    pasts[: len(seen) + len(session)] = _SESSION
    pasts[: len(seen)] = _SEEN
    return keys, pasts


@allocating
def copy_search(
    columns: Columns, eligible: EligibleCandidates, inputs: RequestInputs, plan: Compiled, pool: Pool
) -> CopySearch:
    count, against, vectors = len(eligible.indices), 0, pool.vectors
    for check in plan.copy_checks:
        against |= check.against
    spent = np.zeros(1, np.int64)
    keys = pasts = spent[:0]
    if against:
        keys, pasts = remembered_for_copies(inputs.entries, inputs.shown, inputs.oldest, against)
    if len(plan.copy_checks) and (len(keys) or plan.settings.compares_topics or len(vectors.scales) < count):
        rows = np.empty(count, np.int32)
        for index in range(count):
            rows[index] = eligible.facts[eligible.indices[index]].row
        rows = joined(rows, rows_of(columns, eligible.facts, keys))
        vectors = embeddings(columns, rows, count, plan.settings.vector_column)
    return CopySearch(vectors, pasts, np.zeros((len(plan.copy_checks), count + 1), np.bool_), spent)


@inline
def _charge(search: CopySearch, comparisons: int) -> bool:
    """False once the request has had all the work that it may."""
    search.multiplications[0] += comparisons * search.vectors.dimensions
    return bool(search.multiplications[0] <= MAX_MULTIPLICATIONS)


@nonallocating
def _copies_the_past(search: CopySearch, index: int, against: int, least: float) -> bool:
    first = len(search.vectors.scales) - len(search.pasts)
    for past in range(len(search.pasts)):
        if search.pasts[past] & against and similarity(search.vectors, index, first + past) >= least:
            return True
    return False


@allocating
def _group_copies_of(
    search: CopySearch, check: int, limit: int, centre: int, least: float, compared: Array, found: Found
) -> None:
    """Those within half the angle of the centre are all copies of each other, and so share one group."""
    close, twins, others = np.sqrt((1 + least) / 2), [centre], [0 for _ in range(0)]
    core, group = [centre], mix(mix(_SALT, limit), centre)
    for index in compared:
        cosine = 0.0 if index == centre else similarity(search.vectors, centre, index)
        if cosine >= 1 - _ROUNDING:
            twins.append(index)
        if cosine >= min(close, 1 - _ROUNDING):
            core.append(index)
        elif cosine >= least:
            others.append(index)
    if not _charge(search, len(compared)) or len(found) + len(twins) * len(others) > MAX_MEMBERSHIPS:
        raise TooManyComparisons
    found.extend([(index, limit, group) for index in core if len(core) > 1])
    for other in others:
        found.append((other, limit, mix(group, other)))
        found.extend([(index, limit, mix(group, other)) for index in twins])
    for index in twins:
        search.is_compared[check, index] = True


@allocating
def _suspects(search: CopySearch, check: int, least: float, picked: list[int]) -> list[int]:
    """Of each two picks that are copies, though the search did not know it, the earlier."""
    is_compared, suspects = search.is_compared[check], [0 for _ in range(0)]
    for position in range(len(picked)):
        first = picked[position]
        for later in range(position + 1, len(picked) * (not is_compared[first])):
            if not is_compared[picked[later]] and similarity(search.vectors, first, picked[later]) >= least:
                suspects.append(first)
                break
    return suspects


@allocating
def finds_copies(
    search: CopySearch, eligible: EligibleCandidates, checks: Array, picks: Array, attempt: int, found: Found
) -> bool:
    """Whether the picks hold copies that are not yet in `found`. If so, they now are."""
    known, count = len(found), len(eligible.indices)
    for number in range(len(checks)):
        check, matched = checks[number], eligible.matches[checks[number].predicate]
        least, is_past_known = (
            check.similarity - _ROUNDING,
            search.is_compared[number, count] or not check.against,
        )
        picked = [pick.candidate for pick in picks if matched[eligible.indices[pick.candidate]]]
        suspects, copies_the_past = _suspects(search, number, least, picked), False
        for index in picked:
            copies_the_past = copies_the_past or (
                not is_past_known and _copies_the_past(search, index, check.against, least)
            )
        if not (len(suspects) or copies_the_past):
            continue
        everyone = [index for index in range(count) if matched[eligible.indices[index]]]
        if copies_the_past:
            if not _charge(search, len(everyone) * len(search.pasts)):
                raise TooManyComparisons
            search.is_compared[number, count], group = True, mix(_SALT, check.limit + 1)
            found.extend(
                [
                    (index, check.limit + 1, group)
                    for index in everyone
                    if _copies_the_past(search, index, check.against, least)
                ]
            )
        compared = np.array(everyone)
        is_affordable = len(everyone) ** 2 * search.vectors.dimensions < MAX_MULTIPLICATIONS // 2
        widely = everyone if attempt >= _ROUND_OF_EVERYONE and is_affordable else picked
        for index in widely if attempt >= _ROUND_OF_ALL_PICKS and len(suspects) else suspects:
            if not search.is_compared[number, index]:
                _group_copies_of(search, number, check.limit, index, least, compared, found)
    return len(found) > known
