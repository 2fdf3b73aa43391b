"""An explained slate, for a person at 80 columns or for a program."""

from datetime import tzinfo

import msgspec
from rich.console import Console
from rich.padding import Padding
from rich.table import Table
from rich.text import Text

from feedrank.cli.views.terminal import printable
from feedrank.cli.views.wording import moment
from feedrank.engine.scoring.relevance import TERMS
from feedrank.ops.explain.explanation import Entry, Explanation
from feedrank.ops.wording import counted

_NUMBERS = ("rank", "score", "relevance", "diversity", "gain")
_NUMBERS_WIDTH = 44
_NAMED_FOR_EACH_CAUSE = 5
_LEGEND = (
    "rank and score are the ranker's. relevance is the score scaled to 0..1, times each boost and penalty, "
    "plus any lift toward a goal. "
    "diversity is what the method adds or takes for the items above. Each position goes to the highest gain "
    "that the rules allow."
)


def to_json(explanation: Explanation, item_id: str | None) -> bytes:
    """The slate that `explain: true` returns, and under `item` the account of that item."""
    slate = msgspec.to_builtins(explanation.slate)
    return msgspec.json.encode(
        slate if item_id is None else slate | {"item": explanation.account_of(item_id)}
    )


class ExplainView:
    def __init__(self, explanation: Explanation, zone: tzinfo | None) -> None:
        self._explanation, self._zone, self._console = explanation, zone, Console(highlight=False)

    def show(self, item_id: str | None) -> None:
        self._show_heading()
        if item_id is not None:
            self._show_item(self._explanation.account_of(item_id))
            return
        self._show_slate()
        for unmet in self._explanation.slate.unmet:
            self._say(f"Not met: {unmet.rule} ({unmet.reason})", "yellow")
        self._show_absent()
        self._console.line()
        self._say(_LEGEND, "dim")

    def _show_heading(self) -> None:
        request, slate = self._explanation.request, self._explanation.slate
        named = {"user": request.user_id, "surface": request.surface, "page": request.page}
        given = [f"{name} {value}" for name, value in named.items() if value is not None]
        self._say(
            ", ".join([f"Request {request.request_id}", *given, moment(request.now, self._zone)]), "bold"
        )
        parts = [f"Rules {slate.rules_version}", f"diversity {(slate.explain or {})['method']}"]
        if "strength" in (slate.explain or {}):
            parts.append(f"strength {(slate.explain or {})['strength']:.2f} for this request")
        parts += [f"experiment {name}" for name in slate.experiments]
        self._say(", ".join([*parts, counted(len(request.candidates.keys), "candidate")]))
        self._console.line()

    def _show_slate(self) -> None:
        table = _table()
        for item in self._explanation.slate.items:
            details = item.explain or {}
            placed = f"placed by {details['rule']}" if details.get("rule") else ""
            placed += f" (chance {item.propensity:.2g})" if item.propensity else ""
            self._add_row(table, str(item.position), item.id, item.source_rank, details, placed)
        self._console.print(table if table.row_count else "The slate is empty.")

    def _show_absent(self) -> None:
        by_cause: dict[str, list[str]] = {}
        for entry in self._explanation.absent:
            cause = self._explanation.full_cause_of(entry)
            by_cause.setdefault(cause, []).append(str(entry["id"] or f"rank {entry['source_rank']}"))
        if by_cause:
            self._console.line()
            self._say("Left out (ask about one with --item ID)", "bold")
        for cause, ids in by_cause.items():
            named, others = ", ".join(ids[:_NAMED_FOR_EACH_CAUSE]), len(ids) - _NAMED_FOR_EACH_CAUSE
            named += f" and {others:,} more" if others > 0 else ""
            self._say(f"{named}{': each' if len(ids) > 1 else ''} {cause}", indent=2)

    def _show_item(self, account: Entry) -> None:
        details = account["explain"]
        self._say(f"{account['id']} {account['summary']}.", "bold")
        for pin in account.get("pins", ()):
            self._say(f"{pin}.")
        if "if_sent" in account:
            self._say(f"It is {'' if account['in_catalogue'] else 'not '}in the catalogue.")
            self._say(f"If the ranker sends it with its best score, it {account['if_sent']}.")
        if "gain" in details:
            self._show_contest(account["id"], account["position"] or details["position"], details)

    def _show_contest(self, item_id: str, position: int, details: Entry) -> None:
        """The item beside the one that holds the position."""
        table, holder = _table(), self._explanation.slate.items[position - 1]
        self._add_row(table, str(position), holder.id, holder.source_rank, holder.explain or {})
        if str(holder.id) != item_id:
            self._add_row(table, "-", item_id, details["source_rank"], details)
        self._console.line()
        self._console.print(table)

    def _add_row(
        self, table: Table, place: str, item_id: object, rank: int | None, details: Entry, placed: str = ""
    ) -> None:
        sent = self._explanation.candidates[rank - 1] if rank else {}
        title = sent.get("title") or self._explanation.catalogued(item_id).get("title")
        cell = Text.assemble((printable(str(item_id)), "bold"))
        if title and (room := self._console.width - _NUMBERS_WIDTH - cell.cell_len) > 0:
            caption = Text(f" {printable(str(title))}")
            caption.truncate(room, overflow="ellipsis")
            cell.append(caption)
        for note, style in ((_factors(details), "cyan"), (placed, "green")):
            cell.append(f"\n{printable(note)}" if note else "", style)
        score = f"{self._explanation.request.candidates.scores[rank - 1]:.4g}" if rank else "-"
        relevance, diversity, gain = (details[key] for key in _NUMBERS[2:])
        numbers = f"{relevance:.3f}", f"{round(diversity, 3) + 0.0:+.3f}", f"{gain:.3f}"
        table.add_row(place, cell, str(rank or "-"), score, *numbers)

    def _say(self, text: str, style: str = "", indent: int = 0) -> None:
        self._console.print(Padding(Text(printable(text), style), (0, 0, 0, indent), expand=False))


def _table() -> Table:
    table = Table(box=None, pad_edge=False, header_style="bold", padding=(0, 1, 0, 0))
    table.add_column("#", justify="right", no_wrap=True)
    table.add_column("item", overflow="fold", min_width=10)
    for heading in _NUMBERS:
        table.add_column(heading, justify="right", max_width=10, overflow="fold")
    return table


def _factors(details: Entry) -> str:
    """How the scaled score became the relevance, if anything changed it."""
    factors = [(term, details[term]) for term in TERMS[1:] if term in details]
    factors += details.get("boosts", {}).items()
    product = "".join(f" x {factor:.3g} {name}" for name, factor in factors)
    product += "".join(f" + {lift:.3g} {name}" for name, lift in details.get("lifts", {}).items())
    return product and f"{details['scaled']:.3f}{product}"
