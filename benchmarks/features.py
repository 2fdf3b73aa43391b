"""The service's CPU for each request, by feature, at a tenth, once and ten times the usual candidates.

Each request is decoded, served, recorded in the in-memory store and encoded, in batches of 20.
"""

import json
import sys
import tempfile
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from itertools import count
from pathlib import Path

import msgpack
import numpy as np

from benchmarks.report import print_heading, print_table
from feedrank.messages import decode_event, decode_item, decode_request, encode_answer
from feedrank.rules import rules_from_mapping
from feedrank.selection.methods import METHODS
from feedrank.service import Service
from feedrank.state.memory import MemoryStore

CANDIDATES = (50, 500, 5000)
ITEMS, DIMENSIONS, USERS, NOW = 20_000, 128, 20, 1_700_000_000
NOVELTY = {"novelty": {term: {"penalty": 0.3} for term in ("served", "seen", "similar", "creator")}}
REQUEST_IDS = count()
LISTS = tempfile.TemporaryDirectory()


@dataclass
class Feature:
    rules: dict = field(default_factory=dict)
    inline: Callable[[dict], dict] = lambda item: {}
    request: dict = field(default_factory=dict)
    format: str = "msgpack"
    id_of: Callable[[int], object] = "i{}".format
    clicks: int = 250


def rules(*entries: dict) -> dict:
    return {"rules": [{"name": f"r{number}", **entry} for number, entry in enumerate(entries)]}


def quota(**keys: object) -> dict:
    return {"type": "quota", **keys}


def mixed_rules(number: int) -> dict:
    kinds = (
        lambda n: {"type": "exclude", "where": {"topics": f"t{n}", "region": "r1"}},
        lambda n: {"type": "boost", "where": {"topics": f"t{n}"}, "factor": 1.2},
        lambda n: quota(where={"topics": f"t{n}"}, max=2),
        lambda n: {
            "type": "exclude",
            "where": {"any": [{"topics": f"t{n}"}, {"title": {"contains": f"w{n}"}}]},
        },
        lambda n: {"type": "exclude", "where": f"views >= 100 and reports / views > 0.{n + 10}"},
        lambda n: {"type": "boost", "where": {"topics": f"t{n}"}, "factor": "1 + clip(views / 1000, 0, 0.5)"},
        lambda n: {"type": "bury", "where": {"topics": f"t{n}", "region": "r2"}},
        lambda n: quota(where={"topics": f"t{n}"}, max="30%"),
        lambda n: {"type": "separate", "keep": {"topics": f"t{n}"}, "away_from": {"topics": f"t{n + 1}"}},
    )
    last = {"type": "dedupe", "soft": True}, quota(per="creator", max=2)
    return rules(*(kinds[n % len(kinds)](n) for n in range(number - 2)), *last)


def excluding_listed(test: dict, values: list) -> dict:
    path = Path(LISTS.name) / f"{len(values)}-{values[0]}.txt"
    path.write_text("\n".join(map(str, values)))
    return {"lists": {"blocked": {"file": str(path)}}} | rules({"type": "exclude", "where": test})


FEATURES = {
    **{method: Feature({"diversity": {"method": method}}) for method in METHODS},
    "mmr, window 4": Feature({"diversity": {"window": 4}}),
    "mmr, TF-IDF topics": Feature({"diversity": {"similarity": "topics"}}),
    "scores by rank, per region": Feature({"scores": {"method": "rank", "per": "region"}}),
    "all novelty terms, 250 clicks": Feature(NOVELTY),
    "the same, 10,000 clicks": Feature(NOVELTY, clicks=10_000),
    "freshness and two exploration slots": Feature(
        {"freshness": {"boost": 0.2}, "exploration": {"positions": [4, 9], "max_age": "2d"}}
    ),
    "cap": Feature(rules(quota(per="creator", max=2))),
    "cap on a list field, in a window": Feature(rules(quota(per="topics", max=1, window=3))),
    "cap over a day": Feature(rules(quota(per="creator", max=3, over="1d"))),
    "three minimums and a cap": Feature(
        rules(*(quota(where={"region": f"r{n}"}, min=2) for n in range(3)), quota(per="creator", max=1))
    ),
    "a minimum that cannot be met": Feature(rules(quota(per="topics", min=1))),
    "pins": Feature(
        rules(
            {"type": "pin", "item": "i0", "position": 1},
            {"type": "pin", "where": {"region": "r1"}, "position": [3, 7], "only": True},
        )
    ),
    "5 rules": Feature(mixed_rules(5)),
    "50 rules": Feature(mixed_rules(50)),
    **{
        f"a list of {length:,} ids": Feature(
            excluding_listed({"id": {"in_list": "blocked"}}, list(range(length)))
        )
        for length in (10, 10**6)
    },
    **{
        f"a list of {length:,} words": Feature(
            excluding_listed(
                {"title": {"contains": {"in_list": "blocked"}}}, [f"x{n}" for n in range(length)]
            )
        )
        for length in (10, 10**4)
    },
    "a formula for scores": Feature({"scores": {"formula": "score + 5 * log(1 + views) - reports"}}),
    "an ad in every fifth place": Feature(
        rules({"type": "pin", "where": {"region": "r1"}, "every": 5, "only": True})
    ),
    "dedupe": Feature(rules({"type": "dedupe"})),
    "dedupe against the seen": Feature(rules({"type": "dedupe", "against": "seen"})),
    "a cap on impressions": Feature(rules(quota(per="creator", max=3, over="1d", count="impressions"))),
    "integer ids": Feature(id_of=lambda number: 10**9 + number),
    "JSON": Feature(format="json"),
    "inline creators": Feature(rules(quota(per="creator", max=2)), lambda item: {"creator": item["creator"]}),
    "mmr, inline embeddings as bytes": Feature(
        {"diversity": "mmr"}, lambda item: {"embedding": item["embedding"]}
    ),
    "mmr, inline embeddings as lists": Feature(
        {"diversity": "mmr"}, lambda item: {"embedding": np.frombuffer(item["embedding"], "<f4").tolist()}
    ),
    "mmr, explained": Feature({"diversity": "mmr"}, request={"explain": True}),
    "mmr, size 100": Feature({"diversity": "mmr"}, request={"size": 100}),
}


