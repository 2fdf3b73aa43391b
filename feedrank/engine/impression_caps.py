"""What a user's impressions count against caps.

An impression names only its item. Its groups are known from the item's fields, if the item is a candidate or
the recent history still has its whole key, and from the link that was stored when it was served. So an item
counts under fields that it was sent with, and also once the archive has only its fingerprint.
"""

import numpy as np

from feedrank.engine.eligibility.eligible import EligibleCandidates
from feedrank.engine.eligibility.facts import FACT, rows_of
from feedrank.engine.eligibility.matching import match
from feedrank.engine.eligibility.readings import Moment
from feedrank.engine.history import TIMED_TALLY, fingerprint, is_of_types, tally_events
from feedrank.engine.items.columns import Columns
from feedrank.engine.request_inputs import RequestInputs
from feedrank.engine.tallies import link_of, memberships_of
from feedrank.jit import Array, allocating, kernel
from feedrank.jit.arrays import joined
from feedrank.jit.keys import empty_slots, mix, slot_of
from feedrank.messages.event_types import EVENT_TYPES, FIRST_CODE
from feedrank.rules.compile.conditions import Program
from feedrank.rules.compile.limits import BY_IMPRESSIONS
from feedrank.rules.compile.plan import Compiled
from feedrank.selection.constraints.layout import Carried

IMPRESSION_TYPES = [name for name, each in EVENT_TYPES.items() if each.counts_as == "impression"]
_IMPRESSIONS = sum(1 << (EVENT_TYPES[name].code - FIRST_CODE) for name in IMPRESSION_TYPES)


@kernel
def keys_with_impressions(entries: Array, since: float) -> Array:
    keys, count, listed = np.empty(len(entries), np.int64), 0, empty_slots(len(entries))
    for entry in entries:
        slot = slot_of(listed, entry.key)
        if is_of_types(entry.kind, _IMPRESSIONS) and entry.time >= since and not listed[slot]:
            keys[count] = listed[slot] = entry.key
            count += 1
    return keys[:count]


@allocating
def _links_by_fields(
    columns: Columns, facts: Array, inputs: RequestInputs, program: Program, plan: Compiled
) -> tuple[Array, Array]:
    """(links, the limit that each is under)"""
    since = inputs.history_time - plan.impression_seconds
    slots, counts = tally_events(inputs.counted, _IMPRESSIONS, since)
    candidates = [fact.key for fact in facts if counts[slot_of(slots, fingerprint(fact.key))]]
    keys = joined(keys_with_impressions(inputs.entries, since), np.array(candidates))
    rows, shown, everyone = (
        rows_of(columns, facts, keys),
        np.zeros(len(keys), FACT),
        np.empty(len(keys), np.int32),
    )
    for index in range(len(keys)):
        fact, everyone[index] = shown[index], index
        fact.key, fact.score, fact.row, fact.stored_row, fact.seen_at = (
            keys[index],
            np.nan,
            rows[index],
            rows[index],
            1,
        )
    moment, unreadable = (
        Moment(inputs.now, inputs.counted, inputs.oldest),
        np.zeros(columns.spans.shape[1], np.int64),
    )
    matches, numbers = match(columns, program, shown, moment, unreadable)
    members = memberships_of(
        columns, EligibleCandidates(shown, matches, everyone, unreadable, numbers), plan.sources
    )
    for index in range(len(keys)):
        for member in range(members.starts[index], members.starts[index + 1]):
            members.keys[member] = link_of(keys[index], members.keys[member])
    return members.keys, members.limits


@allocating
def with_impressions(
    carried: Carried, columns: Columns, facts: Array, inputs: RequestInputs, program: Program, plan: Compiled
) -> Carried:
    links, limits = _links_by_fields(columns, facts, inputs, program, plan)
    groups = [key for key in carried.keys]  # noqa: C416 (numba has no list() of an array)
    for limit in range(len(plan.sources)):
        source = plan.sources[limit]
        if source.memory != BY_IMPRESSIONS:
            continue
        slots, counts = tally_events(inputs.counted, _IMPRESSIONS, inputs.history_time - source.seconds)
        # A stored tally that is no link of this limit's names no item, or no group.
        own = [entry.key for entry in inputs.tallies if entry.kind == TIMED_TALLY]
        own.extend([links[index] for index in range(len(links)) if limits[index] == limit])
        counted = empty_slots(len(own))
        for link in own:
            slot = slot_of(counted, mix(0, link))
            if not counted[slot]:
                counted[slot] = mix(0, link)
                for _ in range(counts[slot_of(slots, fingerprint(link))]):
                    groups.append(link_of(source.salt, link))
    return Carried(
        np.array(groups), joined(carried.distances, np.zeros(len(groups) - len(carried.keys), np.int64))
    )
