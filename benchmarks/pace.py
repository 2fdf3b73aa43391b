"""How near `pace` comes to its minimums, and at what cost beside the best that hindsight allows.

Requests are made up: 100 of 2,000 creators' items each, scored by the creator's quality and by chance.
A fifth of the creators are owed. The cost is the sum of the scores given up, as shares of a request's best.
"""

import sys
import tempfile
import time
from collections.abc import Callable
from itertools import batched
from pathlib import Path
from typing import NamedTuple

import numpy as np
import redis
from scipy.optimize import linprog
from scipy.sparse import coo_array

from benchmarks.report import print_heading, print_table
from feedrank.messages import decode_item, decode_request, pack
from feedrank.rules import parse_rules, rules_from_mapping
from feedrank.rules.loader import default_text
from feedrank.service import Service
from feedrank.state.memory import MemoryStore
from feedrank.state.pacing.progress import Progress
from feedrank.state.redis import RedisStore
from tests.services import RedisServer

CREATORS, OWED_CREATORS, CANDIDATES, SIZE, REQUESTS = 2000, 400, 100, 10, 20_000
DAY, MIDNIGHT = 86400, 1_700_006_400

type Profile = Callable[[np.ndarray], np.ndarray]  # from the share of a day to its rate of requests


def even(times: np.ndarray) -> np.ndarray:
    return np.ones(len(times))


def morning_peak(times: np.ndarray) -> np.ndarray:
    """Half of the requests come between six and ten."""
    return 1 + 7.2 * np.exp(-(((times - 1 / 3) / 0.065) ** 2))


class Day(NamedTuple):
    times: np.ndarray
    creators: np.ndarray  # [request, candidate]; each has one item, of the same id
    scores: np.ndarray


class Case(NamedTuple):
    profile: Profile = even
    requests: int = REQUESTS
    requests_before: int = 0  # on the day before
    owed: int = 150
    published_at: float = 0.0


