"""The price of lost score that keeps each surface on its `max_loss`.

Each process keeps its own. If each of them is on target, then so are they all together.
"""

import math
from collections import OrderedDict

from feedrank.messages.values import fold
from feedrank.rules.compile.plan import Plan

_MOST_KEPT = 1000
# Debt is in budgets of one slate. The price follows it at once, and drifts until it is paid off.
_PULL, _DRIFT, _MOST_DEBT = 0.1, 0.003, 60.0
_OPENING_DIVERSITY = 0.04  # for a slate's budget
_RANGE = 12.0  # of the logarithm, so that a budget which cannot be spent is soon got over


class LossPrice:
    def __init__(self, budget: float) -> None:
        self._budget, self._level, self._debt, self._usual_whole, self._slates = budget, 0.0, 0.0, 0.0, 0
        self.price = _OPENING_DIVERSITY / budget

    def note(self, loss: float, whole: float) -> None:
        """A slate weighs as its score does, within limits, as in the lab's `score retained`."""
        if not 0 < whole < math.inf:
            return
        self._slates += 1
        self._usual_whole += (min(whole, 3 * (self._usual_whole or whole)) - self._usual_whole) / min(
            self._slates, 200
        )
        excess = (loss / self._budget - 1) * min(3.0, whole / self._usual_whole)
        self._debt = max(-_MOST_DEBT, min(_MOST_DEBT, self._debt + excess))
        self._level = max(-_RANGE, min(_RANGE, self._level + _DRIFT * self._debt))
        self.price = _OPENING_DIVERSITY / self._budget * math.exp(self._level + _PULL * self._debt)


class LossPrices:
    def __init__(self) -> None:
        self._prices = OrderedDict[object, LossPrice]()

    def of(self, surface: str | None, experiments: tuple[str, ...], plan: Plan) -> LossPrice:
        key = fold(surface or ""), experiments, plan.method, plan.max_loss
        if key not in self._prices:
            self._prices[key] = LossPrice(plan.max_loss)
            if len(self._prices) > _MOST_KEPT:
                self._prices.popitem(last=False)
        self._prices.move_to_end(key)
        return self._prices[key]
