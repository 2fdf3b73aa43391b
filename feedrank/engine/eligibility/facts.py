"""Joins the candidates with the item table and the user's history."""

from typing import NamedTuple

import numpy as np

from feedrank.engine.history import CREATOR_SERVED, DISMISSED, FOLLOWS, MUTED_TOPICS, MUTES, SERVED, is_seen
from feedrank.engine.items.columns import (
    IS_NOT_A_QUANTITY,
    IS_TIME,
    IS_TRUE,
    Columns,
    row_at,
    row_of,
    unix_seconds,
    values_of,
)
from feedrank.jit import Array, allocating, inline, nonallocating
from feedrank.jit.keys import contains, empty_slots, slot_of
from feedrank.jit.prefetch import prefetch
from feedrank.messages.keys import BLANK, means
from feedrank.rules.compile.columns import CREATOR, DELETED, EXPIRES, PUBLISHED, TOPICS

FACT = np.dtype(
    [("key", np.int64), ("score", np.float64), ("scaled", np.float64)]
    + [("main", np.int32)]  # the entry that stands for this item, if its id comes more than once
    + [(name, np.int32) for name in ("row", "stored_row")]  # `row` includes the inline fields
    + [("drop", np.int16), ("exclusion", np.int16)]  # if it is EXCLUDED, by which of the plan's exclusions
    + [(name, np.uint32) for name in ("served_at", "seen_at", "creator_at")]  # 0 for never
    + [("is_followed", np.bool_), ("is_masked", np.bool_)],
    align=True,
)

# Why a candidate is dropped. Stored slates hold these by number, so a new one goes at the end.
DROPS = (
    "",
    "invalid_id",
    "invalid_score",
    "duplicate",
    "withdrawn",
    "dismissed",
    "muted",
    "repeat",
    "masked",
    "excluded",
)
KEPT, INVALID_ID, INVALID_SCORE, DUPLICATE, WITHDRAWN, IS_DISMISSED, MUTED, REPEAT, MASKED, EXCLUDED = range(
    10
)
_CREATOR = np.dtype([("served_at", np.uint32), ("is_followed", np.bool_), ("is_muted", np.bool_)], align=True)


class CandidateList(NamedTuple):
    """The candidates, and then the pinned items, which need not be among them."""

    candidates: int
    keys: Array
    scores: Array
    inline: Array  # these candidates have the rows from `first_inline_row` on
    first_inline_row: int


@inline
def age_of(columns: Columns, row: int, now: float) -> float:
    """In seconds and at least 0, or NaN."""
    published = values_of(columns, row, PUBLISHED)
    time = unix_seconds(published[0].number) if len(published) else np.nan
    return float(max(0.0, now - time)) if time == time else np.nan


@inline
def _drop(facts: Array, index: int, cause: int) -> None:
    if facts[index].drop == KEPT:
        facts[index].drop = cause


@nonallocating
def _keep_best_of_each(listing: CandidateList, facts: Array, slots: Array, slot_facts: Array) -> None:
    has_repeats = False
    for index in range(len(facts)):
        fact, is_pin = facts[index], index >= listing.candidates
        if fact.key == 0:
            fact.drop = INVALID_ID
            continue
        if not is_pin and not np.isfinite(fact.score):
            fact.drop = INVALID_SCORE
        slot = slot_of(slots, fact.key)
        if slots[slot] != 0:
            earlier, has_repeats = facts[slot_facts[slot]], True
            if earlier.drop == KEPT and not (fact.drop == KEPT and fact.score > earlier.score):
                _drop(facts, index, DUPLICATE)
                continue
            _drop(facts, slot_facts[slot], DUPLICATE)
            if is_pin:  # its candidate had no usable score, but that candidate's inline fields still hold
                fact.row = earlier.row
        slots[slot], slot_facts[slot] = fact.key, index
    if has_repeats:
        for index in range(len(facts)):
            if facts[index].key:
                facts[index].main = slot_facts[slot_of(slots, facts[index].key)]


