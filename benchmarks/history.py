"""What history, sessions and stored slates cost: memory in Redis, and CPU for a request or an event."""

import random
import time
import uuid
from collections.abc import Callable, Iterator
from itertools import batched, count
from tempfile import TemporaryDirectory

import numpy as np
import psutil
import redis

from benchmarks.report import print_heading, print_table, workload_name
from feedrank.engine.history import ENTRY
from feedrank.messages import decode_event, decode_item, decode_request, pack
from feedrank.rules import load_rules, parse_rules
from feedrank.service import Service
from feedrank.state.redis import RedisStore
from tests import workload
from tests.services import RedisServer

PENALTIES = parse_rules("novelty: {seen: {}, served: {}}")
FULL = 10_000
# Too many for a worker to hold their archives, and few enough for it.
MANY_USERS, FEW_USERS = 320, 160
REQUESTS_BETWEEN_ARCHIVINGS = 80
ROUNDS, BATCH, DAY = 5, 64, 86400
REQUESTS_IN_A_TURN = 5 * MANY_USERS
SLATES = 20_000
NUMBERS = count()


def request(user: object, candidates: list[dict], **fields: object) -> bytes:
    number = next(NUMBERS)
    return pack(
        {"request_id": number, "user_id": user, "session_id": number, "candidates": candidates} | fields
    )


def serve(service: Service, messages: list[bytes], batch: int = BATCH) -> None:
    for some in batched(messages, batch, strict=False):
        answers = service.rerank([decode_request(each, "msgpack", time.time()) for each in some])
        assert all(answer.result for answer in answers)


def impressions(user: object, items: list[str], first_time: float, step: float = 0) -> list[bytes]:
    fields = {"type": "impression", "user_id": user}
    return [pack(fields | {"item_id": item, "time": first_time + n * step}) for n, item in enumerate(items)]


def apply(service: Service, messages: list[bytes], batch: int, counts_items: bool = True) -> None:
    for some in batched(messages, batch, strict=False):
        service.apply_events([decode_event(each, "msgpack", time.time()) for each in some], counts_items)


def fill(service: Service, user: int, ids: list[str]) -> None:
    """Users are at different points between one archiving and the next, as they would be."""
    items, month_ago = random.Random(user).sample(ids, FULL), time.time() - 30 * DAY
    apply(service, impressions(user, items, month_ago, 250), FULL, counts_items=False)
    pages = [[{"id": item, "score": 1} for item in page] for page in batched(items, 500, strict=True)]
    serve(service, [request(user, page, size=500, time=month_ago + n * DAY) for n, page in enumerate(pages)])
    later = range(user % REQUESTS_BETWEEN_ARCHIVINGS)
    serve(service, [request(user, pages[0][n * 10 % 500 :][:10]) for n in later])


def microseconds(server: psutil.Process, work: Callable[[], object], units: int) -> float:
    """Of this process and of Redis."""
    before = time.process_time() + sum(server.cpu_times()[:2])
    work()
    return (time.process_time() + sum(server.cpu_times()[:2]) - before) / units * 1e6


def cpu_rows(service: Service, server: psutil.Process, ids: list[str]) -> Iterator[list[str]]:
    lists = [each["candidates"] for each in workload.read(workload.REQUESTS)]
    users = [lambda _: f"new {next(NUMBERS)}", lambda n: n % FEW_USERS, lambda n: n % MANY_USERS]

    def requests(user_of: Callable[[int], object], batch: int) -> float:
        messages = [request(user_of(n), lists[n % len(lists)]) for n in range(REQUESTS_IN_A_TURN)]
        return microseconds(server, lambda: serve(service, messages, batch), len(messages))

    def events(user_of: Callable[[int], object], batch: int) -> float:
        pages = (impressions(user_of(n), random.sample(ids, 10), time.time()) for n in range(2 * MANY_USERS))
        messages = [event for page in pages for event in page]
        return microseconds(server, lambda: apply(service, messages, batch), len(messages))

    for name, measure, batch in (
        (f"a request, in batches of {BATCH}", requests, BATCH),
        ("a request by itself", requests, 1),
        ("an impression, ten at a time", events, 10),
    ):
        rounds = np.array([[measure(user_of, batch) for user_of in users] for _ in range(ROUNDS)])
        ratios, medians = np.median(rounds / rounds[:, :1], axis=0), np.median(rounds, axis=0)
        yield [name, f"{medians[0]:,.0f}", *(f"{medians[n]:,.0f} ({ratios[n]:.2f}x)" for n in (1, 2))]


