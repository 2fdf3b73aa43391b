"""Quotas, pins and exploration slots as the caps and floors that the search understands."""

from collections.abc import Sequence
from itertools import pairwise
from typing import Literal, NamedTuple

import numpy as np

from feedrank.jit import Array
from feedrank.messages.keys import id_key
from feedrank.rules.blocks import Exploration
from feedrank.rules.conditions import IMPRESSIONS_FIELD, Column, Predicates, key_column
from feedrank.rules.kinds import Pin, Quota, Rule
from feedrank.rules.where import Condition
from feedrank.selection.board import LIMIT

# Who counts under a limit, and how a slate's count is remembered for later ones.
SOURCE = np.dtype([(name, np.int64) for name in ("predicate", "column", "salt", "memory", "seconds")])
UNGROUPED = -1
NOT_REMEMBERED, FOR_A_WINDOW, FOR_THE_SESSION, FOR_A_TIME = range(4)
_HARD = 0


class Demand(NamedTuple):
    rule: str
    kind: Literal["size", "pin", "quota", "exploration"]
    position: int | None = None  # from 1


class Limits:
    def __init__(self, size: int, predicates: Predicates, columns: Sequence[Column]) -> None:
        self._size, self._predicates, self._columns = size, predicates, columns
        self._limits: list[tuple[int, ...]] = []
        self._sources: list[tuple[int, ...]] = []
        self.demands = [Demand("size", "size")]
        self.rule_names: list[str] = []  # for each limit
        self.shortening: dict[int, str] = {}  # by limit, the rules that can leave a slate short
        self.pinned_items: list[str] = []
        self.draw_demands = np.zeros(size, np.int64)
        self.new_predicate = -1

    def add_all(self, rules: Sequence[Rule], exploration: Exploration | None) -> None:
        """In order of priority."""
        for pin in (rule for rule in rules if isinstance(rule, Pin)):
            self._add_pin(pin)
        for quota in (rule for rule in rules if isinstance(rule, Quota)):
            self._add_quota(quota)
        if exploration is not None:
            self._add_exploration(exploration)

    def arrays(self) -> tuple[Array, Array]:
        return np.array(self._limits, LIMIT), np.array(self._sources, SOURCE)

    def _add_pin(self, pin: Pin) -> None:
        where = pin.where if pin.item is None else (Condition("id", "any_of", (pin.item,)),)
        positions = sorted(position for position in pin.positions if position <= self._size)
        for position in positions:
            self._add_slot(Demand(pin.name, "pin", position), where)
        if pin.only:
            self.shortening |= dict.fromkeys(self._keep_to(positions, where, pin.name), pin.name)
        if pin.item is not None and positions and pin.item not in self.pinned_items:
            self.pinned_items.append(pin.item)
            # Fetched from the catalogue, it has no score, and must not fill some other position.
            self._keep_to(positions, (*where, Condition("score", "missing")), pin.name)

    def _add_quota(self, quota: Quota) -> None:
        predicate = self._predicates.add(quota.where)
        column = UNGROUPED if quota.per is None else self._columns.index(key_column(quota.per))
        is_soft_cap = quota.soft and quota.max is not None
        demand = self._demand(Demand(quota.name, "quota")) if quota.min or is_soft_cap else _HARD
        extent = 0, min(quota.top or self._size, self._size), quota.window or 0
        if quota.max is not None:
            memory, seconds = _memory_of(quota)
            salt = id_key(f"{quota.name.casefold()}\0{quota.per or ''}\0{memory}")
            limit = (demand if quota.soft else _HARD, False, quota.per is not None, quota.max, *extent)
            if not quota.soft:
                self.shortening[len(self._limits)] = quota.name
            self._add(quota.name, limit, (predicate, column, salt, memory, seconds))
        if quota.min:
            limit = (demand, True, quota.per is not None, quota.min, *extent)
            self._add(quota.name, limit, self._forgetful(predicate, column))

    def _add_exploration(self, exploration: Exploration) -> None:
        where = exploration.where
        if exploration.max_age is not None:
            where += (Condition("age", "lte", bound=exploration.max_age),)
        if exploration.max_impressions is not None:
            where += (Condition(IMPRESSIONS_FIELD, "lte", bound=exploration.max_impressions),)
        pinned = {demand.position for demand in self.demands}
        for position in sorted(position for position in exploration.positions if position <= self._size):
            demand = self._add_slot(Demand("exploration", "exploration", position), where)
            self.draw_demands[position - 1] = 0 if position in pinned else demand
        if self.draw_demands.any():
            self.new_predicate = self._predicates.add(where)

    def _add_slot(self, demand: Demand, where: tuple[Condition, ...]) -> int:
        number, position = self._demand(demand), demand.position or 0
        limit = (number, True, False, 1, position - 1, position, 0)
        self._add(demand.rule, limit, self._forgetful(self._predicates.add(where)))
        return number

    def _keep_to(self, positions: list[int], where: tuple[Condition, ...], rule: str) -> range:
        """Returns the limits that it added."""
        first = len(self._limits)
        for after, before in pairwise([0, *positions, self._size + 1]):
            if after < before - 1:
                limit = (_HARD, False, False, 0, after, before - 1, 0)
                self._add(rule, limit, self._forgetful(self._predicates.add(where)))
        return range(first, len(self._limits))

    def _forgetful(self, predicate: int, column: int = UNGROUPED) -> tuple[int, ...]:
        return predicate, column, id_key(len(self._limits)), NOT_REMEMBERED, 0

    def _demand(self, demand: Demand) -> int:
        self.demands.append(demand)
        return len(self.demands) - 1

    def _add(self, rule: str, limit: tuple[int, ...], source: tuple[int, ...]) -> None:
        self._limits.append(limit)
        self._sources.append(source)
        self.rule_names.append(rule)


def _memory_of(quota: Quota) -> tuple[int, int]:
    if quota.over is None:
        return FOR_A_WINDOW if quota.window else NOT_REMEMBERED, 0
    return (FOR_THE_SESSION, 0) if quota.over == "session" else (FOR_A_TIME, int(np.ceil(quota.over)))