CASES = {
    "an even day, the rule's first": Case(),
    "the same, 100 owed": Case(owed=100),
    "a morning peak, the rule's first day": Case(morning_peak),
    "a morning peak, its second day": Case(morning_peak, requests_before=REQUESTS),
    "half of the day before's traffic": Case(requests_before=2 * REQUESTS),
    "twice the day before's": Case(requests_before=REQUESTS // 2),
    "published at noon": Case(owed=100, published_at=0.5),
    "5,000 owed, which cannot be met": Case(owed=5000),
}


def make_day(number: int, requests: int, profile: Profile) -> Day:
    quality, random = np.random.default_rng(7).normal(0, 0.6, CREATORS), np.random.default_rng([7, number])
    grid = np.linspace(0, 1, 1000)
    so_far = np.cumsum(profile(grid))
    times = np.interp(np.sort(random.uniform(so_far[0], so_far[-1], requests)), so_far, grid)
    creators = np.array([random.choice(CREATORS, CANDIDATES, replace=False) for _ in times])
    scores = 1 / (1 + np.exp(1 - quality[creators] - random.normal(0, 1, creators.shape)))
    return Day(MIDNIGHT + DAY * (number + times), creators, scores / scores.max(axis=1, keepdims=True))


def serve(service: Service, day: Day) -> tuple[np.ndarray, float, Progress]:
    """(each owed creator's showings, the sum of the scores shown, how the goal stood at 18:00)"""
    shown, kept = np.zeros(CREATORS), 0.0
    for now, creators, scores in zip(day.times, day.creators.tolist(), day.scores.tolist(), strict=True):
        candidates = [{"id": c, "score": s} for c, s in zip(creators, scores, strict=True)]
        (answer,) = service.rerank(
            [decode_request(pack({"request_id": 1, "candidates": candidates}), "msgpack", now)]
        )
        for item in answer.result.slate.items:
            shown[item.id], kept = shown[item.id] + 1, kept + item.score
        if now % DAY < 0.75 * DAY and shown.sum() % 1000 == 0:
            (evening,) = service.pacer.progress()
    return shown[:OWED_CREATORS], kept, evening


def best_in_hindsight(day: Day, owed: int) -> float | None:
    """The most score that slates can keep, by linear programming. None if the minimums cannot be met."""
    is_owed = day.creators < OWED_CREATORS
    if np.bincount(day.creators[is_owed]).min() < owed:
        return None
    cutoffs = np.sort(day.scores, axis=1)[:, -SIZE, None]
    rows, columns = np.nonzero(is_owed | (day.scores >= cutoffs))  # no other item is ever worth showing
    choices, counted = np.arange(len(rows)), is_owed[rows, columns]
    result = linprog(
        -day.scores[rows, columns],
        coo_array(
            (-np.ones(counted.sum()), (day.creators[rows, columns][counted], choices[counted])),
            (OWED_CREATORS, len(rows)),
        ),
        np.full(OWED_CREATORS, -owed),
        coo_array((np.ones(len(rows)), (rows, choices))),
        np.full(len(cutoffs), SIZE),
        bounds=(0, 1),
        method="highs-ipm",
    )
    return -result.fun


def measure(case: Case) -> list[str]:
    goal = {
        "name": "owed",
        "type": "pace",
        "where": {"small": True},
        "per": "id",
        "min": case.owed,
        "over": "1d",
    }
    service = Service(MemoryStore(), rules_from_mapping({"size": SIZE, "rules": [goal]}))
    items = (pack({"id": each, "small": each < OWED_CREATORS}) for each in range(CREATORS))
    service.apply_items([decode_item(each, "msgpack", MIDNIGHT) for each in items])
    if case.requests_before:
        serve(service, make_day(0, case.requests_before, case.profile))
    day = make_day(1, case.requests, case.profile)
    day = Day(*(each[day.times >= MIDNIGHT + DAY * (1 + case.published_at)] for each in day))
    shown, kept, evening = serve(service, day)
    whole, best = np.sort(day.scores, axis=1)[:, -SIZE:].sum(), best_in_hindsight(day, case.owed)
    return [
        f"{np.minimum(shown, case.owed).mean() / case.owed:.1%}",
        f"{min(1, shown.min() / case.owed):.1%}",
        f"{kept / whole:.1%}",
        f"{(whole - kept) / (whole - best):.2f}" if best else "",
        "behind" if evening.is_falling_behind else "on course",
    ]


def cpu_with_many_groups() -> None:
    """The default rules on real Redis, in batches of 20, with a sync twice a second as in a worker."""
    random, groups = np.random.default_rng(0), 100_000
    vectors = random.standard_normal((groups, 128), np.float32)
    items = [
        pack({"id": n, "creator": n % 9000, "campaign": n, "embedding": vectors[n].tobytes()})
        for n in range(groups)
    ]
    goals = {"no pace": "", "a min": "min: 200", "a max": "max: 100000"}
    with tempfile.TemporaryDirectory() as folder, RedisServer(Path(folder)) as server:
        services, spent, client = {}, {name: [] for name in goals}, redis.Redis.from_url(server.url)
        for name, bound in goals.items():
            goal = f"  - {{name: goal, type: pace, per: campaign, {bound}, over: 1d}}" * bool(bound)
            services[name] = Service(RedisStore(server.url), parse_rules(default_text() + goal))
        for some in batched(items, 2000, strict=True):
            services["no pace"].apply_items([decode_item(each, "msgpack", time.time()) for each in some])
        for turn in range(14):
            scored = [
                zip(random.choice(groups, 500).tolist(), (random.random(500) ** 4).tolist(), strict=True)
                for _ in range(1000)
            ]
            lists = [[{"id": item, "score": score} for item, score in each] for each in scored]
            for name, service in services.items():
                messages = [
                    pack({"request_id": n, "user_id": f"{name}{turn}-{n}", "candidates": c})
                    for n, c in enumerate(lists)
                ]
                before = time.process_time(), _redis_seconds(client)
                for batch in batched(messages, 20, strict=True):
                    service.rerank(
                        [decode_request(each, "msgpack", MIDNIGHT + DAY / 2 + turn / 2) for each in batch]
                    )
                if goals[name]:
                    service.tend_goals(0)
                spent[name].append((time.process_time() - before[0], _redis_seconds(client) - before[1]))
    medians = {name: np.median(each[5:], axis=0) * 1000 for name, each in spent.items()}
    rows = [
        [name, *(f"{part:.0f}" for part in each), f"{each.sum() / medians['no pace'].sum():.2f}"]
        for name, each in medians.items()
    ]
    print_table([f"{groups:,} groups", "service µs", "Redis µs", "times the CPU"], rows)


def _redis_seconds(client: redis.Redis) -> float:
    return sum(client.info("cpu")[name] for name in ("used_cpu_sys", "used_cpu_user"))


def main(wanted: list[str]) -> None:
    print_heading(f"pace: {REQUESTS:,} requests a day, {OWED_CREATORS} creators owed 150 showings each")
    rows = [
        [name, *measure(case)] for name, case in CASES.items() if not wanted or any(w in name for w in wanted)
    ]
    print_table(["day", "delivered", "worst creator", "score kept", "cost over the LP's", "at 18:00"], rows)
    if not wanted or "cpu" in wanted:
        cpu_with_many_groups()


if __name__ == "__main__":
    main(sys.argv[1:])
