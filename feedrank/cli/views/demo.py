"""What the demo prints: the ranker's list beside the final slate, and why they differ."""

from collections.abc import Sequence
from itertools import zip_longest
from pathlib import Path
from typing import Any

from rich import box
from rich.console import Console, Group
from rich.padding import Padding
from rich.table import Table
from rich.text import Text

from feedrank.cli.views.terminal import printable
from feedrank.messages.slate import Slate, SlateItem

type Message = dict[str, Any]

RANKER_ROWS = 10
# Smaller effects would only crowd the page.
NOTICEABLE_FACTOR = 0.03
NOTICEABLE_GAIN = 0.005
MEANINGS = {
    "overlap": "it resembles an item above it, which lowers its gain",
    "variety": "it differs from the items above it, which raises its gain",
    "similar": "it resembles what this user clicked lately",
    "seen": "this user has already seen it",
    "served": "it was on an earlier slate",
    "creator": "its creator was shown lately",
    "freshness": "it is new",
}
ABSENCES = {"capped": "over {rule}", "displaced": "made room for {rule}", "excluded": "excluded by {rule}"}


class DemoView:
    def __init__(self, console: Console, items: Sequence[Message]) -> None:
        self._console = console
        self._titles = {item["id"]: item["title"] for item in items}
        self._terms_shown: set[str] = set()

    def introduce(self, request: Message, events: Sequence[Message]) -> None:
        clicks = sum(event["type"] == "click" for event in events)
        follows = sum(event["type"] == "follow" for event in events)
        self._say(
            f"\nUser {request['user_id']} opens a feed of travel questions, with {clicks} recent clicks "
            f"and {follows} followed askers. The ranker sends {len(request['candidates'])} scored candidates."
        )

    def show_page(self, number: int, slate: Slate) -> None:
        """The slate must have been asked for with `explain`."""
        self._say(
            f"\nPage {number}" + (": the same candidates, and no repeats" if number > 1 else ""), "bold"
        )
        table = Table(box=box.SIMPLE_HEAD, expand=True, show_edge=False, pad_edge=False)
        table.add_column("The ranker's list", ratio=1)
        table.add_column("The final slate", ratio=1)
        for row in zip_longest(self._ranker_cells(slate), map(self._slate_cell, slate.items)):
            table.add_row(*row)
        self._console.print(table)
        for unmet in slate.unmet:
            self._say(f"Not met: {unmet.rule} ({unmet.reason})", "yellow")

    def sign_off(self, rules: Path) -> None:
        self._say("")
        for term, meaning in MEANINGS.items():
            if term in self._terms_shown:
                self._say(f"{term:<10}{meaning}", "dim")
        self._say("\nQuestions by the users of travel.stackexchange.com, CC BY-SA 3.0.")
        self._say("To try other rules, edit a copy of this file and pass it with --rules:")
        self._console.print(Text(printable(str(rules))), soft_wrap=True)

    def _ranker_cells(self, slate: Slate) -> list[Group]:
        """Its best, leaving out what earlier pages showed."""
        kept: list[Message] = [
            {"id": item.id, "source_rank": item.source_rank} for item in slate.items if item.source_rank
        ]
        absent = [entry for entry in (slate.explain or {})["absent"] if entry["why"] != "repeat"]
        best = sorted(kept + absent, key=lambda entry: entry["source_rank"])[:RANKER_ROWS]
        return [self._cell(entry["source_rank"], entry["id"], self._absence(entry), "red") for entry in best]

    def _absence(self, entry: Message) -> str:
        if "why" not in entry:
            return ""
        if entry["rule"] and entry["why"] in ABSENCES:
            return "out: " + ABSENCES[entry["why"]].format(rule=entry["rule"])
        return "out: " + (self._effects(entry) or entry["why"])

    def _slate_cell(self, item: SlateItem) -> Group:
        explanation = item.explain or {}
        why = self._effects(explanation) if item.reason == "ranked" else _placed_by(item.reason, explanation)
        origin = f"was {item.source_rank}" if item.source_rank else "not a candidate"
        note = f"{origin}: {why}" if why else origin
        return self._cell(item.position, item.id, note, "cyan" if item.reason == "ranked" else "green")

    def _effects(self, explanation: Message) -> str:
        factors = {term: explanation[term] for term in MEANINGS if term in explanation}
        factors = {term: factor for term, factor in factors.items() if abs(factor - 1) >= NOTICEABLE_FACTOR}
        effects = {term: f"{factor - 1:+.0%}" for term, factor in factors.items()}
        if abs(diversity := explanation.get("diversity", 0)) >= NOTICEABLE_GAIN:
            effects = {"variety" if diversity > 0 else "overlap": f"{diversity:+.2f}", **effects}
        self._terms_shown.update(effects)
        boosts = [f"{rule} {factor - 1:+.0%}" for rule, factor in explanation.get("boosts", {}).items()]
        return ", ".join([*(f"{term} {effect}" for term, effect in effects.items()), *boosts])

    def _cell(self, number: int, item_id: object, note: str, style: str) -> Group:
        title = printable(self._titles.get(item_id, str(item_id)))
        heading = Text.assemble((f"{number:>2} ", "bold"), title, no_wrap=True, overflow="ellipsis")
        return Group(heading, Padding(Text(printable(note), style), (0, 0, 0, 3)))

    def _say(self, text: str, style: str = "") -> None:
        self._console.print(Text("\n".join(map(printable, text.split("\n"))), style))


def _placed_by(reason: str, explanation: Message) -> str:
    return "exploration" if reason == "exploration" else f"placed by {explanation['rule']}"
