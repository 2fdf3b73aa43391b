"""Replays a new recording, to say how far it can be trusted."""

from pathlib import Path
from typing import NamedTuple

from feedrank.formats.files import OnRefusal
from feedrank.formats.json_lines import Message, unpacked
from feedrank.formats.mapping import NO_MAPPING, mapping_of_files
from feedrank.messages import BadInput
from feedrank.ops.progress import Progress
from feedrank.ops.recording.recording import EVENTS, ITEMS, REQUESTS
from feedrank.ops.replay import Replay
from feedrank.rules import Rules


class Fidelity(NamedTuple):
    """Counts of the recorded requests."""

    alike: int  # replayed exactly as they were served
    compared: int
    unanswered: int
    under_other_rules: int


def fidelity_of(
    folder: Path, rules: Rules, served: list[Message | None], on_refusal: OnRefusal, progress: Progress
) -> Fidelity:
    """`served` is the workers' answer to each request in the folder."""
    slates = {at: s for at, s in enumerate(served) if s and s.get("rules_version") == rules.digest}
    alike, unanswered = 0, served.count(None)
    if slates:
        with mapping_of_files.set(NO_MAPPING):  # a recording is in our names
            replay = Replay(rules, folder / ITEMS, folder / EVENTS, on_refusal, progress)
            for turn, answer in progress(replay.answers(folder / REQUESTS), "requests replayed"):
                if turn.order in slates and not isinstance(answer, BadInput):
                    alike += _ids(unpacked(answer.packed, "msgpack")) == _ids(slates[turn.order])
    return Fidelity(alike, len(slates), unanswered, len(served) - len(slates) - unanswered)


def _ids(slate: Message) -> list[str]:
    return [str(item["id"]) for item in slate["items"]]
