"""`pace` on FairDiverse's Steam benchmark (Xu et al. 2025): python -m benchmarks.fairness FOLDER

The 43 publishers are owed the same showings. nDCG takes the scores as gains and sorts each slate first.
MMF is the share of all positions that goes to the 21 least shown publishers.
"""

import sys
import time
from collections import Counter
from pathlib import Path

import numpy as np

from benchmarks.report import print_heading, print_table
from feedrank.lab.metrics.formulas import dcg, gini
from feedrank.messages import decode_item, decode_request, pack
from feedrank.rules import rules_from_mapping
from feedrank.service import Service
from feedrank.state.memory import MemoryStore
from tests.workload import read

SIZE = 10
GOALS = [
    {},
    {"min": 260, "max_lift": 0.05},
    {"min": 290, "max_lift": 0.1},
    {"min": 330},
    {"min": 382, "max": 600, "max_lift": 5},
    {"min": 377, "max": 420},
]


def measure(items: list[dict], requests: list[dict], goal: dict) -> list[str]:
    rule = goal and {"name": "fair", "type": "pace", "per": "creator", "over": "1d", **goal}
    service = Service(MemoryStore(), rules_from_mapping({"size": SIZE, "rules": [rule] if rule else []}))
    service.warm_up()
    service.apply_items([decode_item(pack(item), "msgpack", 0) for item in items])
    publishers = {item["id"]: item["creator"] for item in items}
    messages, started = [(pack(request), request["time"]) for request in requests], time.process_time()
    answers = [service.rerank([decode_request(packed, "msgpack", at)])[0] for packed, at in messages]
    spent, slates = time.process_time() - started, [answer.result.slate.items for answer in answers]
    kept = [
        dcg(sorted((item.score for item in slate), reverse=True))
        / dcg(sorted((each["score"] for each in request["candidates"]), reverse=True)[:SIZE])
        for slate, request in zip(slates, requests, strict=True)
    ]
    shown = Counter(publishers[item.id] for slate in slates for item in slate)
    counts = sorted(shown[publisher] for publisher in set(publishers.values()))
    least_shown = sum(counts[: len(counts) // 2]) / sum(counts)
    return [
        f"{np.mean(kept):.4f}",
        f"{least_shown:.3f}",
        f"{gini(counts):.3f}",
        f"{spent / len(slates) * 1e6:.0f}",
    ]


def main(folder: Path) -> None:
    items, requests = (list(read(folder / f"{name}.jsonl.gz")) for name in ("items", "requests"))
    print_heading("pace on Steam")
    rows = [[str(goal).replace("'", ""), *measure(items, requests, goal)] for goal in GOALS]
    print_table(["goal", "nDCG", "MMF", "Gini", "µs a request"], rows)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
