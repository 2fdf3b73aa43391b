"""`feedrank rerank`."""

import sys
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Annotated

import typer

from feedrank.cli.options.inputs import Events, Items, MappingOption, Requests, RulesFile, reading
from feedrank.cli.options.intents import IntentsOption
from feedrank.cli.options.outputs import refuse_overwriting, writable
from feedrank.cli.views.progress import show_progress
from feedrank.cli.views.terminal import fail
lazy from feedrank.formats.files import ending_of
lazy from feedrank.formats.slate_files import ENDINGS, CannotWrite, write_slates
lazy from feedrank.messages import BadInput, encode_answer, error_answer
lazy from feedrank.ops.replay import Replay, ReplayedRequest
lazy from feedrank.rules import load_rules
lazy from feedrank.service import Answer

Output = Annotated[
    Path | None,
    typer.Option(
        help="A .jsonl, .parquet or TREC .run file.",
        dir_okay=False,
        callback=writable,
        show_default="standard output",
    ),
]


def rerank(
    requests: Requests,
    rules: RulesFile = None,
    items: Items = None,
    events: Events = None,
    mapping: MappingOption = None,
    output: Output = None,
    intents: IntentsOption = None,
) -> None:
    """Rerank a file of requests, with no server. Gives one slate for each, in the file's order."""
    if output and ending_of(output) not in ENDINGS:
        fail(f"--output: end the name with one of {', '.join(ENDINGS)}", status=2)
    refuse_overwriting((requests, rules, items, events, mapping), [output])
    with reading(requests, items, events) as refusals:
        answers = Replay(load_rules(rules), items, events, refusals, show_progress).answers(requests)
        slates = _InFileOrder(
            answers if sys.stdout.isatty() and not output else show_progress(answers, "requests")
        )
        try:
            if output:
                write_slates(output, slates)
            else:
                _print(slates)
        except CannotWrite as error:
            fail(str(error))
        if slates.unscored == slates.count > 1:
            fail("no candidate has a `score`: map yours, like requests: {candidate_fields: {score: p}}")


def _print(answers: Iterable[bytes]) -> None:
    for packed in answers:
        sys.stdout.buffer.write(encode_answer(packed, "json") + b"\n")
        sys.stdout.buffer.flush()


class _InFileOrder:
    def __init__(self, answers: Iterable[tuple[ReplayedRequest, Answer | BadInput]]) -> None:
        self._answers, self.count, self.unscored = answers, 0, 0

    def __iter__(self) -> Iterator[bytes]:
        early: dict[int, bytes] = {}
        for turn, answer in self._answers:
            if isinstance(answer, BadInput):
                early[turn.order] = error_answer(answer.request_id, str(answer))
            else:
                early[turn.order], slate = answer.packed, answer.result and answer.result.slate
                self.unscored += bool(slate and not slate.items and "invalid_score" in slate.dropped)
            while self.count in early:
                yield early.pop(self.count)
                self.count += 1
