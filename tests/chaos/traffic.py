"""Bounded load whose right answers can be worked out from the input topics alone."""

import random
import threading
import time
from itertools import count

import msgpack
from confluent_kafka import Producer

from tests.chaos import goals

REQUESTS_PER_ROUND = 10
PAGES = 4
ITEMS = 2000
# Items that may be withdrawn. Requests carry some at a low score, which keeps them in the workers' caches.
DOOMED = [f"doomed-{number}" for number in range(400)]
MUTABLE = [f"muted-{number}" for number in range(12)]
RETRIED = "retried"
ROUNDS_PER_USER = 5
BAD = ("chaos", b"bad")
FLUSH_SECONDS = 180


class Source:
    """One producer with its own users. Requests go by session and events anywhere, so workers share users."""

    def __init__(self, settings, name, seed, **config):
        self.topics, self._partitions, self._name = settings.topics, settings.partitions, name
        self._random, self._numbers = random.Random(f"{seed} {name}"), count()
        self.errors, self.rounds = [], 0
        common = {"enable.idempotence": True, "message.max.bytes": 20_000_000, "log_level": 0}
        quick = {"linger.ms": 2, "reconnect.backoff.max.ms": 500}
        self.producer = Producer({"bootstrap.servers": settings.brokers, **common, **quick, **config})

    def send(self, topic, value, **fields):
        packed = msgpack.packb(value) if isinstance(value, dict) else value
        self.producer.produce(topic, packed, on_delivery=self._delivered, **fields)
        self.producer.poll(0)

    def flush(self):
        assert self.producer.flush(FLUSH_SECONDS) == 0 and not self.errors, self.errors

    def round(self):
        """Some requests, a few events for the same users, and an item update."""
        number, self.rounds = self.rounds, self.rounds + 1
        users = [self._user(number, lane) for lane in range(REQUESTS_PER_ROUND // 2)]
        for lane in range(REQUESTS_PER_ROUND):
            self._request(users[lane // 2], f"{self._name}-{number // PAGES}-{lane}")
        for make in (goals.paced_request, goals.varied_request):
            self.send(self.topics.candidates, make(self._id()), partition=number % self._partitions)
        for kind in ("impression", "click", "mute"):
            self._event(kind, self._random.choice(users))
        item = self._random.randrange(ITEMS)
        self.send(
            self.topics.items, {"id": f"item-{item}", f"field-{self._name}-{number}": 1}, key=b"%d" % item
        )
        if self._random.random() < 0.02:
            self.send(self.topics.items, None, key=self._random.choice(DOOMED).encode())

    def retried_requests(self):
        """Sent before the faults and again after them, when some of their items have been withdrawn.

        With a key, the answers to each stay in order.
        """
        for number in range(self._partitions):
            candidates = [{"id": name, "score": 1} for name in DOOMED]
            request = {"request_id": f"{RETRIED}-{number}", "size": len(DOOMED), "candidates": candidates}
            self.send(self.topics.candidates, request, key=b"%d" % number, partition=number)

    def closing_requests(self):
        """For when all else is applied: what is left of the doomed items, and of each user's creators."""
        lanes = range(REQUESTS_PER_ROUND // 2)
        creators = [{"id": name, "creator": name, "score": 1} for name in MUTABLE]
        for user in {self._user(number, lane) for number in range(self.rounds) for lane in lanes}:
            self._closing(creators, user_id=user)
        for _ in range(self._partitions * 4):
            self._closing([{"id": name, "score": 1} for name in DOOMED])

    def flood(self, count):
        for number in range(count):
            self._event("impression", f"{self._name}-flood-{number // 10}")

    def takedown_then_request(self, partition):
        """An item is restored and withdrawn, a creator muted, and a request then names both."""
        item, creator, user = (f"{self._name}-{kind}" for kind in ("item", "creator", "user"))
        self.send(self.topics.items, {"id": item, "deleted": False}, partition=0)
        self.flush()
        time.sleep(0.01)  # so that the timestamps differ
        self.send(self.topics.items, None, key=item.encode(), partition=partition)
        self.send(self.topics.events, {"type": "mute", "user_id": user, "creator": creator}, partition=0)
        self.flush()
        self._closing(
            [{"id": name, "creator": name, "score": 1} for name in (item, creator, "kept")], user_id=user
        )
        self.flush()

    def _user(self, number, lane):
        return f"{self._name}-user-{number // (PAGES * ROUNDS_PER_USER)}-{lane}"

    def _request(self, user, session):
        first = random.Random(session).randrange(ITEMS)
        candidates = [
            {"id": f"item-{(first + n) % ITEMS}", "score": 100 - n, "paid": True} for n in range(30)
        ]
        candidates.append({"id": self._random.choice(DOOMED), "score": 1})
        request = {"request_id": self._id(), "user_id": user, "session_id": session, "candidates": candidates}
        self.send(self.topics.candidates, request, key=session.encode())

    def _event(self, kind, user):
        subject = {"item_id": f"item-{self._random.randrange(ITEMS)}"}
        if kind == "mute":
            subject = {"creator": self._random.choice(MUTABLE)}
        event = {"type": kind, "user_id": user, "event_id": self._id(), **subject}
        self.send(self.topics.events, event, partition=self._random.randrange(self._partitions))

    def _closing(self, candidates, **fields):
        number = next(self._numbers)
        request = {"request_id": f"closing-{self._name}-{number}", "size": len(candidates), "record": False}
        partition = number % self._partitions
        self.send(
            self.topics.candidates, {**request, **fields, "candidates": candidates}, partition=partition
        )

    def _id(self):
        return f"{self._name}-{next(self._numbers)}"

    def _delivered(self, error, _):
        if error:
            self.errors.append(error)


class Stream(threading.Thread):
    """Rounds at a steady rate until `finish`, and never more than `most_rounds`."""

    def __init__(self, source, rounds_per_second, most_rounds):
        super().__init__(daemon=True)
        self._source, self._pause, self._most_rounds = source, 1 / rounds_per_second, most_rounds
        self._finishing = threading.Event()

    def run(self):
        due = time.monotonic()
        while self._source.rounds < self._most_rounds and not self._finishing.wait(due - time.monotonic()):
            self._source.round()
            due += self._pause

    def finish(self):
        self._finishing.set()
        self.join()
