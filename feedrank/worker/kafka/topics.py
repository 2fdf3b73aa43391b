"""Before the worker starts: check that Kafka has the topics and will take the answers, and create topics."""

import logging
import time
from collections.abc import Mapping
from typing import Any, NamedTuple

from confluent_kafka import KafkaError, KafkaException, TopicCollection
from confluent_kafka.admin import AclOperation, ConfigResource, NewTopic

from feedrank.worker.errors import WorkerError
from feedrank.worker.kafka.clients import PATIENCE_SECONDS, Clients, Place, text_of
from feedrank.worker.kafka.cluster import Cluster, connected
from feedrank.worker.outgoing import MAX_RECORD_BYTES
from feedrank.worker.settings import WorkerSettings

log = logging.getLogger(__name__)

MAX_REPLICAS = 3
TOPIC_CONFIG = {
    # Item updates are partial, so compaction would lose fields. The broker's default may be to compact.
    "cleanup.policy": "delete",
    "max.message.bytes": str(MAX_RECORD_BYTES),
}


class AnswerTopics(NamedTuple):
    """What the topics that answers go to will refuse. Knowing it, the worker does not record such a slate."""

    limits: Mapping[str, int] = {}  # max.message.bytes
    compacted: frozenset[str] = frozenset()  # these take no record without a key


def prepare_topics(settings: WorkerSettings) -> AnswerTopics:
    """Blocks until all the topics are known to exist. Raises `WorkerError`."""
    with connected(settings) as cluster:
        if missing := _missing(cluster, settings.all_topics):
            _create(cluster, missing, settings)
        _check_permissions(cluster, settings)
        _check_group(cluster, settings)
        configs = _configs(cluster, [settings.topics.items, *settings.output_topics])
    compacted = {topic for topic, config in configs.items() if "compact" in config["cleanup.policy"].value}
    _check_compaction(compacted, settings)
    known = [topic for topic in settings.answer_topics if topic in configs]
    limits = {topic: int(configs[topic]["max.message.bytes"].value) for topic in known}
    return AnswerTopics(limits, frozenset(compacted.intersection(known)))


def places_of(cluster: Cluster, topic: str) -> list[Place]:
    """For a command. Raises `WorkerError`."""
    if not (places := cluster.places([topic])):
        raise WorkerError(f"Kafka has no topic {topic}; check --topic-prefix")
    return places


def kafka_is_whole(settings: WorkerSettings) -> bool:
    """Blocks. Whether a new connection finds a leader for each partition of the topics."""
    try:
        topics = Cluster(Clients(settings)).partitions(settings.all_topics)
    except KafkaException:
        return False
    return all(each.leader >= 0 for partitions in topics.values() for each in partitions.values())


def _missing(cluster: Cluster, topics: list[str]) -> list[str]:
    found = cluster.partitions(topics)
    return [topic for topic in topics if not found.get(topic)]


def _create(cluster: Cluster, topics: list[str], settings: WorkerSettings) -> None:
    if not settings.create_topics:
        absent = f"Kafka has no topic {', '.join(topics)}"
        hint = ", or hides it from this user" if settings.kafka_sasl or settings.kafka_cert_file else ""
        raise WorkerError(f"{absent}{hint}; create with --create-topics")
    replicas = min(MAX_REPLICAS, len(cluster.admin.list_topics(topics[0], PATIENCE_SECONDS).brokers))
    new = [NewTopic(topic, settings.partitions, replicas, config=TOPIC_CONFIG) for topic in topics]
    for topic, creation in cluster.admin.create_topics(new, request_timeout=PATIENCE_SECONDS).items():
        # Workers that start together race to create the topics, and either may win.
        if (error := creation.exception()) and error.args[0].code() != KafkaError.TOPIC_ALREADY_EXISTS:
            raise WorkerError(f"Kafka refused to create {topic}: {text_of(error)}")
    give_up_at = time.monotonic() + PATIENCE_SECONDS
    while _missing(cluster, topics) and time.monotonic() < give_up_at:  # brokers hear of it a moment later
        time.sleep(0.05)
    log.info("created %s", ", ".join(topics))


def _check_permissions(cluster: Cluster, settings: WorkerSettings) -> None:
    answers = cluster.admin.describe_topics(
        TopicCollection(settings.all_topics),
        include_authorized_operations=True,
        request_timeout=PATIENCE_SECONDS,
    )
    for topic, answer in answers.items():
        needed = AclOperation.WRITE if topic in settings.output_topics else AclOperation.READ
        allowed = None if answer.exception() else answer.result().authorized_operations
        if allowed and not {needed, AclOperation.ALL}.intersection(allowed):  # some services do not tell
            raise WorkerError(
                f"Kafka does not let this user {needed.name.lower()} {topic}; add an ACL for it"
            )


def _check_group(cluster: Cluster, settings: WorkerSettings) -> None:
    try:
        cluster.bookmarks([(settings.topics.items, 0)])
    except KafkaException as error:
        if error.args[0].code() == KafkaError.GROUP_AUTHORIZATION_FAILED:
            raise WorkerError(f"Kafka does not let this user use the group {settings.group}") from error


def _configs(cluster: Cluster, topics: list[str]) -> dict[str, dict[str, Any]]:
    """Without the topics whose settings this user may not read."""
    resources = [ConfigResource("topic", topic) for topic in topics]
    answers = cluster.admin.describe_configs(resources, request_timeout=PATIENCE_SECONDS)
    found = {each.name: answer.result() for each, answer in answers.items() if not answer.exception()}
    return {topic: config for topic, config in found.items() if TOPIC_CONFIG.keys() <= config.keys()}


def _check_compaction(compacted: set[str], settings: WorkerSettings) -> None:
    for topic in sorted(compacted):
        if topic == settings.topics.dead_letter:
            harm = "it would keep only the last letter of each key"
        elif topic == settings.topics.items:
            harm = "item updates are partial, so a replay of it will lack fields"
        else:
            harm = "a request without a key cannot be answered there"
        problem = f"{topic} is compacted: {harm}. Set cleanup.policy=delete"
        if topic == settings.topics.dead_letter:
            raise WorkerError(problem)
        log.warning("%s", problem)
