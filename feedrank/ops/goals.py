"""How the goals stand, from the counts that workers share."""

from typing import NamedTuple

import numpy as np

from feedrank.engine.goals.accounts import group_key
from feedrank.messages.keys import id_keys, value_keys
from feedrank.ops.review.census import texts_at
from feedrank.rules import Rules
from feedrank.rules.compile.columns import key_column
from feedrank.rules.model.rule_types.pace import Pace
from feedrank.state.catalogue.items import stored_items
from feedrank.state.catalogue.record import read_item
from feedrank.state.keys import Keys
from feedrank.state.pacing.goal import Goal
from feedrank.state.pacing.progress import Progress, progress_of
from feedrank.state.store import Store


class GroupStanding(NamedTuple):
    name: str
    owed: float
    allowed: float
    delivered: float
    forecast: float


def progress_in(store: Store, keys: Keys, rules: Rules, now: float) -> list[Progress]:
    """Of each goal that is switched on anywhere, in the period that holds `now`."""
    scopes = [(each, ()) for each in (None, *rules.surfaces)]
    policies = [
        *(rules.resolve(*each) for each in scopes),
        *(rules.resolve(None, (v.label,)) for v in rules.variants),
    ]
    paces = {rule.identity: rule for policy in policies for rule in policy.rules if isinstance(rule, Pace)}
    goals = [Goal(rule, keys, now) for rule in paces.values()]
    return [progress_of(goal, goal.load(store), now) for goal in goals]


def notable_groups(store: Store, keys: Keys, progress: Progress, most: int) -> list[GroupStanding]:
    """The furthest behind, and then those that have spent most. Their names are from the catalogue."""
    if not (field := progress.goal.rule.per):
        return []
    with np.errstate(divide="ignore", invalid="ignore"):
        paid, spent = progress.delivered / progress.owed, progress.delivered / progress.allowed
    order = np.lexsort((-np.nan_to_num(spent), np.nan_to_num(paid, nan=np.inf, posinf=np.inf)))[:most]
    groups, standings = progress.groups[order], []
    for at, group, record in zip(
        order, groups, stored_items(store, keys, groups["example"].tolist()), strict=True
    ):
        values = list(texts_at(read_item(record).fields, field)) if record else []
        keyed = (id_keys if key_column(field).is_exact else value_keys)(values).tolist()
        names = (
            value
            for value, key in zip(values, keyed, strict=True)
            if group_key(progress.goal.salt, key) == group["key"]
        )
        figures = (
            float(each[at])
            for each in (progress.owed, progress.allowed, progress.delivered, progress.forecast)
        )
        standings.append(GroupStanding(next(names, f"#{int(group['key']) % 2**32:08x}"), *figures))
    return standings
