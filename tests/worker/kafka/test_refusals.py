"""What Kafka will never take, and topics that go away, on a broker with ACLs that also creates topics."""

import time
from contextlib import closing

import pytest
from confluent_kafka.admin import (
    AclBinding,
    AclOperation,
    AclPermissionType,
    AlterConfigOpType,
    ResourcePatternType,
    ResourceType,
)

from feedrank.worker import WorkerError, prepare_topics, running
from tests.services import KafkaServer
from tests.state.scenario import feedrank
from tests.worker.client import Client, wait_until
from tests.worker.conftest import fresh_settings
from tests.worker.echo_service import request

CONFIG = {
    "auto.create.topics.enable": "true",
    "authorizer.class.name": "org.apache.kafka.metadata.authorizer.StandardAuthorizer",
    "allow.everyone.if.no.acl.found": "true",
}


@pytest.fixture(scope="module")
def kafka(tmp_path_factory):
    with KafkaServer(tmp_path_factory.mktemp("kafka"), config=CONFIG) as kafka:
        yield kafka


@pytest.fixture
def settings(kafka):
    settings = fresh_settings(kafka.brokers)
    return settings.model_copy(update={"reply_topics": (f"{settings.group}.replies",)})


def to_replies(settings):
    return [("kafka_replyTopic", settings.reply_topics[0].encode())]


def forbid_writing(client, topic):
    rules = [(AclOperation.ALL, AclPermissionType.ALLOW), (AclOperation.WRITE, AclPermissionType.DENY)]
    acls = [
        AclBinding(ResourceType.TOPIC, topic, ResourcePatternType.LITERAL, "User:*", "*", *rule)
        for rule in rules
    ]
    for creation in client.admin.create_acls(acls).values():
        creation.result()
    time.sleep(0.5)  # the broker applies them a moment later


def compact(client, topic):
    client.configure(topic, {"cleanup.policy": "compact"}, AlterConfigOpType.SET)
    time.sleep(0.5)


@pytest.mark.parametrize("spoil", [forbid_writing, compact])
def test_an_answer_that_its_reply_topic_refuses_is_refused_alone(client, service, settings, spoil):
    with running(service, settings):
        spoil(client, settings.reply_topics[0])
        records = [(request(0), {"headers": to_replies(settings)}), (request(1), {})]
        client.send_each(client.topics.candidates, records)
        answers = {each.body["request_id"]: each.body for each in client.slates(2)}
        assert (settings.reply_topics[0] in answers[0]["error"], "error" in answers[1]) == (True, False)
        assert client.dead_letters(1)[0].body == request(0)
        wait_until(lambda: client.committed(client.topics.candidates) == 2)


def test_topics_that_are_compacted_under_a_worker_still_get_errors_and_letters(client, service, settings):
    with running(service, settings):
        compact(client, client.topics.slates)
        compact(client, client.topics.dead_letter)
        records = [(request(n), {"partition": 0, "key": b"k" if n % 2 else None}) for n in range(10)]
        client.send_each(client.topics.candidates, records)
        assert {each.body["request_id"]: "error" in each.body for each in client.slates(10)} == {
            n: n % 2 == 0 for n in range(10)
        }
        assert len({letter.key for letter in client.dead_letters(5)}) == 5


def test_a_request_without_a_key_for_a_compacted_topic_is_not_reranked(client, service, settings, caplog):
    compact(client, settings.reply_topics[0])
    with running(service, settings, answer_topics=prepare_topics(settings)):
        client.send(client.topics.candidates, request(0), headers=to_replies(settings))
        assert "no record without a key" in client.slates(1)[0].body["error"]
    assert (service.applied, "is compacted" in caplog.text) == ([], True)


def test_dead_letters_that_cannot_be_written_hold_up_no_slate_and_are_not_committed(
    client, service, settings
):
    with running(service, settings) as worker:
        forbid_writing(client, client.topics.dead_letter)
        client.send(client.topics.candidates, b"\xc1", partition=0)
        wait_until(lambda: worker.metrics.registry.get_sample_value("feedrank_sends_refused"))
        client.send(client.topics.candidates, request(1), partition=0)
        client.slates(1)
    assert client.committed(client.topics.candidates) == 0


@pytest.mark.parametrize(
    ("spoil", "words"), [(forbid_writing, "does not let this user write"), (compact, "is compacted")]
)
def test_the_start_names_an_output_topic_that_is_unfit(client, settings, spoil, words):
    spoil(client, client.topics.dead_letter)
    with pytest.raises(WorkerError, match=words) as refusal:
        prepare_topics(settings)
    assert client.topics.dead_letter in str(refusal.value)


def test_deleted_topics_are_not_made_again_and_are_used_once_someone_does(client, service, settings, caplog):
    gone = [client.topics.events, client.topics.slates]
    with running(service, settings) as worker:
        for deletion in client.admin.delete_topics(gone).values():
            deletion.result()
        client.send(client.topics.candidates, request(0))
        wait_until(lambda: worker.status.not_ready == "waiting for Kafka" and "is gone" in caplog.text)
        time.sleep(3)
        feedrank("dead-letters", "list", brokers=settings.brokers, topic_prefix="typo")
        assert not {*gone, "typo.dead-letter"} & client.admin.list_topics(timeout=10).topics.keys()
        prepare_topics(settings)
        with closing(Client(settings)) as fresh:
            fresh.send(client.topics.events, {"type": "forget", "user_id": "u"})
            assert fresh.slates(1)[0].body["request_id"] == 0
        wait_until(lambda: service.seen("event"))
