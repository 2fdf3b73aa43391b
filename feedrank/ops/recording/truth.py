"""Truth for the lab, from the clicks that followed each recorded slate."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from feedrank.formats.json_lines import Message
from feedrank.messages.event_types import EVENT_TYPES
from feedrank.messages.owner import owner_of

CLICK_SECONDS = 1800


class Showing(NamedTuple):
    owner: str | None
    time: float
    slate: Message | None


def truth_from_clicks(showings: Iterable[Showing], events: Iterable[Message]) -> Iterator[Message]:
    """A click counts for the latest slate that showed its user that item, at most CLICK_SECONDS before.

    Each line also says what was shown, so that the lab can tell how far such truth favours the live rules.
    """
    lines: dict[tuple[str, str], list[tuple[float, Message]]] = defaultdict(list)  # by owner and item
    everything = []
    for owner, time, slate in sorted(showings, key=lambda each: each.time):
        if owner and slate and slate.get("items"):
            shown = [str(item["id"]) for item in slate["items"]]
            everything.append({"request_id": slate["request_id"], "relevant": [], "shown": shown})
            for item in shown:
                lines[owner, item].append((time, everything[-1]))
    for event in events:
        if EVENT_TYPES[event["type"]].counts_as == "click":
            item, session = str(event["item_id"]), event.get("session_id")
            # The visitor may have signed in between the slate and the click.
            owners = owner_of(event.get("user_id"), session), owner_of(None, session)
            earlier = (pair for owner in owners for pair in reversed(lines.get((owner or "", item), ())))
            line = next((line for time, line in earlier if 0 <= event["time"] - time <= CLICK_SECONDS), None)
            if line and item not in line["relevant"]:
                line["relevant"].append(item)
    return (line for line in everything if line["relevant"])