@inline
def _withdrawal(columns: Columns, row: int) -> tuple[bool, bool]:
    """(whether `deleted` withdraws it, whether that is because it cannot be read)"""
    is_withdrawn = is_unreadable = False
    for value in values_of(columns, row, DELETED):
        is_blank = value.key == BLANK and value.number == value.number
        if not (is_blank or means(value.key, False)):
            is_withdrawn, is_unreadable = True, is_unreadable or not means(value.key, True)
    return is_withdrawn, is_unreadable


@inline
def _expiry(columns: Columns, row: int, now: float) -> tuple[bool, bool]:
    """(whether `expires_at` withdraws it, whether that is because it cannot be read)"""
    has_expired = is_unreadable = False
    for value in values_of(columns, row, EXPIRES):
        rest_of_the_day = max(0, value.key - IS_TIME)  # a date alone includes that day
        has_expired |= value.number != 0 and now >= unix_seconds(value.number) + rest_of_the_day
        is_unreadable |= value.key in (IS_NOT_A_QUANTITY, IS_TRUE)
    return has_expired or is_unreadable, is_unreadable


@nonallocating
def _join_items(entries: Array, oldest: float, facts: Array, slots: Array, at: Array) -> tuple[int, int, int]:
    """Returns how many of the other entries are creators served, creators chosen, and muted topics."""
    served = chosen = topics = 0
    for entry in entries:
        kind, slot = entry.kind, slot_of(slots, entry.key)
        served += kind == CREATOR_SERVED
        chosen += _is_choice_of_a_creator(kind)
        topics += kind == MUTED_TOPICS
        if slots[slot] == 0:
            continue
        fact, time = facts[at[slot]], max(1, entry.time) * (entry.time >= oldest)
        fact.served_at = max(fact.served_at, time * (kind == SERVED))
        fact.seen_at = max(fact.seen_at, time * is_seen(kind))
        if kind == DISMISSED:
            _drop(facts, at[slot], IS_DISMISSED)
    return served, chosen, topics


@nonallocating
def _drop_shown(shown: Array, facts: Array, slots: Array, at: Array) -> None:
    for key in shown:
        slot = slot_of(slots, key)
        if slots[slot]:
            _drop(facts, at[slot], REPEAT)


@inline
def _is_about_a_creator(kind: int) -> bool:
    return (kind == CREATOR_SERVED) | _is_choice_of_a_creator(kind)


@inline
def _is_choice_of_a_creator(kind: int) -> bool:
    return (kind == FOLLOWS) | (kind == MUTES)


@inline
def _is_in_force(until: int, now: float) -> bool:
    return until == 0 or now < until


@allocating
def _join_creators(
    columns: Columns, entries: Array, count: int, oldest: float, now: float, facts: Array
) -> None:
    slots = empty_slots(count)
    creators = np.zeros(len(slots), _CREATOR)
    for entry in entries:
        if _is_about_a_creator(entry.kind):
            slot = slot_of(slots, entry.key)
            slots[slot] = entry.key
            creators[slot].is_followed |= entry.kind == FOLLOWS
            creators[slot].is_muted |= entry.kind == MUTES and _is_in_force(entry.time, now)
            if entry.kind == CREATOR_SERVED and entry.time >= oldest:
                creators[slot].served_at = max(1, entry.time, creators[slot].served_at)
    _mark_creators(columns, slots, creators, facts)


@nonallocating
def _mark_creators(columns: Columns, slots: Array, creators: Array, facts: Array) -> None:
    for index in range(len(facts)):
        fact, is_muted = facts[index], False
        for value in values_of(columns, fact.row, CREATOR):
            slot = slot_of(slots, value.key)
            if slots[slot]:
                fact.creator_at = max(fact.creator_at, creators[slot].served_at)
                fact.is_followed |= creators[slot].is_followed
                is_muted |= creators[slot].is_muted
        if fact.stored_row != fact.row:
            for value in values_of(columns, fact.stored_row, CREATOR):
                is_muted |= creators[slot_of(slots, value.key)].is_muted
        if is_muted:
            _drop(facts, fact.main, MUTED)


