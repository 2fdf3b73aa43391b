"""Why an item is where it is, finding one that is absent, and keeping the outcome as a test."""

import msgspec

from feedrank.console.editing.yaml_text import appended
from feedrank.console.errors import Refused
from feedrank.console.pages.scene import Scene, Served, served_by_both
from feedrank.console.sources.catalogue import card_of
from feedrank.console.sources.environment import Environment
from feedrank.ops.explain.explanation import Entry
from feedrank.ops.explain.reasons import reasons_for
from feedrank.ops.rule_tests.capturing import drafts_of_test
from feedrank.ops.rule_tests.files import run_test_text
from feedrank.rules import Rules, RulesError

_MOST_FOUND = 8


class Search(msgspec.Struct):
    typed: str
    request: str = ""


def why(environment: Environment, scene: Scene) -> Entry:
    if not scene.item:
        raise Refused("Name an item.")
    live, draft = served_by_both(environment, scene)
    return {
        "item": draft.card(scene.item),
        "live": _account(live, scene.item),
        "draft": _account(draft, scene.item),
    }


def _account(served: Served, item_id: str) -> Entry:
    account = served.explanation.account_of(item_id)
    rival = account["explain"].get("by")
    return {
        "summary": account["summary"],
        "reasons": list(reasons_for(served.explanation, account)),
        "rival": None if rival is None else served.card(str(rival)),
        "is_candidate": "if_sent" not in account,
    }


def search(environment: Environment, asked: Search) -> Entry:
    """The request's own candidates come first."""
    catalogue, sent = environment.catalogue, list[Entry]()
    if asked.request:
        candidates = msgspec.msgpack.decode(environment.traffic.request(asked.request).candidates.packed)
        named = [each for each in candidates if each.get("id") is not None]
        stored = catalogue.fields_of([str(each["id"]) for each in named])
        sent = [fields | each for fields, each in zip(stored, named, strict=True)]
    found = catalogue.search(asked.typed.strip(), sent, _MOST_FOUND)
    return {"items": [card_of(each["id"], each) for each in found], "is_whole": catalogue.index().is_whole}


def capture(environment: Environment, scene: Scene) -> Entry:
    """Adds a test that the draft does what it does here. It is run first, so that it starts out passing."""
    _, draft = served_by_both(environment, scene)
    explanation, rules = draft.explanation, draft.service.rules
    if scene.item and not (explanation.position_of(scene.item) or explanation.absence_of(scene.item)):
        raise Refused("The ranker did not send this item, so a test of its absence would say nothing.")
    for test in drafts_of_test(explanation, rules, draft.user(), scene.item):
        if _passes(appended("", "tests", test, as_block=True), rules):
            return {"tests": appended(scene.tests, "tests", test, as_block=True), "name": test["name"]}
    raise Refused(
        "This outcome rests on more than a test can hold, such as a random draw or a long history."
        " Try an item that a rule places or removes."
    )


def _passes(tests: str, rules: Rules) -> bool:
    try:
        return not any(complaints for _, complaints in run_test_text(tests, "the test", rules))
    except RulesError:
        return False
