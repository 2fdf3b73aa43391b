"""`feedrank rerank`."""

import sys

from feedrank.cli.inputs import Events, Items, Requests, RulesFile, reading, with_progress
lazy from feedrank.cli.offline import answers_to
lazy from feedrank.messages import BadInput, encode_answer, error_answer
lazy from feedrank.rules import load_rules


def rerank(requests: Requests, rules: RulesFile = None, items: Items = None, events: Events = None) -> None:
    """Rerank a file of requests, with no server. Prints one slate a line, in the file's order."""
    with reading(requests, items, events) as refusals:
        answers = answers_to(requests, load_rules(rules), items, events, refusals)
        early: dict[int, bytes] = {}
        printed = 0
        for turn, answer in answers if sys.stdout.isatty() else with_progress(answers, "requests"):
            if isinstance(answer, BadInput):
                early[turn.order] = error_answer(answer.request_id, str(answer))
            else:
                early[turn.order] = answer.packed
            while printed in early:
                sys.stdout.buffer.write(encode_answer(early.pop(printed), "json") + b"\n")
                printed += 1
            sys.stdout.buffer.flush()
