"""Compiles the kernels by serving made-up requests that reach every one of them."""

from collections.abc import Iterable
from functools import cache

from feedrank.engine.rulebook import Rulebook
from feedrank.messages import BadInput, decode_event, decode_item, decode_request, pack
from feedrank.rules import rules_from_mapping
from feedrank.service.batch import RequestBatch, Setup
from feedrank.service.events import apply_events
from feedrank.service.options import Options
from feedrank.state.catalogue.cache import ItemCache
from feedrank.state.catalogue.items import update_items
from feedrank.state.keys import Keys
from feedrank.state.memory import MemoryStore

_NOW = 1e9
_ITEMS = [{"id": "a", "creator": "c", "topics": ["é"], "embedding": [1, 0]}, {"id": "b"}, {"id": "c"}]
_EVENTS = [
    {"type": "click", "user_id": "u", "item_id": "a"},
    {"type": "mute", "user_id": "u", "creator": "m"},
]
_CANDIDATES = [
    {"id": "a", "score": 2, "topics": "é"},
    {"id": "b", "score": 1, "embedding": ["1"], "n": "0.5"},
]


def compile_kernels(methods: Iterable[str]) -> None:
    for method in methods:
        _rehearse(method)


@cache
def _rehearse(method: str) -> None:
    rules = {
        "version": 1,
        "diversity": {"method": method, "similarity": "topics", "window": 2},
        "scores": "rank",
        "novelty": {"similar": {"penalty": 0.1}},
        "exploration": {"positions": [2]},
        "rules": [
            {
                "name": "cap",
                "type": "quota",
                "per": "creator",
                "max": 1,
                "where": {"n": {"lt": 1}},
                "when": {"surface": {"not": "x"}},
            }
        ],
    }
    store, options, rulebook = MemoryStore(), Options(), Rulebook(rules_from_mapping(rules))
    keys = Keys(options.namespace)
    setup = Setup(store, keys, rulebook, ItemCache(store, keys, rulebook.fields, True, most_bytes=1), options)
    update_items(store, keys, [decode_item(pack(item), "msgpack", _NOW) for item in _ITEMS], _NOW)
    apply_events(
        store, keys, [decode_event(pack(e), "msgpack", _NOW) for e in _EVENTS], options.retention, _NOW
    )
    for number in range(2):  # the second finds the cache full
        message = {"request_id": number, "user_id": "u", "surface": "home", "candidates": _CANDIDATES}
        for answer in RequestBatch(setup, [decode_request(pack(message), "msgpack", _NOW)], _NOW).answers():
            if isinstance(answer, BadInput):
                raise RuntimeError(f"the {method} kernels do not work here: {answer}")
