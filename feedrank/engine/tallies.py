"""Who counts under each limit, what earlier slates have counted, and what this one adds to history."""

import numpy as np

from feedrank.engine.eligibility.eligible import EligibleCandidates
from feedrank.engine.eligibility.facts import EXCLUDED, KEPT
from feedrank.engine.history import (
    CREATOR_SERVED,
    ENTRY,
    SERVED,
    SESSION_TALLY,
    TIMED_TALLY,
    WINDOW_TALLY,
)
from feedrank.engine.items.columns import Columns, values_of
from feedrank.jit import Array, allocating, inline, nonallocating
from feedrank.jit.arrays import joined
from feedrank.jit.keys import mix
from feedrank.rules.compile.columns import CREATOR, NO_COLUMN
from feedrank.rules.compile.limits import BY_IMPRESSIONS, FOR_A_TIME, FOR_THE_SESSION, NO_PREDICATE
from feedrank.rules.model.scalars import MAX_WINDOW
from feedrank.selection.constraints.layout import Carried, Memberships

MAX_MEMBERSHIPS = 5_000_000

# (bytes, how many of them hold entries for the history, how many then hold tallies). The rest are the picks'
# keys. They share one array, since each that is handed to Python costs a microsecond.
type Additions = tuple[Array, int, int]


_LOW_HALF = 2**32 - 1
_LINK_SECONDS = 86400  # how long after its slate an impression may still come


@inline
def link_of(high: int, low: int) -> int:
    """Half of each key. A link has an item's fingerprint and its group. A group has its limit and itself."""
    return (high & ~_LOW_HALF) | (low & _LOW_HALF)


@nonallocating
def _count_members(columns: Columns, eligible: EligibleCandidates, sources: Array, counts: Array) -> None:
    """For each of the facts."""
    for source in sources:
        if source.predicate == NO_PREDICATE:
            continue
        matched, column = eligible.matches[source.predicate], source.column
        for index in range(len(counts) * (column == NO_COLUMN)):
            counts[index] += matched[index]
        for index in eligible.indices[: len(eligible.indices) * (column != NO_COLUMN)]:
            for value in values_of(columns, eligible.facts[index].row, column):
                counts[index] += matched[index] & (value.key != 0)


@nonallocating
def _list_members(
    columns: Columns, eligible: EligibleCandidates, sources: Array, places: Array, into: Memberships
) -> None:
    """`places` says, for each of the facts, where its next membership goes."""
    for limit in range(len(sources)):
        source = sources[limit]
        if source.predicate == NO_PREDICATE:
            continue
        matched, column, salt = eligible.matches[source.predicate], source.column, source.salt
        for index in eligible.indices:
            if not matched[index]:
                continue
            if column == NO_COLUMN:
                into.limits[places[index]], into.keys[places[index]] = limit, salt
                places[index] += 1
                continue
            for value in values_of(columns, eligible.facts[index].row, column):
                if value.key:
                    key = mix(salt, value.key)
                    into.limits[places[index]] = limit
                    into.keys[places[index]] = link_of(salt, key) if source.memory == BY_IMPRESSIONS else key
                    places[index] += 1


@allocating
def memberships_of(columns: Columns, eligible: EligibleCandidates, sources: Array) -> Memberships:
    """Raises MemoryError past MAX_MEMBERSHIPS."""
    starts, places = np.zeros(len(eligible.indices) + 1, np.int64), np.zeros(len(eligible.facts), np.int64)
    _count_members(columns, eligible, sources, places)
    for index in range(len(eligible.indices) * (len(sources) > 0)):
        source = eligible.indices[index]
        starts[index + 1], places[source] = starts[index] + places[source], starts[index]
    if starts[-1] > MAX_MEMBERSHIPS:
        raise MemoryError
    found = Memberships(starts, np.empty(starts[-1], np.int32), np.empty(starts[-1], np.int64))
    _list_members(columns, eligible, sources, places, found)
    return found


@allocating
def carried_by(entries: Array, now: float, session_length: int) -> Carried:
    keys, distances, count = np.empty(len(entries), np.int64), np.empty(len(entries), np.int64), 0
    for entry in entries:
        distance = session_length - entry.time + 1
        if (
            entry.kind == SESSION_TALLY
            or (entry.kind == TIMED_TALLY and entry.time > now)
            or (entry.kind == WINDOW_TALLY and distance < MAX_WINDOW)
        ):
            keys[count], distances[count] = entry.key, distance
            count += 1
    return Carried(keys[:count], distances[:count])


@inline
def _is_first_mention(memberships: Memberships, first: int, member: int) -> bool:
    is_first = True
    for earlier in range(first, member):
        is_first &= memberships.keys[earlier] != memberships.keys[member]
    return is_first


@allocating
def entries_for(
    columns: Columns,
    eligible: EligibleCandidates,
    picks: Array,
    memberships: Memberships,
    sources: Array,
    now: float,
    session_length: int,
) -> Additions:
    """What serving these picks adds to the user's history, to the caps and to the session."""
    served, tallies, second = [(0, 0, 0) for _ in range(0)], [(0, 0, 0) for _ in range(0)], int(now)
    keys = np.empty(len(picks), np.int64)
    for position in range(len(picks)):
        index, place = picks[position].candidate, session_length + position + 1
        fact = eligible.facts[eligible.indices[index]]
        keys[position] = fact.key
        served.append((fact.key, second, SERVED))
        for creator in values_of(columns, fact.row, CREATOR):
            if creator.key:
                served.append((creator.key, second, CREATOR_SERVED))
        for member in range(memberships.starts[index], memberships.starts[index + 1]):
            source, key = sources[memberships.limits[member]], memberships.keys[member]
            if not source.memory or not _is_first_mention(memberships, memberships.starts[index], member):
                continue
            if source.memory == FOR_A_TIME:
                tallies.append((key, int(np.ceil(now)) + source.seconds, TIMED_TALLY))
            elif source.memory == BY_IMPRESSIONS:
                tallies.append((link_of(fact.key, key), second + source.seconds + _LINK_SECONDS, TIMED_TALLY))
            elif source.memory == FOR_THE_SESSION:
                tallies.append((key, place, SESSION_TALLY))
            else:
                tallies.append((key, place, WINDOW_TALLY))
    entries = np.zeros(len(served) + len(tallies), ENTRY)
    for number in range(len(entries)):
        added = served[number] if number < len(served) else tallies[number - len(served)]
        entries[number].key, entries[number].time, entries[number].kind = added
    both = joined(entries.view(np.uint8), keys.view(np.uint8))
    return both, len(served) * entries.itemsize, len(tallies) * entries.itemsize


@allocating
def count_matches(
    eligible: EligibleCandidates, memberships: Memberships, limits: int, watches: Array
) -> None:
    """Adds to the plan's own counts, which spares each request handing them to Python."""
    facts, members = eligible.facts, np.zeros(limits, np.int64)
    for limit in memberships.limits:
        members[limit] += 1
    was_judged = np.empty(len(facts), np.bool_)
    for index in range(len(facts)):
        was_judged[index] = (facts[index].drop == KEPT) | (facts[index].drop == EXCLUDED)
    for watch in watches:
        if watch.predicate == NO_PREDICATE:
            watch.matches += members[watch.limit]
            continue
        matched, count = eligible.matches[watch.predicate], 0
        for index in range(len(facts)):
            count += matched[index] & was_judged[index]
        watch.matches += count
