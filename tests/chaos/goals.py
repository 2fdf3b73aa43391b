"""The run's goals and loss budget: their rules, their requests, and what would break their promises."""

import math
import random
import struct
import time
from collections import Counter
from datetime import UTC, datetime

OPENED, SECONDS = int(time.time()), 7200
BUDGET, OWED, LOSS = 20_000, 20_000, 0.01
CAMPAIGNS = ("shoes", "cars", "tea")
_PERIOD = "over: total, from: {}, until: {}".format(
    *(datetime.fromtimestamp(each, UTC).isoformat() for each in (OPENED, OPENED + SECONDS))
)
SURFACES = f"""
surfaces:
  paced:
    rules:
      - {{name: budget, type: pace, where: {{ad: true}}, per: campaign, max: {BUDGET}, {_PERIOD}}}
      - {{name: owed, type: pace, where: {{id: small}}, min: {OWED}, {_PERIOD}}}
  varied: {{diversity: {{method: mmr, max_loss: {LOSS}}}}}
"""


def paced_request(request_id):
    """Ads would fill every slate, and the small item would be on none."""
    ads = [
        {"id": f"{each}-{n}", "score": 2, "ad": True, "campaign": each}
        for each in CAMPAIGNS
        for n in range(2)
    ]
    others = [{"id": f"plain-{n}", "score": 1 - n / 50} for n in range(9)]
    candidates, context = (
        [*ads, *others, {"id": "small", "score": 0.5}],
        {"opened": OPENED, "sent": time.time()},
    )
    return {
        "request_id": request_id,
        "surface": "paced",
        "size": 5,
        "context": context,
        "candidates": candidates,
    }


def varied_request(request_id):
    draw = random.Random(request_id)
    candidates = [
        {"id": f"v{n}", "score": _score(n), "embedding": [draw.gauss() for _ in range(6)]} for n in range(30)
    ]
    return {"request_id": request_id, "surface": "varied", "size": 5, "candidates": candidates}


def _score(rank):
    return 0.96**rank


def _on(surface, slates):
    return [slate for slate in slates.values() if slate["surface"] == surface]


def _contexts(requests):
    return [each["context"] for each in requests if each.get("surface") == "paced"]


def figures(requests, slates):
    shown = Counter(item["id"].partition("-")[0] for slate in _on("paced", slates) for item in slate["items"])
    sent = [each["sent"] for each in _contexts(requests)]
    released = (max(sent) - _contexts(requests)[0]["opened"]) / SECONDS
    varied, discounts = _on("varied", slates), [1 / math.log2(2 + position) for position in range(5)]
    kept = sum(item["score"] * discounts[item["position"] - 1] for slate in varied for item in slate["items"])
    return {
        "ads shown": sum(shown[each] for each in CAMPAIGNS),
        "ads released": round(len(CAMPAIGNS) * BUDGET * (released + min(released, 0.1))),
        "ad positions": 5 * len(_on("paced", slates)),
        "owed shown": shown["small"],
        "owed by then": round(OWED * (max(sent) - min(sent)) / SECONDS),
        "varied slates": len(varied),
        "score retained": kept / len(varied) / math.sumprod(map(_score, range(5)), discounts),
    }


def broken_promises(requests, slates, store):
    found = figures(requests, slates)
    counters = [
        struct.unpack("<q6dq", each)
        for key in store.scan_iter("*:pace:*", _type="hash")
        for each in store.hvals(key)
    ]
    taken = [each[3] for each in counters if each[6] == BUDGET]
    elapsed = (time.time() - _contexts(requests)[0]["opened"]) / SECONDS
    checks = {
        "more ads were shown than leased": found["ads shown"] > sum(taken),
        "more was leased than released": max(taken) > 1 + BUDGET * (elapsed + min(elapsed, 0.1)),
        # A slow machine sends too few requests to spend what is released.
        "under half of the budget was spent": found["ads shown"]
        < min(found["ads released"], found["ad positions"]) / 2,
        # In its first minute the goal has only a few bursts of traffic to forecast from.
        "the minimum is off course": not 0.7 * found["owed by then"] - OWED / 400
        < found["owed shown"]
        < 2 * found["owed by then"] + 200,
        # Each worker that is killed leaves a little of its debt unpaid, which matters in a short run.
        "max_loss is off target": abs(found["score retained"] - (1 - LOSS))
        > 0.001 + 1 / found["varied slates"],
    }
    return [promise for promise, is_broken in checks.items() if is_broken]
