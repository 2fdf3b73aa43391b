"""Why each item is where it is, and why the others are absent."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from feedrank.engine.eligibility.facts import DROPS, EXCLUDED
from feedrank.engine.fates import fates_of
from feedrank.engine.scoring.relevance import FIRST_BOOST, SCALED, TERMS
from feedrank.engine.solving import SelectionDetails
from feedrank.jit import Array
from feedrank.messages import Request
from feedrank.messages.slate import Slate
from feedrank.rules.compile.plan import Plan
from feedrank.selection.methods import spec_of

type Entry = dict[str, Any]


class Explainer:
    """Candidates are numbered among the eligible, and `source` is a place in the request.

    Entries are filled a column at a time, which is several times quicker than a candidate at a time.
    """

    def __init__(self, request: Request, plan: Plan, details: SelectionDetails) -> None:
        self._request, self._plan, self._details = request, plan, details

    def explain(self, slate: Slate) -> None:
        winners = self._details.picks["candidate"]
        entries: list[Entry] = [{} for _ in winners]
        self._add_scores(entries, winners, np.arange(len(winners)))
        for item, entry, floor in zip(slate.items, entries, self._details.picks["floor"], strict=True):
            entry["rule"] = None if item.reason == "ranked" else self._plan.constraints[floor].rule
            item.explain = entry
        slate.explain = {"method": self._plan.method, "absent": self._absent(slate)}
        if self._plan.max_loss:
            slate.explain["strength"] = self._details.pool.strength

    def _add_scores(self, entries: list[Entry], indices: Array, positions: Array | None) -> None:
        eligible, pool, _, breakdown, trace, lifts = self._details
        terms, relevance = breakdown[:, indices], pool.relevance[indices]
        _fill(entries, TERMS[SCALED], terms[SCALED].tolist())
        for term, slot, factor in _found(terms[1:FIRST_BOOST] != 1, terms[1:FIRST_BOOST]):
            entries[slot][TERMS[1 + term]] = factor
        boosts, names = self._plan.weights.boosts, self._plan.boosts
        boosted = eligible.matches[boosts["predicate"]][:, eligible.indices[indices]]
        for boost, slot, factor in _found(boosted, terms[FIRST_BOOST:]):
            if boosts[boost]["buries"]:
                entries[slot].setdefault("buried", names[boost])
            else:
                entries[slot].setdefault("boosts", {})[names[boost]] = factor
        for goal, slot, lift in _found(lifts[:, indices] > 0, lifts[:, indices]):
            entries[slot].setdefault("lifts", {})[self._plan.goals[goal]] = lift
        _fill(entries, "relevance", relevance.tolist())
        if positions is not None:
            gains = trace.gains[positions, indices]
            from_relevance = spec_of(self._plan.method).relevance_term(relevance, pool.strength)
            _fill(entries, "diversity", (gains - from_relevance).tolist())
            _fill(entries, "gain", gains.tolist())

    def _absent(self, slate: Slate) -> list[Entry]:
        candidates, eligible = self._request.candidates, self._details.eligible
        drops, exclusions = eligible.facts["drop"][: len(candidates.keys)], eligible.facts["exclusion"]
        entries: list[Entry] = [
            {"id": item_id, "source_rank": rank} for rank, item_id in enumerate(candidates.ids(), 1)
        ]
        for source in np.flatnonzero(drops).tolist():
            drop = drops.item(source)
            rule = self._plan.exclusions[exclusions.item(source)] if drop == EXCLUDED else None
            entries[source] |= {"why": DROPS[drop], "rule": rule}
        is_loser = eligible.indices < len(entries)
        is_loser[self._details.picks["candidate"]] = False
        indices = np.flatnonzero(is_loser)
        losers = [entries[source] for source in eligible.indices[indices].tolist()]
        whys, rules, positions = fates_of(self._details, self._plan)
        if slate.items:
            _fill(losers, "position", (positions[indices] + 1).tolist())
            _fill(losers, "by", [slate.items[position].id for position in positions[indices].tolist()])
        self._add_scores(losers, indices, positions[indices] if slate.items else None)
        _fill(losers, "why", whys[indices].tolist())
        _fill(losers, "rule", rules[indices].tolist())
        return [entry for entry in entries if "why" in entry]


def _fill(entries: list[Entry], name: str, values: list[Any]) -> None:
    for entry, value in zip(entries, values, strict=True):
        entry[name] = value


def _found(flags: Array, values: Array) -> Iterator[tuple[int, int, Any]]:
    """(row, column, value) wherever a flag is set."""
    rows, columns = np.nonzero(flags)
    return zip(rows.tolist(), columns.tolist(), values[flags].tolist(), strict=True)
