"""After a slate is served: its request moves the clocks, and its showings the prices and the leases."""

import numpy as np

from feedrank.engine.goals.accounts import (
    Accounts,
    list_for_sync,
    positions_expected,
    pressure_at,
    pressure_of,
    showing_credit,
    slot_for,
    state_of,
    step_for,
    step_weight,
)
from feedrank.jit import Array, inline, kernel, nonallocating, with_fixed_types

LAST_STRETCH = 0.002  # of a period's requests: at least so many are always taken to remain


@inline
def _count_request(accounts: Accounts, number: int, span: int, sign: int) -> None:
    states, state = accounts.states, accounts.states[number]
    tick = sign * step_weight(states, number) / state.remaining
    state.clock += tick
    state.share_clock += tick * positions_expected(states, number, span)
    state.requests += sign
    state.positions += sign * span
    state.own_positions += sign * span
    state.remaining = max(1.0, state.remaining - sign, LAST_STRETCH * state.requests)


@nonallocating
def _keep_in_range(accounts: Accounts, goals: Array, goal: int, slot: int) -> None:
    """Pressure beyond the lowest or the highest price would only have to be worked off later."""
    rule, number, row = goals[goal], state_of(accounts, goals[goal].salt), accounts.rows[slot]
    scale = (
        positions_expected(accounts.states, number, rule.span)
        if accounts.states[number].min_is_share
        else 1.0
    )
    step, pressure = step_for(row.least * scale), pressure_of(accounts, number, slot)
    lowest, highest = (
        pressure_at(0.0, step) + step_weight(accounts.states, number),
        pressure_at(rule.max_lift, step),
    )
    row.offset += max(lowest, min(pressure, 0.0 if row.is_restrained else highest)) - pressure


@with_fixed_types
@kernel
def count_slate(
    accounts: Accounts, goals: Array, showings: Array, awaits: Array, sign: int, moves_leases: bool
) -> None:
    """A sign of -1 takes it back. Where `awaits` marks a goal, a showing counts only with its impression."""
    for at in range(0, len(showings), 3):
        goal, number = showings[at], state_of(accounts, goals[showings[at]].salt)
        if number < 0:
            continue
        slot, state = slot_for(accounts, showings[at + 1], goals[goal].salt), accounts.states[number]
        row = accounts.rows[slot]
        list_for_sync(accounts, slot)
        if row.least > 0 and sign > 0:
            _keep_in_range(accounts, goals, goal, slot)
        if not awaits[goal]:
            row.delivered += sign
            row.offset += sign * showing_credit(accounts, goals[goal].salt)
        if moves_leases and row.most == row.most:
            row.lease -= sign
            row.used, row.used_at = min(np.iinfo(np.uint16).max, row.used + 1), state.syncs
    for rule in goals:
        number = state_of(accounts, rule.salt)
        if number >= 0:
            _count_request(accounts, number, rule.span, sign)
