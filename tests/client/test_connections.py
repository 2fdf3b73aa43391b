"""Logins, TLS, and a broker that goes away."""

import logging

import pytest

from feedrank.client import BlockingClient, ClientError, NoAnswer
from tests.api.server import asking
from tests.client.conftest import reaching, with_topics, working
from tests.services.secure_kafka import PASSWORD, USER, SecureKafka
from tests.state.scenario import ids_in
from tests.worker.client import PATIENCE_SECONDS


@pytest.fixture(scope="module")
def kafka(tmp_path_factory, certificates):
    with SecureKafka(tmp_path_factory.mktemp("kafka"), certificates) as kafka:
        yield kafka


@pytest.fixture
def ways(kafka, certificates):
    tls, login = (
        {"kafka_ca_file": certificates.authority},
        {"kafka_username": USER, "kafka_password": PASSWORD},
    )
    own = {"kafka_cert_file": certificates.client, "kafka_key_file": certificates.client_key}
    return {
        "certificate": {"brokers": kafka.at["SSL"], **tls, **own},
        "scram": {"brokers": kafka.at["SASL_SSL"], "kafka_sasl": "SCRAM-SHA-512", **tls, **login},
        "no TLS": {"brokers": kafka.at["SASL_PLAINTEXT"], "kafka_sasl": "PLAIN", "kafka_tls": False, **login},
    }


def test_each_way_in_gets_a_slate(kafka, ways):
    with working(settings := with_topics(kafka.brokers)):
        for name, way in ways.items():
            with BlockingClient(**reaching(settings) | way) as client:
                client.send_items([{"id": name}])
                assert ids_in(client.rerank(asking(1, name), PATIENCE_SECONDS, fallback=False)) == [name]


def test_each_mistake_is_named_on_connecting(ways, caplog):
    caplog.set_level(logging.DEBUG)
    for way, words in [
        (ways["scram"] | {"kafka_password": f"not-{PASSWORD}"}, "refused the login"),
        (ways["scram"] | {"kafka_ca_file": None}, "not trusted"),
        (ways["no TLS"] | {"kafka_sasl": "SCRAM-SHA-256"}, "SASL mechanism"),
    ]:
        with pytest.raises(ClientError, match=words):
            BlockingClient(**way, connect_timeout=PATIENCE_SECONDS).connect()
    assert PASSWORD not in caplog.text


def test_while_kafka_is_away_calls_fall_back_and_afterwards_they_get_slates(kafka):
    settings = with_topics(kafka.brokers)
    with BlockingClient(**reaching(settings), kafka_options={"message.timeout.ms": 5000}) as early:
        kafka.stop()
        with BlockingClient(**reaching(settings), connect_timeout=0) as late:
            assert all(each.rerank(asking(1, "a"), 0.05)["fallback"] for each in (early, late))
            with pytest.raises(NoAnswer, match="not confirmed"):
                early.send_items([{"id": "a", "deleted": True}])
            kafka.start()
            with working(settings):
                for client in (early, late):
                    assert ids_in(client.rerank(asking(2, "b"), PATIENCE_SECONDS, fallback=False)) == ["b"]
                    assert client.waiting == 0
