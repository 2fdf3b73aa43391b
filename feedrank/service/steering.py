"""One batch's dealings with what all users share: the goals, and the price of `max_loss`."""

from collections.abc import Callable

from feedrank.engine.goals.accounts import AccountsFull
from feedrank.engine.request_inputs import Steering
from feedrank.engine.rerank import Result
from feedrank.engine.rulebook import ChosenPlan
from feedrank.service.visit import Visit
from feedrank.state.pacing.awaited import remember
from feedrank.state.pacing.loss_prices import LossPrices
from feedrank.state.pacing.pacer import Charge, Pacer
from feedrank.state.users.user import User


class BatchSteering:
    """A slate is charged at once, so that the next request sees it, and taken back if it is not stored."""

    def __init__(self, pacer: Pacer, prices: LossPrices) -> None:
        self._pacer, self._prices = pacer, prices
        self._charges: dict[Visit, Charge] = {}

    def rerank(
        self,
        visit: Visit,
        choice: ChosenPlan,
        is_real: bool,
        may_sync: bool,
        rerank: Callable[[Steering], Callable[[], Result]],
    ) -> Result:
        """Raises StoreUnavailable, like an item that is not cached, if a lease has to be taken first."""
        pacer, plan, request = self._pacer, choice.plan, visit.request
        price = self._prices.of(request.surface, choice.experiments, plan).price if plan.max_loss else 0.0
        if plan.goals:
            pacer.prepare(plan, request.history_time, may_sync)
        while True:
            try:
                result = rerank(Steering(pacer.accounts, is_real, price))()
            except AccountsFull:
                pacer.grow()
                continue
            if not (result.spending[1] and may_sync):
                return result
            pacer.sync()
            may_sync = False

    def count(self, visit: Visit, choice: ChosenPlan, result: Result, user: User | None) -> None:
        """`user` is the one under whom the slate is recorded, if it is."""
        showings, _, loss, whole = result.spending
        if choice.plan.max_loss:
            self._prices.of(visit.request.surface, choice.experiments, choice.plan).note(loss, whole)
        if choice.plan.goals:
            is_followed = user is not None and visit.is_followed(user)
            self._charges[visit], awaited = self._pacer.charge(choice.plan, showings, is_followed)
            if user and awaited:
                remember(user, awaited)

    def take_back(self, visits: list[Visit], may_be_stored: bool) -> None:
        for visit in visits if self._charges else ():
            if charge := self._charges.pop(visit, None):
                self._pacer.take_back(charge, may_be_stored)
