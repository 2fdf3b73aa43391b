"""A small feed on any store, and the `feedrank` command."""

import json
import time

import msgpack
from typer.testing import CliRunner

from feedrank.cli import app
from feedrank.messages import decode_event, decode_item, decode_request
from feedrank.rules import load_rules
from feedrank.service import Options, Service
from feedrank.state.store import StoreUnavailable
from tests.worker.client import wait_until

ITEMS = [{"id": f"i{n}", "creator": f"c{n}", "embedding": [1, n % 7, n % 3]} for n in range(60)]


def request(user, request_id, **fields):
    candidates = [{"id": item["id"], "score": 100 - rank} for rank, item in enumerate(ITEMS)]
    names = {"request_id": request_id, "user_id": user, "session_id": "s"}
    return {**names, "size": 3, "candidates": candidates, **fields}


def ids_in(slate):
    return [item["id"] for item in slate["items"]]


class Feed:
    def __init__(self, store, namespace="feedrank", rules=None, clock=time.time):
        self.store, self.clock = store, clock
        self.service = Service(store, rules or load_rules(None), Options(namespace=namespace), clock)

    def items(self, *items):
        assert not any(
            self.service.apply_items([decode_item(msgpack.packb(i), "msgpack", self.clock()) for i in items])
        )

    def events(self, *events):
        decoded = [decode_event(msgpack.packb(event), "msgpack", self.clock()) for event in events]
        assert not any(self.service.apply_events(decoded))

    def slates(self, *requests):
        decoded = [decode_request(msgpack.packb(each), "msgpack", self.clock()) for each in requests]
        return [msgpack.unpackb(answer.packed) for answer in self.service.rerank(decoded)]

    def page(self, number, users=40):
        """The item ids that each user gets."""
        return [ids_in(s) for s in self.slates(*(request(f"u{n}", number) for n in range(users)))]

    def story(self):
        """Uses every command that the store has, and returns what was served."""
        self.items(*ITEMS)
        self.events(*({"type": "mute", "user_id": f"u{n}", "creator": f"c{n % 5}"} for n in range(40)))
        first = self.page(1)
        self.events(*({"type": "click", "user_id": f"u{n}", "item_id": f"i{n}"} for n in range(40)))
        self.items({"id": "i6", "deleted": True})
        pages = [first, self.page(2), self.page(1)]
        self.events({"type": "forget", "user_id": "u0"})
        return [*pages, self.page(3)]


def despite_outage(call):
    """As the worker does: hold, and try again."""
    results = []

    def attempt():
        try:
            results.append(call())
        except StoreUnavailable:
            return False
        return True

    wait_until(attempt, 60)
    return results[0]


def as_variables(settings):
    return {f"FEEDRANK_{name.upper()}": str(value) for name, value in settings.items()}


def feedrank(*arguments, **settings):
    """Runs the command in this process."""
    return CliRunner().invoke(
        app, list(map(str, arguments)), env=as_variables(settings), catch_exceptions=False
    )


def one_line(result, status=1):
    assert (result.exit_code, result.stderr.count("\n")) == (status, 1), result.output
    return result.stderr


def json_lines(path, messages):
    path.write_text("".join(json.dumps(message) + "\n" for message in messages))
    return path