@allocating
def _drop_muted_topics(columns: Columns, entries: Array, count: int, now: float, facts: Array) -> None:
    muted = empty_slots(count)
    for entry in entries:
        if entry.kind == MUTED_TOPICS and _is_in_force(entry.time, now):
            muted[slot_of(muted, entry.key)] = entry.key
    for fact in facts:
        for row in (fact.row, fact.stored_row):
            for value in values_of(columns, row, TOPICS):
                if contains(muted, value.key):
                    _drop(facts, fact.main, MUTED)


@nonallocating
def _fill(columns: Columns, listing: CandidateList, facts: Array) -> None:
    for index in range(len(facts)):
        fact = facts[index]
        fact.key, fact.score = listing.keys[index], listing.scores[index]
        fact.main = index
        fact.row = fact.stored_row = row_at(columns, listing.keys, index)
        prefetch(columns.spans, fact.row * columns.spans.shape[1] * 2)
        prefetch(columns.spans, (fact.row + 1) * columns.spans.shape[1] * 2 - 1)
        prefetch(columns.values, columns.rows[fact.row].first_value + 1)
    for offset in range(len(listing.inline)):
        facts[listing.inline[offset]].row = listing.first_inline_row + offset


@nonallocating
def _drop_withdrawn(
    columns: Columns, listing: CandidateList, now: float, facts: Array, unreadable: Array
) -> None:
    for index in range(len(facts)):
        fact = facts[index]
        is_deleted, is_bad_flag = _withdrawal(columns, fact.row)
        has_expired, is_bad_time = _expiry(columns, fact.row, now)
        unreadable[DELETED] += is_bad_flag
        unreadable[EXPIRES] += is_bad_time
        is_withdrawn = is_deleted or has_expired
        if fact.stored_row != fact.row:
            is_withdrawn |= (
                _withdrawal(columns, fact.stored_row)[0] | _expiry(columns, fact.stored_row, now)[0]
            )
        if is_withdrawn:
            _drop(facts, fact.main, WITHDRAWN)
        elif index >= listing.candidates and not columns.rows[fact.stored_row].is_catalogued:
            _drop(facts, index, WITHDRAWN)


@allocating
def gather_facts(
    columns: Columns,
    listing: CandidateList,
    entries: Array,
    shown: Array,
    oldest: float,
    now: float,
    penalises_creators: bool,
    unreadable: Array,
) -> Array:
    """A FACT for each entry of the listing, with every drop but those of exclusions and masks."""
    facts, slots = np.zeros(len(listing.keys), FACT), empty_slots(len(listing.keys))
    slot_facts = np.empty(len(slots), np.int32)
    _fill(columns, listing, facts)
    _keep_best_of_each(listing, facts, slots, slot_facts)
    _drop_withdrawn(columns, listing, now, facts, unreadable)
    served, chosen, topics = _join_items(entries, oldest, facts, slots, slot_facts)
    _drop_shown(shown, facts, slots, slot_facts)
    if chosen or (served and penalises_creators):
        _join_creators(columns, entries, served + chosen, oldest, now, facts)
    if topics:
        _drop_muted_topics(columns, entries, topics, now, facts)
    return facts


@allocating
def rows_of(columns: Columns, facts: Array, keys: Array) -> Array:
    """The rows of items from history. One that is a candidate now is known by its inline fields too."""
    rows = np.empty(len(keys), np.int32)
    for index in range(len(keys)):
        rows[index] = row_of(columns, keys[index])
    for fact in facts:
        if fact.row != fact.stored_row and fact.drop != DUPLICATE:
            for index in range(len(keys)):
                if keys[index] == fact.key:
                    rows[index] = fact.row
    return rows
