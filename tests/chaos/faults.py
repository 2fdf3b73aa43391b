"""Each fault checks that it was felt, and then puts right what it broke."""

import shutil
import signal
import time
from functools import partial

import redis

from feedrank.messages import MAX_MESSAGE_BYTES
from tests.chaos.crashing_worker import STEPS, TRIGGER
from tests.chaos.stage import COMPACTED, HANG_SECONDS, RULES, SLATE_LIMIT
from tests.chaos.traffic import BAD, FLUSH_SECONDS
from tests.services import free_port
from tests.services.process import HOST
from tests.worker.client import wait_until


def join_before_the_first_commit(stage):
    """Opens every run: one worker answers and commits nothing, and a second takes half its partitions."""
    source, topics = stage.source("first"), stage.settings.topics
    for number in range(200):
        candidates = [{"id": f"item-{rank}", "score": 100 - rank} for rank in range(30)]
        request = {"request_id": f"first-{number}", "session_id": number, "candidates": candidates}
        source.send(topics.candidates, request, key=b"%d" % number)
    source.flush()
    first = stage.add_worker(commits=False)
    wait_until(lambda: stage.client.count(topics.slates), HANG_SECONDS)
    assert max(stage.client.commits(topics.candidates)) < 0
    stage.add_worker()
    stage.stop_worker(first)
    stage.add_worker()


def kill_at(step, stage):
    victim = stage.workers[0]
    (victim.folder / TRIGGER).write_text(step)
    stage.remove(victim, -signal.SIGKILL)
    stage.add_worker()


def sigterm(stage):
    stage.stop_worker(stage.workers[0])
    stage.add_worker()


def join_and_leave(stage):
    stage.stop_worker(stage.add_worker())


def worker_frozen(stage):
    """It wakes as a zombie, holding a batch whose partitions have gone to another."""
    victim, other = stage.workers
    assignments = other.logged("assigned")
    victim.send_signal(signal.SIGSTOP)
    wait_until(lambda: other.logged("assigned") > assignments, HANG_SECONDS)
    time.sleep(1)
    victim.send_signal(signal.SIGCONT)


def restart(server_name, how, readiness, stage):
    server = getattr(stage, server_name)
    getattr(server, how)()
    stage.wait_for_readiness(readiness)
    server.start()


def redis_frozen(stage):
    stage.redis.freeze()
    stage.wait_for_readiness("waiting for the store")
    stage.redis.thaw()


def redis_out_of_memory(stage):
    with redis.Redis.from_url(stage.redis.url) as client:
        client.config_set("maxmemory", 1)
        stage.wait_for_readiness("waiting for the store")
        time.sleep(1)
        client.config_set("maxmemory", 0)


def redis_demoted(stage):
    with redis.Redis.from_url(stage.redis.url) as client:
        client.replicaof(HOST, free_port())
        stage.wait_for_readiness("waiting for the store")
        client.replicaof("NO", "ONE")


def redis_emptied(stage):
    """It comes back without its files, and later with them, as from a backup."""
    server, files = stage.redis, stage.redis.folder / "appendonlydir"
    server.stop()
    stage.wait_for_readiness("waiting for the store")
    backup = files.rename(files.with_name("backup"))
    server.start()
    wait_until(lambda: all("accept-loss" in each.get("/readyz")[1] for each in stage.workers), HANG_SECONDS)
    answers = stage.client.count(stage.settings.topics.slates)
    time.sleep(1)
    assert stage.client.count(stage.settings.topics.slates) == answers
    server.stop()
    shutil.rmtree(files)
    backup.rename(files)
    server.start()


def takedown_behind_a_flood(stage):
    """The worker that starts gives the flood no time at all."""
    source = stage.source("flood", **{"compression.type": "zstd"})
    with stage.without_workers("--catch-up", "0.001"):
        source.flood(10_000)
        source.takedown_then_request(partition=0)
    stage.settle()
    sigterm(stage)  # or a later fault would meet a worker that does not wait


def partition_added_and_replay(stage):
    items = stage.settings.topics.items
    with stage.without_workers():
        partition = stage.client.add_partition(items)
        stage.source("moved").takedown_then_request(partition)
        stage.client.rewind(items)


def open_transaction(stage):
    source = stage.source("open", **{"transactional.id": "slow"})
    source.producer.init_transactions(FLUSH_SECONDS)
    source.producer.begin_transaction()
    source.round()
    source.flush()
    wait_until(
        lambda: any(each.metric("blocked_seconds", topic="items") for each in stage.workers), HANG_SECONDS
    )
    source.producer.commit_transaction(FLUSH_SECONDS)


