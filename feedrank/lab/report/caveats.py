"""What a reader must know before trusting a report's figures."""

from collections import Counter
from collections.abc import Iterator, Sequence

from feedrank.lab.decision.needs import idle_parts
from feedrank.lab.metrics.intervals import FEWEST_USERS
from feedrank.lab.replay.lookup import Truth
from feedrank.lab.replay.measured import MeasuredSlate
from feedrank.lab.replay.traffic import Traffic
from feedrank.rules import Rules

_MANY_UNKNOWN = 0.05


class Caveats:
    def __init__(self, traffic: Traffic, rule_sets: Sequence[tuple[str, Rules]]) -> None:
        self._traffic, self._rule_sets = traffic, rule_sets
        self._positions, self._never_shown = Counter[int](), Counter[int]()  # where truth comes from clicks
        self._longer = set[int]()  # the sides that serve more than the cutoff
        self._has_later_pages = self._has_uneven_lengths = False

    def add(self, truth: Truth, ranker: MeasuredSlate, slates: Sequence[MeasuredSlate]) -> None:
        """One slate for each set of rules."""
        self._has_later_pages |= ranker.slate.page > 1
        for side, shown in enumerate(slates):
            self._has_uneven_lengths |= len(shown.ids) != len(ranker.ids)
            if len(shown.slate.items) > len(ranker.slate.items) >= shown.size:
                self._longer.add(side)
            if (served := truth.shown) is not None:
                self._positions[side] += len(shown.ids)
                self._never_shown[side] += len(set(shown.ids) - served)

    def notes(self, users: int) -> Iterator[str]:
        names, inventory = [name for name, _ in self._rule_sets], self._traffic.inventory
        if counted := +self._positions:
            shares = (f"{self._never_shown[s] / count:.0%} for {names[s]}" for s, count in counted.items())
            yield (
                "The truth is clicks on the slates that were served, which favours the live rules: users "
                "click more at the top, and could not click what they were not shown. The share of items "
                f"that were never shown, and so count as irrelevant, is {' and '.join(shares)}. "
                "Only a live experiment can show that they are better."
            )
        if self._has_uneven_lengths:
            yield (
                "Slates differ in length. So that a short one does not look more varied, distances, repeats "
                "and the like count on every side only as many items as the shortest slate has."
            )
        for side in sorted(self._longer):
            later = " Its later pages start further down: see --first-pages." * self._has_later_pages
            yield f"{names[side]} serves more items than the cutoff, which go unmeasured: see --k.{later}"
        if users < FEWEST_USERS:
            yield f"There are no intervals, since those need {FEWEST_USERS} users."
        unknown = 1 - inventory.known_candidates / max(1, inventory.candidates)
        if self._traffic.item_count and unknown > _MANY_UNKNOWN:
            yield f"{unknown:.0%} of the candidates are not in --items, so rules see no fields on them."
        if inventory.event_owners and not inventory.has_events:
            yield "No event in --events is by the user of any request, so nobody has a history."
        yield from idle_parts(self._rule_sets[-1][1], inventory)
