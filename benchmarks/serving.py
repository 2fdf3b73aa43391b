"""`feedrank serve` beside the Kafka path: latency at 200 requests a second, and CPU for each slate.

`python -m benchmarks.serving 0.01` runs that share of it, to see that it works.
"""

import asyncio
import itertools
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

import msgspec
import numpy as np
import psutil

from benchmarks.contenders import FEEDRANK, RULES, WARM_UP_REQUESTS, Contender, feedrank_worker
from benchmarks.report import print_heading, print_table, workload_name
from benchmarks.traffic import Answer, fresh_requests
from tests import workload
from tests.api.server import serving
from tests.services import RedisServer, running_kafka

RATE, ROUNDS = 200, 5
OPEN_LOOP_REQUESTS, BUSY_REQUESTS = 1000, 3000  # in each round
CONNECTIONS = 64
TARGET = 0.5  # of the Kafka path's p99

type Connection = tuple[asyncio.StreamReader, asyncio.StreamWriter]


class HttpTraffic:
    """`Traffic` over HTTP, on bare sockets, so that the caller's cost is as small as librdkafka's."""

    def __init__(self, port: int, format: str) -> None:
        self.port, self.format, self.requests = port, format, fresh_requests()
        self.sessions: dict[str, str] = {}
        self.answers: dict[str, Answer] = {}
        self.decoder = getattr(msgspec, format).Decoder(Answer)

    def saturate(self, count: int) -> float:
        calls = iter(self._calls(count))

        async def keep_asking(connection: Connection) -> None:
            for call in calls:
                await self._ask(connection, call)
            connection[1].close()

        async def run() -> None:
            await asyncio.gather(*map(keep_asking, await self._connections()))

        started = time.perf_counter()
        asyncio.run(run())
        return count / (time.perf_counter() - started)

    def open_loop(self, rate: float, count: int) -> np.ndarray:
        """The schedule of `Traffic.open_loop`. A wait for a free connection counts as latency."""
        calls, gaps = self._calls(count), np.random.default_rng(0).exponential(1 / rate, count)

        async def ask(free: asyncio.LifoQueue[Connection], call: bytes, due: float) -> float:
            await self._ask(connection := await free.get(), call)
            free.put_nowait(connection)
            return time.perf_counter() - due

        def keep_time(loop: asyncio.AbstractEventLoop, free: asyncio.LifoQueue[Connection]) -> list[float]:
            # On a thread, since the event loop rounds a sleep up to a whole millisecond.
            asked = []
            for call, due in zip(calls, (time.perf_counter() + gaps.cumsum()).tolist(), strict=True):
                time.sleep(max(0.0, due - time.perf_counter()))
                asked.append(asyncio.run_coroutine_threadsafe(ask(free, call, due), loop))
            return [each.result() for each in asked]

        async def run() -> list[float]:
            free = asyncio.LifoQueue[Connection]()
            for connection in (connections := await self._connections()):
                free.put_nowait(connection)
            seconds = await asyncio.to_thread(keep_time, asyncio.get_running_loop(), free)
            for _, writer in connections:
                writer.close()
            return seconds

        return np.array(asyncio.run(run()))

    def _calls(self, count: int) -> list[bytes]:
        calls = []
        for request in itertools.islice(self.requests, count):
            self.sessions[request.request_id], body = request.session_id, request.value
            if self.format == "json":
                body = msgspec.json.encode(msgspec.msgpack.decode(body))
            head = (
                f"Host: localhost\r\nContent-Type: application/{self.format}\r\nContent-Length: {len(body)}"
            )
            calls.append(f"POST /v1/rerank HTTP/1.1\r\n{head}\r\n\r\n".encode() + body)
        return calls

    async def _connections(self) -> list[Connection]:
        return [await asyncio.open_connection("127.0.0.1", self.port) for _ in range(CONNECTIONS)]

    async def _ask(self, connection: Connection, call: bytes) -> None:
        reader, writer = connection
        writer.write(call)
        head = await reader.readuntil(b"\r\n\r\n")
        body = await reader.readexactly(int(head.partition(b"Content-Length: ")[2].partition(b"\r")[0]))
        if not head.startswith(b"HTTP/1.1 200"):
            raise RuntimeError(f"serve gave no slate: {body!r}")
        answer = self.decoder.decode(body)
        self.answers[answer.request_id] = answer


@contextmanager
def feedrank_serve(name: str, format: str, warm_up: int) -> Iterator[Contender]:
    with TemporaryDirectory() as folder, RedisServer(folder) as redis:
        files = ["--items", workload.ITEMS, "--events", workload.EVENTS]
        subprocess.run([FEEDRANK, "load", "--redis-url", redis.url, *files], check=True, stdout=sys.stderr)
        with serving(Path(folder), "--redis-url", redis.url, "--rules", RULES) as server:
            traffic = HttpTraffic(server.port, format)
            traffic.saturate(warm_up)
            contender = Contender(
                name, traffic, psutil.Process(server.pid), psutil.Process(redis.process.pid)
            )
            yield contender
            contender.check_answers()


def one_turn(contender: Contender, share: float) -> tuple[np.ndarray, list[float]]:
    """(the latencies; the µs of CPU a slate at RATE, and when busy)"""
    paced, busy = round(OPEN_LOOP_REQUESTS * share), round(BUSY_REQUESTS * share)
    start = contender.cpu_seconds().sum()
    latencies = contender.traffic.open_loop(RATE, paced)
    middle = contender.cpu_seconds().sum()
    contender.traffic.saturate(busy)
    return latencies, [(middle - start) / paced * 1e6, (contender.cpu_seconds().sum() - middle) / busy * 1e6]


def main(share: float = 1) -> None:
    print_heading(
        f"HTTP beside Kafka at {RATE} requests a second: {workload_name()}, {ROUNDS} rounds in turns"
    )
    with ExitStack() as stack:
        contenders = [stack.enter_context(feedrank_worker(stack.enter_context(running_kafka())))]
        contenders[0].name = "worker, MessagePack"
        for name, format in (("serve, MessagePack", "msgpack"), ("serve, JSON", "json")):
            contenders.append(
                stack.enter_context(feedrank_serve(name, format, round(WARM_UP_REQUESTS * share)))
            )
        # In turns, so that a change in the machine's speed reaches each of them.
        rounds = [[one_turn(each, share) for each in contenders] for _ in range(ROUNDS)]
    milliseconds = np.array([[latencies for latencies, _ in turns] for turns in rounds]) * 1e3
    p50, p99 = np.percentile(milliseconds, [50, 99], axis=(0, 2))
    by_round = np.percentile(milliseconds, 99, axis=2)
    ratios, cpu = (
        by_round / by_round[:, :1],
        np.median([[each for _, each in turns] for turns in rounds], axis=0),
    )
    rows = [
        [
            contender.name,
            *(f"{value:.2f}" for value in (p50[n], p99[n], p99[n] / p99[0])),
            f"{ratios[:, n].min():.2f} to {ratios[:, n].max():.2f}",
            *(f"{value:,.0f}" for value in cpu[n]),
        ]
        for n, contender in enumerate(contenders)
    ]
    print_table(
        ["path", "p50 ms", "p99 ms", "of Kafka's", "by round", f"CPU µs at {RATE}/s", "CPU µs busy"], rows
    )
    print("CPU is the process's and its Redis's for each slate, without the broker's.")
    verdict = "met" if max(p99[1:]) < TARGET * p99[0] else "missed"
    print(f"The target is a p99 under {TARGET:.0%} of Kafka's: {verdict}.")


if __name__ == "__main__":
    main(*map(float, sys.argv[1:]))
