"""Memory for cached items, and what a cache miss costs. On a real Redis."""

import resource
import time
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from tempfile import TemporaryDirectory

import numpy as np
import psutil
import redis

from benchmarks.contenders import RULES
from benchmarks.report import print_heading, print_table
from feedrank.messages import decode_item, decode_request, pack
from feedrank.rules import load_rules
from feedrank.service import Options, Service
from feedrank.state.redis import RedisStore
from tests.services import RedisServer

ITEMS, DIMENSIONS, CANDIDATES, BATCH = 1_000_000, 128, 500, 20
MB = 1e6


def load_catalogue(url: str) -> None:
    service, random = Service(RedisStore(url), load_rules(RULES)), np.random.default_rng(0)
    for first in range(0, ITEMS, 2000):
        vectors = enumerate(random.standard_normal((2000, DIMENSIONS), np.float32), first)
        items = (
            {"id": n, "creator": n % 50_000, "published_at": 1.7e9, "embedding": v.tobytes()}
            for n, v in vectors
        )
        service.apply_items([decode_item(pack(item), "msgpack", 0) for item in items])


def serve(service: Service, ids: np.ndarray) -> float:
    """CPU seconds in this process."""
    candidates = ([{"id": n, "score": 1 / rank} for rank, n in enumerate(row, 1)] for row in ids.tolist())
    messages = [pack({"request_id": 0, "record": False, "candidates": each}) for each in candidates]
    started = time.process_time()
    answers = service.rerank([decode_request(message, "msgpack", 0) for message in messages])
    assert all(len(answer.result.slate.items) == 10 for answer in answers)
    return time.process_time() - started


def cache_row(url: str, redis_pid: int, cache_bytes: int) -> list[str]:
    """Sweeps the catalogue once, then draws candidates from all of it evenly: the worst case for a cache."""
    service = Service(RedisStore(url), load_rules(RULES), Options(cache_bytes=cache_bytes))
    service.warm_up()
    idle, cache, server = psutil.Process().memory_info().rss, service.cache, psutil.Process(redis_pid)
    for ids in np.arange(ITEMS).reshape(-1, BATCH, CANDIDATES):
        serve(service, ids)
    misses, server_cpu = cache.misses, sum(server.cpu_times()[:2])
    batches = np.random.default_rng(1).integers(ITEMS, size=(50, BATCH, CANDIDATES))
    cpu = sum(serve(service, ids) for ids in batches) + sum(server.cpu_times()[:2]) - server_cpu
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024  # Linux counts in KiB
    missed, each = (cache.misses - misses) / batches.size, cpu / (50 * BATCH) * 1e6
    return [
        f"{cache_bytes / MB:,.0f}",
        f"{idle / MB:,.0f}",
        f"{peak / MB:,.0f}",
        f"{missed:.0%}",
        f"{each:,.0f}",
    ]


def main() -> None:
    print_heading(f"Memory: {ITEMS:,} items of {DIMENSIONS} dimensions")
    with TemporaryDirectory() as folder, RedisServer(folder) as server:
        load_catalogue(server.url)
        with redis.Redis.from_url(server.url) as client:
            print(f"Redis holds the catalogue in {client.info('memory')['used_memory'] / MB:,.0f} MB.")
        # A new process for each, so that its peak is its own.
        with ProcessPoolExecutor(1, get_context("spawn"), max_tasks_per_child=1) as pool:
            sizes = (Options().cache_bytes, 70_000_000)
            rows = [pool.submit(cache_row, server.url, server.process.pid, size).result() for size in sizes]
    print_table(["cache limit MB", "idle MB", "peak MB", "misses", "CPU µs a slate, with Redis"], rows)


if __name__ == "__main__":
    main()
