"""A broker, a Redis and workers of the run's own, and the means to tell that they are making progress."""

import signal
import sys
import time
from contextlib import ExitStack, closing, contextmanager
from itertools import count

from confluent_kafka import KafkaException

from feedrank.worker import WorkerSettings, prepare_topics
from tests.chaos import crashing_worker, goals
from tests.chaos.traffic import Source
from tests.services import KafkaServer, RedisServer
from tests.worker.client import Client, wait_until
from tests.worker.process import START_SECONDS, WorkerProcess

# Longer than this without progress is a hang.
HANG_SECONDS = 120
COMPACTED = "compacted.replies"
SLATE_LIMIT = 200_000
DEAD_LETTER_LIMIT = 1_000_000
RULES = """
version: 1
size: {size}
rules:
  - {{name: counted, type: quota, where: {{paid: true}}, max: 10000, over: 1d}}
""" + goals.SURFACES.replace("{", "{{").replace("}", "}}")


class Stage:
    def __init__(self, folder, kafka, redis, stack, seed):
        self.folder, self.kafka, self.redis, self._stack = folder, kafka, redis, stack
        self.settings = WorkerSettings(
            brokers=kafka.brokers, partitions=4, create_topics=True, reply_topics=COMPACTED
        )
        self.client = stack.enter_context(closing(Client(self.settings, log_level=0)))
        self.client.create_topic(self.settings.topics.slates, {"max.message.bytes": str(SLATE_LIMIT)})
        self.client.create_topic(
            self.settings.topics.dead_letter, {"max.message.bytes": str(DEAD_LETTER_LIMIT)}
        )
        self.client.create_topic(COMPACTED, {"cleanup.policy": "compact"})
        prepare_topics(self.settings)
        self.seed, self.numbers, self.workers, self.sources = seed, count(), [], []
        self.rules, self.size = folder / "rules.yaml", 5
        self.write_rules(RULES.format(size=self.size))

    def source(self, name, **config):
        self.sources.append(Source(self.settings, f"{name}{next(self.numbers)}", self.seed, **config))
        return self.sources[-1]

    def write_rules(self, text):
        draft = self.rules.with_suffix(".draft")
        draft.write_text(text)
        draft.replace(self.rules)

    def add_worker(self, *flags, commits=True, wait=True):
        folder = self.folder / f"worker-{next(self.numbers)}"
        folder.mkdir()
        if not commits:
            (folder / crashing_worker.NO_COMMITS).touch()
        flags = ["--rules", self.rules, "--session-timeout", "4", "--reply-topics", COMPACTED, *flags]
        program = [sys.executable, "-m", crashing_worker.__name__]
        worker = WorkerProcess(self.settings, self.redis.url, folder, *flags, program=program)
        self.workers.append(self._stack.enter_context(worker))
        if wait:
            worker.wait_until_serving(START_SECONDS if len(self.workers) == 1 else HANG_SECONDS)
        return worker

    def remove(self, worker, status):
        """Waits for the worker to end, which it must do with this status."""
        assert worker.wait(HANG_SECONDS) == status, worker.log.read_text()
        self.workers.remove(worker)

    def stop_worker(self, worker):
        worker.send_signal(signal.SIGTERM)
        self.remove(worker, 0)

    @contextmanager
    def without_workers(self, *flags):
        """The first of the next two starts with these flags."""
        for worker in list(self.workers):
            self.stop_worker(worker)
        yield
        self.add_worker(*flags)
        self.add_worker()

    def wait_for_readiness(self, text):
        wait_until(lambda: any(text in worker.get("/readyz")[1] for worker in self.workers), HANG_SECONDS)

    def settle(self):
        """Returns once all that has been sent so far is committed, with every worker alive and ready."""
        topics, ends = self.settings.topics, {}

        def unsettled():
            for worker in self.workers:
                assert worker.poll() is None, f"a worker ended by itself:\n{worker.log.read_text()}"
            try:
                for topic in (topics.items, topics.events, topics.candidates):
                    ends[topic], commits = (
                        ends.get(topic) or self.client.ends(topic),
                        self.client.commits(topic),
                    )
                    if any(max(at, 0) < end for at, end in zip(commits, ends[topic], strict=True)):
                        return f"{topic} ends at {ends[topic]} and is committed up to {commits}"
            except KafkaException as error:  # the broker may still be starting
                return error
            answers = [worker.get("/readyz") for worker in self.workers]
            return next((text for status, text in answers if status != 200), None)

        deadline = time.monotonic() + HANG_SECONDS
        while (reason := unsettled()) is not None:
            assert time.monotonic() < deadline, f"a hang: {reason}"
            time.sleep(0.2)


@contextmanager
def set_stage(folder, seed):
    # Redis then writes each change to its file before it replies, so that kill -9 loses none.
    durable = {"appendonly": "yes", "appendfsync": "no"}
    with ExitStack() as stack:
        kafka = stack.enter_context(KafkaServer(folder / "kafka"))
        redis = stack.enter_context(RedisServer(folder / "redis", config=durable))
        yield Stage(folder, kafka, redis, stack, seed)