def bytes_in_redis(client: redis.Redis, pattern: str) -> int:
    """By how much the keys make an empty Redis grow, so with its tables and its allocator's rounding."""
    keys = list(client.scan_iter(pattern, 10_000))
    with (
        TemporaryDirectory() as folder,
        RedisServer(folder) as server,
        redis.Redis.from_url(server.url) as empty,
    ):
        for _ in range(2):  # the first answers allocate buffers and statistics
            empty.set("warm", bytes(200_000), ex=DAY), empty.delete("warm"), empty.info("memory")
        before = empty.info("memory")
        for some in batched(keys, 100, strict=False):
            for key, value in zip(some, client.mget(some), strict=True):
                empty.set(key, value, ex=DAY)
        after = empty.info("memory")
    return sum(
        sign * (each["used_memory"] - each["mem_clients_normal"]) for sign, each in ((1, after), (-1, before))
    )


def memory_rows(client: redis.Redis, url: str) -> Iterator[list[str]]:
    """Each slate is the second page of its session, from 500 UUIDs with scores of 16 digits."""
    service, draw = Service(RedisStore(url), load_rules(None)), random.Random(0)
    candidates = [
        {"id": str(uuid.UUID(int=draw.getrandbits(128))), "score": draw.random()} for _ in range(500)
    ]
    users = [str(uuid.UUID(int=draw.getrandbits(128))) for _ in range(SLATES)]
    for some in batched(users, 1000, strict=True):
        serve(service, [request(user, candidates, session_id="s") for user in some])
    first_slates = list(client.scan_iter("feedrank:{*", 10_000))
    yield ["the history of a user with one page", f"{bytes_in_redis(client, '*:history') / SLATES:,.0f}"]
    yield ["a session with one page", f"{bytes_in_redis(client, '*:session:*') / SLATES:,.0f}"]
    client.delete(*first_slates)
    for some in batched(users, 1000, strict=True):
        serve(service, [request(user, candidates, session_id="s") for user in some])
    slate = bytes_in_redis(client, "feedrank:{*") / SLATES + ENTRY.itemsize
    yield ["a stored slate, with its name in the history", f"{slate:,.0f}"]


def main() -> None:
    with (
        TemporaryDirectory() as folder,
        RedisServer(folder) as server,
        redis.Redis.from_url(server.url) as client,
    ):
        rows = list(memory_rows(client, server.url))
        client.flushall()
        service, items = Service(RedisStore(server.url), PENALTIES), workload.read(workload.ITEMS)
        for some in batched(items, 2000, strict=False):
            service.apply_items([decode_item(pack(item), "msgpack", time.time()) for item in some])
        ids = [str(item["id"]) for item in items] + [f"gone {n}" for n in range(FULL * 5 // 2 - len(items))]
        for user in range(MANY_USERS):
            fill(service, user, ids)
        history = (
            sum(bytes_in_redis(client, f"*:{kind}") for kind in ("history", "archive", "events")) / MANY_USERS
        )
        rows += [
            ["a full history", f"{history:,.0f}"],
            ["each of its 20,000 entries", f"{history / (2 * FULL):.1f}"],
        ]
        print_heading("Bytes in Redis")
        print_table(["", "bytes"], rows)
        print_heading(f"CPU µs with Redis's, {workload_name()}, median of {ROUNDS} rounds")
        print_table(
            ["", "a new user", "a full history, held", "a full history, read from Redis"],
            list(cpu_rows(service, psutil.Process(server.process.pid), ids)),
        )


if __name__ == "__main__":
    main()