def broker_restarted_in_a_rebalance(stage):
    """Only what was under way may be answered again."""
    topics, client = stage.settings.topics, stage.client
    repeats = client.count(topics.slates) - client.count(topics.candidates)
    newcomer = stage.add_worker(wait=False)
    newcomer.wait_for_log("assigned", seconds=HANG_SECONDS)
    stage.workers[0].send_signal(signal.SIGTERM)
    stage.kafka.kill()
    stage.remove(stage.workers[0], 0)
    stage.kafka.start()
    stage.settle()
    assert client.count(topics.slates) - client.count(topics.candidates) < repeats + 1000


def undeliverable(stage):
    request = {
        "request_id": f"keyless-{next(stage.numbers)}",
        "user_id": "big",
        "candidates": [{"id": "a", "score": 1, "paid": True}],
    }
    source = stage.source("undeliverable")
    source.send(stage.settings.topics.candidates, request, headers=[BAD, ("kafka_replyTopic", COMPACTED)])
    source.flush()


def rejected_produces(stage):
    with stage.client.refusing(stage.settings.topics.slates):
        stage.wait_for_readiness("waiting for Kafka")
        time.sleep(1)


def transactions(stage):
    source = stage.source("transactional", **{"transactional.id": "upstream"})
    source.producer.init_transactions(FLUSH_SECONDS)
    for number in range(12):
        source.producer.begin_transaction()
        source.round()
        source.flush()
        time.sleep(0.1)
        (source.producer.commit_transaction if number % 3 else source.producer.abort_transaction)(
            FLUSH_SECONDS
        )


def poison(stage):
    source, topics = stage.source("poison"), stage.settings.topics
    no_list = {"request_id": f"poison-{next(stage.numbers)}", "candidates": 7}
    for topic in (topics.candidates, topics.events, topics.items):
        for value in (b"\xc1\xff", b"", b"\x91" * 100_000, b'{"not": "msgpack"}', {"type": []}):
            source.send(topic, value, headers=[BAD])
    source.send(topics.candidates, no_list, headers=[BAD])
    source.flush()


def oversized(stage):
    source = stage.source("oversized")
    for candidates in (
        [{"id": "a", "score": 1, "paid": True, "payload": "x" * MAX_MESSAGE_BYTES}],
        [{"id": "a", "score": 1, "paid": True, "payload": "x" * SLATE_LIMIT}],
        [{"id": number, "score": 1} for number in range(10_001)],
    ):
        request = {
            "request_id": f"oversized-{next(stage.numbers)}",
            "user_id": "big",
            "candidates": candidates,
        }
        source.send(stage.settings.topics.candidates, request, headers=[BAD])
    source.flush()


def rule_change(stage):
    """A broken file first, which must change nothing."""
    stage.size = 9 - stage.size
    for text, news in (
        ("version: 1\nsize: many\n", "last good rules"),
        (RULES.format(size=stage.size), "using rules"),
    ):
        before = {worker: worker.logged(news) for worker in stage.workers}
        stage.write_rules(text)
        for worker, times in before.items():
            worker.wait_for_log(news, times + 1, HANG_SECONDS)


FAULTS = {
    "rule change": rule_change,
    "poison": poison,
    "oversized": oversized,
    "transactions": transactions,
    "rejected produces": rejected_produces,
    "Redis out of memory": redis_out_of_memory,
    "Redis killed": partial(restart, "redis", "kill", "waiting for the store"),
    "SIGTERM": sigterm,
    "broker restarted": partial(restart, "kafka", "stop", "waiting for Kafka"),
    **{f"kill -9: {step}": partial(kill_at, step) for step in STEPS},
    "Redis restarted": partial(restart, "redis", "stop", "waiting for the store"),
    "Redis frozen": redis_frozen,
    "broker killed": partial(restart, "kafka", "kill", "waiting for Kafka"),
    "join and leave": join_and_leave,
    "worker frozen": worker_frozen,
    "Redis demoted": redis_demoted,
    "Redis emptied": redis_emptied,
    "takedown behind a flood": takedown_behind_a_flood,
    "partition added, and a replay": partition_added_and_replay,
    "open transaction": open_transaction,
    "broker restarted in a rebalance": broker_restarted_in_a_rebalance,
    "undeliverable answer": undeliverable,
}
