"""What the compiled engine takes of a request and its user."""

from typing import NamedTuple

import numpy as np

from feedrank.engine.eligibility.facts import CandidateList
from feedrank.engine.exploration import seed_of
from feedrank.engine.goals.accounts import GOAL_STATE, Accounts, new_accounts
from feedrank.engine.history import ENTRY, FOLLOWS, EarlierPick, History, entries_of
from feedrank.engine.items.packed_items import PackedItems
from feedrank.engine.items.table import ItemTable
from feedrank.engine.work import most_dimensions
from feedrank.jit import Array
from feedrank.messages import Request
from feedrank.messages.keys import as_array, id_keys, value_keys
from feedrank.rules.compile.plan import Plan

_NO_TAIL = np.zeros(0, np.int32), np.zeros(0)
_NO_INTENTS = np.zeros(0, np.int64), np.zeros(0)


class Steering(NamedTuple):
    """What other users' requests mean for this one."""

    accounts: Accounts
    is_real: bool  # whether it will count toward goals
    loss_price: float


UNSTEERED = Steering(new_accounts(0, np.zeros(0, GOAL_STATE)), False, 0.0)


class RequestInputs(NamedTuple):
    now: float
    history_time: float
    entries: Array
    oldest: float
    counted: Array
    shown: Array
    tallies: Array
    session_length: int
    tail: tuple[Array, Array]  # the rows and relevance of the previous page's last items
    intents: tuple[Array, Array]  # the topic keys and shares that the request gives
    seed: int
    most_dimensions: int
    drops_masked: bool
    explains: bool
    measures: bool
    shows_details: bool


def listing_of(request: Request, items: ItemTable, pinned_keys: Array) -> CandidateList:
    """Adds the candidates' inline fields to the table."""
    packed, starts, keys, scores, inline, _ = request.candidates
    first_inline_row = 0
    if len(inline):
        carriers = PackedItems(as_array(packed), starts[inline], keys[inline], items.find(keys[inline]))
        first_inline_row = int(items.add(carriers)[0])
    if len(pinned_keys):
        keys = np.concatenate((keys, pinned_keys))
        scores = np.concatenate((scores, np.full(len(pinned_keys), np.nan)))
    return CandidateList(len(starts) - 1, keys, scores, inline, first_inline_row)


def inputs_of(
    request: Request, items: ItemTable, history: History, plan: Plan, measures: bool, keeps_details: bool
) -> RequestInputs:
    entries, intents = history.entries, _NO_INTENTS
    if request.followed:
        entries = np.frombuffer(
            entries.tobytes() + entries_of(id_keys(request.followed), FOLLOWS).tobytes(), ENTRY
        )
    if request.intents and plan.settings.reads_intents:
        weights = np.array(list(request.intents.values()))
        intents = value_keys(request.intents), weights / weights.sum()
    return RequestInputs(
        float(request.now),
        float(request.history_time),
        entries,
        float(history.oldest),
        history.counted,
        history.shown,
        history.tallies,
        history.session_length,
        _tail(items, history.tail[1 - plan.window :]) if plan.window and history.tail else _NO_TAIL,
        intents,
        seed_of(request) if plan.policy.exploration else 0,
        most_dimensions(plan, len(request.candidates.keys)),
        True,
        request.explain,
        measures,
        keeps_details or request.explain or plan.window > 0,
    )


def _tail(items: ItemTable, tail: list[EarlierPick]) -> tuple[Array, Array]:
    keys, inline = np.array([pick.key for pick in tail]), [pick.inline for pick in tail]
    rows = items.find(keys)
    if any(inline):
        rows = items.add_records(inline, keys, rows)
    return rows, np.array([pick.relevance for pick in tail])