def make_items() -> list[dict]:
    random = np.random.default_rng(0)
    centres = random.standard_normal((100, DIMENSIONS))
    return [
        {
            "creator": f"c{int(2000 * random.random() ** 2)}",
            "topics": [f"t{topic}" for topic in topics],
            "region": f"r{random.integers(8)}",
            "title": " ".join(f"w{word}" for word in random.integers(5000, size=8)),
            "views": int(random.integers(1000)),
            "reports": int(random.integers(12)),
            "published_at": NOW - random.uniform(0, 20 * 86400),
            "embedding": (centres[topics[0]] + random.standard_normal(DIMENSIONS)).astype("<f4").tobytes(),
        }
        for topics in random.integers(100, size=(ITEMS, 2))
    ]


def make_service(feature: Feature, items: list[dict]) -> Service:
    service = Service(MemoryStore(), rules_from_mapping({"version": 1} | feature.rules))
    updates = (msgpack.packb(item | {"id": feature.id_of(number)}) for number, item in enumerate(items))
    service.apply_items([decode_item(update, "msgpack", NOW) for update in updates])
    for user in range(USERS):
        clicks = (
            {"type": "click", "user_id": user, "item_id": feature.id_of(user + 7 * n), "time": NOW - n}
            for n in range(feature.clicks)
        )
        service.apply_events(
            [decode_event(msgpack.packb(click), "msgpack", NOW) for click in clicks], counts_items=False
        )
    return service


def make_batch(feature: Feature, items: list[dict], candidates: int) -> list[bytes]:
    random, batch = np.random.default_rng(candidates), []
    for user in range(USERS):
        scored = zip(
            random.choice(ITEMS, candidates, replace=False).tolist(),
            random.random(candidates) ** 4,
            strict=True,
        )
        listed = [{"id": feature.id_of(n), "score": float(s), **feature.inline(items[n])} for n, s in scored]
        request = {"request_id": next(REQUEST_IDS), "user_id": user, "candidates": listed, **feature.request}
        batch.append(
            json.dumps(request).encode()
            if feature.format == "json"
            else msgpack.packb(request, use_single_float=True)
        )
    return batch


def microseconds(service: Service, feature: Feature, batch: list[bytes]) -> float:
    times = []
    for _ in range(6):  # the median leaves out the first, which fills the cache
        started = time.process_time()
        requests = [decode_request(message, feature.format, NOW) for message in batch]
        for request in requests:
            request.request_id = next(REQUEST_IDS)
        for answer in service.rerank(requests):
            encode_answer(answer.packed, feature.format)
        times.append((time.process_time() - started) / len(batch) * 1e6)
    return float(np.median(times))


def main(wanted: list[str]) -> None:
    print_heading(f"CPU µs for each request, by feature: {ITEMS:,} made-up items of {DIMENSIONS} dimensions")
    items, rows = make_items(), []
    for name, feature in FEATURES.items():
        if not wanted or any(word in name for word in wanted):
            service = make_service(feature, items)
            times = [microseconds(service, feature, make_batch(feature, items, each)) for each in CANDIDATES]
            rows.append([name, *(f"{each:,.0f}" for each in times)])
    print_table(["feature", *(f"{each:,} candidates" for each in CANDIDATES)], rows)


if __name__ == "__main__":
    main(sys.argv[1:])
