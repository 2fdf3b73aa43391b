"""Before the worker starts: check that Kafka answers and has the topics, and create them if asked."""

import asyncio
import logging
from contextlib import AbstractAsyncContextManager
from typing import NamedTuple

from aiokafka.admin import AIOKafkaAdminClient, NewTopic
from aiokafka.admin.config_resource import ConfigResource, ConfigResourceType
from aiokafka.errors import (
    GroupAuthorizationFailedError,
    KafkaError,
    NoError,
    TopicAlreadyExistsError,
    for_code,
)

from feedrank.worker.errors import WorkerError
from feedrank.worker.kafka.clients import run_on_kafka, started
from feedrank.worker.outgoing import MAX_RECORD_BYTES
from feedrank.worker.settings import WorkerSettings

log = logging.getLogger(__name__)

REQUEST_TIMEOUT_MS = 10_000
MAX_REPLICAS = 3
TOPIC_CONFIG = {
    # Item updates are partial, so compaction would lose fields. The broker's default may be to compact.
    "cleanup.policy": "delete",
    "max.message.bytes": str(MAX_RECORD_BYTES),
}


class Findings(NamedTuple):
    # The max.message.bytes of each topic that answers go to.
    limits: dict[str, int]
    # Whether the group has ever applied an item or an event.
    has_applied_state: bool


def prepare_topics(settings: WorkerSettings) -> Findings:
    """Blocks until all the topics are known to exist. Raises `WorkerError`."""
    return run_on_kafka(settings, _prepare(settings))


def kafka_is_whole(settings: WorkerSettings) -> bool:
    """Blocks. Whether a new connection finds a leader for each partition of the topics."""

    async def describe() -> bool:
        async with _admin(settings) as admin:
            topics = [each for each in await admin.describe_topics() if each["topic"] in settings.all_topics]
        return all(partition["leader"] >= 0 for topic in topics for partition in topic["partitions"])

    try:
        return asyncio.run(describe())
    except KafkaError, OSError:
        return False


def _admin(settings: WorkerSettings) -> AbstractAsyncContextManager[AIOKafkaAdminClient]:
    return started(AIOKafkaAdminClient, settings, request_timeout_ms=REQUEST_TIMEOUT_MS)


async def _prepare(settings: WorkerSettings) -> Findings:
    async with _admin(settings) as admin:
        existing = set(await admin.list_topics())
        missing = [topic for topic in settings.all_topics if topic not in existing]
        if missing and not settings.create_topics:
            raise WorkerError(f"Kafka has no topic {', '.join(missing)}; create with --create-topics")
        has_applied_state = await _has_applied_state(admin, settings)
        if missing:
            await _create(admin, missing, settings.partitions)
        if "compact" in (await _config(admin, settings.topics.items, "cleanup.policy") or ""):
            log.warning(
                "%s is compacted: item updates are partial, so a replay of it will lack fields."
                " Set cleanup.policy=delete",
                settings.topics.items,
            )
        limits = {topic: await _config(admin, topic, "max.message.bytes") for topic in settings.answer_topics}
    return Findings({topic: int(limit) for topic, limit in limits.items() if limit}, has_applied_state)


async def _create(admin: AIOKafkaAdminClient, topics: list[str], partitions: int) -> None:
    replicas = min(MAX_REPLICAS, len((await admin.describe_cluster())["brokers"]))
    response = await admin.create_topics(
        [NewTopic(topic, partitions, replicas, topic_configs=TOPIC_CONFIG) for topic in topics]
    )
    for topic, code, message in response.topic_errors:
        # Workers that start together race to create the topics, and either may win.
        if for_code(code) not in (NoError, TopicAlreadyExistsError):
            raise WorkerError(f"Kafka refused to create {topic}: {message or for_code(code).__name__}")
    log.info("created %s", ", ".join(topics))


async def _config(admin: AIOKafkaAdminClient, topic: str, name: str) -> str | None:
    """None if the topic is too new for the broker to know, or this user may not read its settings."""
    [response] = await admin.describe_configs([ConfigResource(ConfigResourceType.TOPIC, topic, {name: None})])
    [described] = response.to_object()["resources"]
    return next((entry["config_value"] for entry in described["config_entries"]), None)


async def _has_applied_state(admin: AIOKafkaAdminClient, settings: WorkerSettings) -> bool:
    try:
        offsets = await admin.list_consumer_group_offsets(settings.group)
    except GroupAuthorizationFailedError as error:
        raise WorkerError(f"Kafka does not let this user use the group {settings.group}") from error
    except KafkaError:  # a new cluster has no coordinator yet
        return False
    state_topics = settings.topics.items, settings.topics.events
    return any(partition.topic in state_topics and at.offset > 0 for partition, at in offsets.items())
