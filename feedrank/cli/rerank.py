"""`feedrank rerank`."""

import sys

from feedrank.cli.options.inputs import Events, Items, Requests, RulesFile, reading
from feedrank.cli.views.progress import show_progress
lazy from feedrank.messages import BadInput, encode_answer, error_answer
lazy from feedrank.ops.replay import Replay
lazy from feedrank.rules import load_rules


def rerank(requests: Requests, rules: RulesFile = None, items: Items = None, events: Events = None) -> None:
    """Rerank a file of requests, with no server. Prints one slate a line, in the file's order."""
    with reading(requests, items, events) as refusals:
        answers = Replay(load_rules(rules), items, events, refusals, show_progress).answers(requests)
        early: dict[int, bytes] = {}
        printed = 0
        for turn, answer in answers if sys.stdout.isatty() else show_progress(answers, "requests"):
            if isinstance(answer, BadInput):
                early[turn.order] = error_answer(answer.request_id, str(answer))
            else:
                early[turn.order] = answer.packed
            while printed in early:
                sys.stdout.buffer.write(encode_answer(early.pop(printed), "json") + b"\n")
                printed += 1
            sys.stdout.buffer.flush()
