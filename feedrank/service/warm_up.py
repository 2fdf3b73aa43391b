"""Compiles the kernels by serving made-up requests that reach every one of them."""

from collections.abc import Iterable
from functools import cache

import numpy as np

from feedrank.engine.rulebook import Rulebook
from feedrank.messages import BadInput, decode_event, decode_item, decode_request, pack
from feedrank.messages.candidate_forms import Renaming, as_rows
from feedrank.rules import rules_from_mapping
from feedrank.service.batch import RequestBatch, Setup
from feedrank.service.options import Options
from feedrank.state.catalogue.cache import ItemCache
from feedrank.state.catalogue.items import update_items
from feedrank.state.keys import Keys, with_keys
from feedrank.state.memory import MemoryStore
from feedrank.state.pacing.loss_prices import LossPrices
from feedrank.state.pacing.pacer import Pacer
from feedrank.state.store import STAMP_BYTES
from feedrank.state.users.archive import Archive, recall
from feedrank.state.users.events import EventBatch
from feedrank.state.users.ledger import read_entries
from feedrank.state.users.users import Users

_NOW = 1e9
_ITEMS = [{"id": "a", "creator": "c", "topics": ["é"], "embedding": [1, 0]}, {"id": "b"}, {"id": "c"}]
_EVENTS = [
    {"type": "click", "user_id": "u", "item_id": "a"},
    {"type": "mute", "user_id": "u", "creator": "m"},
    {"type": "mute", "user_id": "u", "topic": "t"},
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
        "scores": {"method": "rank", "formula": "score + default(context.lift, 0)"},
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
            },
            {"name": "copies", "type": "dedupe", "against": "seen"},
            {"name": "frequency", "type": "quota", "max": 9, "over": "1d", "count": "impressions"},
            {"name": "goal", "type": "pace", "min": 9, "max": 99, "over": "1d", "count": "impressions"},
        ],
    }
    store, options, rulebook = MemoryStore(), Options(), Rulebook(rules_from_mapping(rules))
    keys = Keys(options.namespace)
    users, cache = (
        Users(store, keys, options.retention),
        ItemCache(store, keys, rulebook.fields, True, most_bytes=1),
    )
    update_items(store, keys, [decode_item(pack(item), "msgpack", _NOW) for item in _ITEMS], _NOW, None)
    events = [decode_event(pack(event), "msgpack", _NOW) for event in _EVENTS]
    EventBatch(users, with_keys(events), rulebook, _NOW).apply()
    setup = Setup(users, rulebook, cache, options, Pacer(store, keys), LossPrices())
    for number in (0, 1, 1):  # the second finds the cache full, and the third is a repeat
        message = {"request_id": number, "user_id": "u", "surface": "home", "candidates": _CANDIDATES}
        request = decode_request(pack(message), "msgpack", _NOW)
        for answer in RequestBatch(setup, [request], _NOW).answers():
            if isinstance(answer, BadInput):
                raise RuntimeError(f"the {method} kernels do not work here: {answer}")
    setup.pacer.tend(rulebook.paces, 3600)
    Renaming.of({"id": "item"}).applied_to(as_rows(pack({"item": ["a"]})))
    searched, _ = Archive.of(read_entries(b""), 1).packed(1)
    recall(np.frombuffer(bytes(STAMP_BYTES) + searched, np.uint32), request.candidates.keys)
