"""Why each eligible candidate did not get a position. All matrices are [position, candidate]."""

from typing import NamedTuple

import numpy as np

from feedrank.engine.solving import SelectionDetails
from feedrank.jit import Array
from feedrank.rules.compile.plan import Plan
from feedrank.selection.constraints.state import NO_CAP
from feedrank.selection.pool import Pool


class Fates(NamedTuple):
    """For each candidate. It means nothing for one that was picked."""

    whys: Array
    rules: Array
    positions: Array  # the one that a rule kept it from, or else the one that it came closest to


def fates_of(details: SelectionDetails, plan: Plan) -> Fates:
    """A candidate is capped if a cap kept it out, else displaced if a minimum did, else outscored."""
    (gains, full_caps), picks, length = details.trace, details.picks, len(details.picks)
    count = gains.shape[1]
    fates = Fates(np.full(count, "outscored", object), np.full(count, None), np.zeros(count, np.int64))
    # A short slate has one more row, for the position that nobody could take.
    caps = full_caps[length].copy() if length < plan.size else np.full(count, NO_CAP)
    if length:
        gains, full_caps, winners = gains[:length], full_caps[:length], picks["candidate"]
        leads = np.nan_to_num(gains - gains[np.arange(length), winners][:, None], nan=-np.inf)
        fates.positions[:] = leads.argmax(axis=0)
        would_win = _would_win(details.pool, gains, leads, winners)
        for position, index in _runners_up(
            np.where(would_win & (full_caps == NO_CAP), leads, np.nan), winners
        ):
            if caps[index] == NO_CAP and fates.whys[index] == "outscored":
                floor = picks["floor"][position]
                fates.whys[index], fates.positions[index] = "displaced", position
                fates.rules[index] = plan.constraints[floor].rule if floor > 0 else None
        is_held_back = would_win & (full_caps != NO_CAP)
        held_back = np.flatnonzero(is_held_back.any(axis=0))
        fates.positions[held_back] = is_held_back[:, held_back].argmax(axis=0)
        caps[held_back] = full_caps[fates.positions[held_back], held_back]
    is_capped = caps != NO_CAP
    fates.whys[is_capped] = "capped"
    fates.rules[is_capped] = np.array(plan.limit_rules, object)[caps[is_capped]]
    return fates


def _would_win(pool: Pool, gains: Array, leads: Array, winners: Array) -> Array:
    """Whether the candidate would have had the position, had no rule been in its way."""
    tie_ranks = np.argsort(np.lexsort((-pool.tie_breakers, -pool.relevance[: pool.candidates])))
    is_ahead = (leads > 0) | ((leads == 0) & (tie_ranks < tie_ranks[winners, None]))
    is_peer = pool.is_buried == pool.is_buried[winners, None]
    return np.where(is_peer, is_ahead, ~pool.is_buried & np.isfinite(gains))


def _runners_up(leads: Array, winners: Array) -> list[tuple[int, int]]:
    """(position, the best candidate that a rule passed over there). `leads` is NaN for the others."""
    leads[:, winners] = np.nan
    contested = np.flatnonzero(~np.isnan(leads).all(axis=1))
    best = np.nan_to_num(leads[contested], nan=-np.inf).argmax(axis=1)
    return list(zip(contested.tolist(), best.tolist(), strict=True))
