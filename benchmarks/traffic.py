"""Sends travel-feed requests through Kafka, and checks and times what comes back."""

import itertools
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from dataclasses import dataclass
from datetime import datetime

import msgspec
import numpy as np
from confluent_kafka import OFFSET_BEGINNING, Consumer, Producer, TopicPartition

from tests import workload

PARTITIONS = 4
# Enough to keep a worker busy, and below the backlog at which a plain Faust agent pauses for a second.
IN_FLIGHT = 1000
PATIENCE_SECONDS = 180


class Item(msgspec.Struct, gc=False):
    id: str


class Answer(msgspec.Struct, gc=False):
    request_id: str
    user_id: str | int | None = None
    items: tuple[Item, ...] = ()
    error: str | None = None


@dataclass
class Sent:
    request_id: str
    user_id: str
    session_id: str
    value: bytes
    seen_at: float  # on the workload's clock, or its session would have ended; another on each pass


def fresh_requests() -> Iterator[Sent]:
    """The workload over and over, with new ids on each pass: no slate is replayed and no session runs dry."""
    requests = workload.read(workload.REQUESTS)
    for request in requests:
        request["candidates"] = msgspec.Raw(msgspec.msgpack.encode(request["candidates"]))
    for lap in itertools.count():
        for request in requests:
            ids = {field: f"{request[field]}.{lap}" for field in ("request_id", "session_id")}
            seen_at = datetime.fromisoformat(request["time"]).timestamp() + 1 + lap
            value = msgspec.msgpack.encode(request | ids)
            yield Sent(user_id=request["user_id"], value=value, seen_at=seen_at, **ids)


class Traffic:
    """One caller. Each method returns once its requests are answered. `answers` is keyed by request id."""

    def __init__(self, brokers: str, request_topic: str, answer_topic: str) -> None:
        self.topic, self.prefix = request_topic, request_topic.rpartition(".")[0]
        self.requests = fresh_requests()
        self.sessions: dict[str, str] = {}
        self.seen_at: dict[str, float] = {}
        self.answers: dict[str, Answer] = {}
        self.decoder = msgspec.msgpack.Decoder(Answer)
        self.common = common = {"bootstrap.servers": brokers, "socket.nagle.disable": True, "log_level": 3}
        self.producer = Producer(common | {"linger.ms": 0})
        self.consumer = Consumer(common | {"group.id": "unused", "enable.auto.commit": False})
        self.consumer.assign([TopicPartition(answer_topic, n, OFFSET_BEGINNING) for n in range(PARTITIONS)])

    def saturate(self, count: int) -> float:
        """Keeps the worker busy for `count` requests. Returns the answers a second."""
        started = time.perf_counter()
        waiting = 0
        for request in itertools.islice(self.requests, count):
            self._send(request)
            waiting += 1
            if waiting == IN_FLIGHT:
                waiting -= len(self._receive(IN_FLIGHT // 4))
        self._receive(waiting)
        return count / (time.perf_counter() - started)

    def open_loop(self, rate: float, count: int, with_impressions: bool = False) -> np.ndarray:
        """Poisson arrivals, whatever the answers do. Returns each request's seconds from due to answered."""
        gaps = np.random.default_rng(0).exponential(1 / rate, count)
        due = {}
        with ThreadPoolExecutor(1) as pool:
            receiving = pool.submit(self._receive, count, with_impressions)
            schedule = (time.perf_counter() + gaps.cumsum()).tolist()
            for moment, request in zip(schedule, self.requests, strict=False):
                time.sleep(max(0.0, moment - time.perf_counter()))
                self._send(request)
                due[request.request_id] = moment
        answered = receiving.result()
        return np.array([answered[request_id] - moment for request_id, moment in due.items()])

    def wait_until_committed(self) -> None:
        """Until the worker, whose group is named like its topics, has applied every impression."""
        self.producer.flush()
        events = [TopicPartition(f"{self.prefix}.events", number) for number in range(PARTITIONS)]
        with closing(Consumer(self.common | {"group.id": self.prefix})) as group:
            ends = [group.get_watermark_offsets(each, PATIENCE_SECONDS)[1] for each in events]
            for _ in range(PATIENCE_SECONDS * 10):
                commits = group.committed(events, PATIENCE_SECONDS)
                if all(max(0, each.offset) >= end for each, end in zip(commits, ends, strict=True)):
                    return
                time.sleep(0.1)
        raise RuntimeError("the impressions were not applied")

    def close(self) -> None:
        self.producer.close()
        self.consumer.close()

    def _send(self, request: Sent) -> None:
        self.sessions[request.request_id] = request.session_id
        self.seen_at[request.request_id] = request.seen_at
        self.producer.produce(self.topic, request.value, request.user_id)
        self.producer.poll(0)

    def _send_impressions(self, answer: Answer) -> None:
        event = {
            "type": "impression",
            "user_id": answer.user_id,
            "session_id": self.sessions[answer.request_id],
            "time": self.seen_at[answer.request_id],
        }
        for item in answer.items:
            value = msgspec.msgpack.encode(event | {"item_id": item.id})
            self.producer.produce(f"{self.prefix}.events", value, str(answer.user_id))

    def _receive(self, count: int, with_impressions: bool = False) -> dict[str, float]:
        arrivals: dict[str, float] = {}
        while len(arrivals) < count:
            message = self.consumer.poll(PATIENCE_SECONDS)
            if message is None or message.error():
                raise RuntimeError(
                    f"no answer to {self.topic}: {message.error() if message else 'timed out'}"
                )
            now = time.perf_counter()
            answer = self.decoder.decode(message.value())
            if answer.request_id not in self.answers:
                self.answers[answer.request_id] = answer
                arrivals[answer.request_id] = now
                if with_impressions:
                    self._send_impressions(answer)
        return arrivals
