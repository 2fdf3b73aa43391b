"""Why each item is where it is, and why the others are absent."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from feedrank.engine.facts import DROPS, EXCLUDED
from feedrank.engine.relevance import SCALED, TERMS
from feedrank.engine.solving import Workings
from feedrank.jit import Array
from feedrank.messages import Request
from feedrank.messages.slate import Slate
from feedrank.rules.plan import Plan

type Entry = dict[str, Any]


class Explainer:
    """Candidates are numbered among the eligible, and `source` is a place in the request.

    Entries are filled a column at a time, which is several times quicker than a candidate at a time.
    """

    def __init__(self, request: Request, plan: Plan, workings: Workings) -> None:
        self._request, self._plan, self._workings = request, plan, workings
        self._picks: list[tuple[int, int, int, float]] = workings.picks.tolist()

    def explain(self, slate: Slate) -> None:
        winners = self._workings.picks["candidate"]
        entries: list[Entry] = [{} for _ in winners]
        self._add_scores(entries, winners, np.arange(len(winners)))
        for item, entry, (_, floor, _, _) in zip(slate.items, entries, self._picks, strict=True):
            entry["rule"] = None if item.reason == "ranked" else self._plan.demands[floor].rule
            item.explain = entry
        slate.explain = {"method": self._plan.method, "absent": self._absent(slate)}

    def _add_scores(self, entries: list[Entry], indices: Array, positions: Array | None) -> None:
        field, pool, _, breakdown, trace = self._workings
        terms, relevance = breakdown[:, indices], pool.relevance[indices]
        _fill(entries, TERMS[SCALED], terms[SCALED].tolist())
        for term, slot, factor in _found(terms[1:] != 1, terms[1:]):
            entries[slot][TERMS[1 + term]] = factor
        boosted = field.matches[self._plan.weights.boost_predicates][:, field.eligible[indices]]
        for boost, slot, _ in _found(boosted, boosted):
            rule = self._plan.boosts[boost]
            entries[slot].setdefault("boosts", {})[rule.name] = rule.factor
        _fill(entries, "relevance", relevance.tolist())
        if positions is not None:
            gains = trace.gains[positions, indices]
            _fill(entries, "diversity", (gains - self._relevance_part(relevance)).tolist())
            _fill(entries, "gain", gains.tolist())

    def _relevance_part(self, relevance: Array) -> Array:
        if self._plan.method == "none":
            return relevance
        scaled = 2 * np.log(np.maximum(relevance, 5e-324)) if self._plan.method == "dpp" else relevance
        return (1 - self._plan.diversity.strength) * scaled

    def _absent(self, slate: Slate) -> list[Entry]:
        candidates, field = self._request.candidates, self._workings.field
        drops = field.facts["drop"][: len(candidates.keys)]
        entries: list[Entry] = [
            {"id": item_id, "source_rank": rank} for rank, item_id in enumerate(candidates.ids(), 1)
        ]
        for source in np.flatnonzero(drops).tolist():
            drop = drops.item(source)
            rule = self._plan.exclusions[drop - EXCLUDED].name if drop >= EXCLUDED else None
            entries[source] |= {"why": DROPS[min(drop, EXCLUDED)], "rule": rule}
        is_loser = field.eligible < len(entries)
        is_loser[self._workings.picks["candidate"]] = False
        indices = np.flatnonzero(is_loser)
        losers = [entries[source] for source in field.eligible[indices].tolist()]
        whys, rules, positions = self._fates()
        if slate.items:
            _fill(losers, "position", (positions[indices] + 1).tolist())
            _fill(losers, "by", [slate.items[position].id for position in positions[indices].tolist()])
        self._add_scores(losers, indices, positions[indices] if slate.items else None)
        _fill(losers, "why", whys[indices].tolist())
        _fill(losers, "rule", rules[indices].tolist())
        return [entry for entry in entries if "why" in entry]

    def _wins_ties(self, winners: Array) -> Array:
        """[position, candidate]: whether it would come before that position's winner at equal gain."""
        pool = self._workings.pool
        order = np.lexsort((-pool.tie_breakers, -pool.relevance[: pool.candidates]))
        ranks = np.argsort(order)
        wins: Array = ranks < ranks[winners, None]
        return wins

    def _fates(self) -> tuple[Array, Array, Array]:
        """Each one's (why, rule, position): what kept it from a position, or else where it came closest."""
        (gains, barred), winners = self._workings.trace, self._workings.picks["candidate"]
        length, count = len(winners), gains.shape[1]
        whys, rules = np.full(count, "outscored", object), np.full(count, None)
        positions, bars = np.zeros(count, np.int64), barred[length].copy()  # set only if the slate is short
        if length:
            leads = np.nan_to_num(gains[:length] - gains[np.arange(length), winners][:, None], nan=-np.inf)
            positions = leads.argmax(axis=0)
            would_win = (leads > 0) | ((leads == 0) & self._wins_ties(winners))
            is_buried = self._workings.pool.is_buried
            is_peer = is_buried == is_buried[winners, None]
            would_win = np.where(is_peer, would_win, ~is_buried & np.isfinite(gains[:length]))
            is_capped, is_passed_over = would_win & (barred[:length] > 0), would_win & (barred[:length] <= 0)
            is_passed_over[:, winners] = False
            # Only the runner-up lost its place to the rule. Backwards, so that the first such place stands.
            runners_up = np.where(is_passed_over, leads, -np.inf).argmax(axis=1)
            for position, index in reversed(list(enumerate(runners_up.tolist()))):
                if is_passed_over[position, index] and bars[index] <= 0:
                    floor = self._picks[position][1]
                    rule = self._plan.demands[floor].rule if floor > 0 else None
                    whys[index], rules[index], positions[index] = "displaced", rule, position
            capped = np.flatnonzero(is_capped.any(axis=0))
            positions[capped] = is_capped[:, capped].argmax(axis=0)
            bars[capped] = barred[positions[capped], capped]
        whys[bars > 0], rules[bars > 0] = (
            "capped",
            np.array(self._plan.limit_rules, object)[bars[bars > 0] - 1],
        )
        return whys, rules, positions


def _fill(entries: list[Entry], name: str, values: list[Any]) -> None:
    for entry, value in zip(entries, values, strict=True):
        entry[name] = value


def _found(flags: Array, values: Array) -> Iterator[tuple[int, int, Any]]:
    """(row, column, value) wherever a flag is set."""
    rows, columns = np.nonzero(flags)
    return zip(rows.tolist(), columns.tolist(), values[flags].tolist(), strict=True)
