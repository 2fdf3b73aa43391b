import logging
import subprocess
from contextlib import closing

import pytest

from feedrank.state.memory import MemoryStore
from feedrank.worker import WorkerError, WorkerSettings, prepare_topics, running
from tests.services import free_port
from tests.services.redis_setups import Cluster
from tests.services.secure_kafka import PASSWORD, USER, SecureKafka
from tests.state.scenario import Feed, as_variables, feedrank, ids_in, one_line, request
from tests.worker.client import Client
from tests.worker.conftest import fresh_settings
from tests.worker.process import FEEDRANK, environment, worker_process

LOGIN = {"kafka_username": USER, "kafka_password": PASSWORD}


@pytest.fixture(scope="module")
def kafka(tmp_path_factory, certificates):
    with SecureKafka(tmp_path_factory.mktemp("kafka"), certificates) as kafka:
        yield kafka


@pytest.fixture
def ways(kafka, certificates):
    tls = {"kafka_ca_file": certificates.authority}
    own = {"kafka_cert_file": certificates.client, "kafka_key_file": certificates.client_key}
    sasl = {"brokers": kafka.at["SASL_SSL"], **tls, **LOGIN}
    clear = {"brokers": kafka.at["SASL_PLAINTEXT"], "kafka_tls": False, "kafka_sasl": "PLAIN", **LOGIN}
    return {
        "certificate": {"brokers": kafka.at["SSL"], **tls, **own},
        "no TLS": clear,
        **{name: {**sasl, "kafka_sasl": name} for name in ("PLAIN", "SCRAM-SHA-256", "SCRAM-SHA-512")},
    }


def open_client(kafka, settings):
    return closing(Client(settings.model_copy(update={"brokers": kafka.brokers})))


@pytest.mark.parametrize("way", ["certificate", "no TLS", "PLAIN", "SCRAM-SHA-256", "SCRAM-SHA-512"])
def test_the_worker_and_the_commands_get_through(way, ways, kafka, caplog):
    caplog.set_level(logging.DEBUG)
    settings = fresh_settings(**ways[way])
    prepare_topics(settings)
    with open_client(kafka, settings) as client, running(Feed(MemoryStore()).service, settings):
        client.send(settings.topics.candidates, request("u", 1), b"\xc1")
        assert ids_in(client.slates(1)[0].body)[0] == "i0"
        client.dead_letters(1)
    replay = feedrank("dead-letters", "replay", "--all", topic_prefix=settings.topic_prefix, **ways[way])
    assert replay.stdout == "replayed 1\n"
    assert PASSWORD not in caplog.text + repr(settings) + settings.model_dump_json()


def test_each_mistake_gives_one_line_with_no_secret(ways, kafka, certificates):
    scram, own = ways["SCRAM-SHA-512"], ways["certificate"]
    mistakes = [
        (scram | {"kafka_ca_file": None}, "is not trusted"),
        (scram | {"kafka_ca_file": certificates.stranger}, "is not trusted"),
        (scram | {"brokers": scram["brokers"].replace("127.0.0.1", "localhost")}, "Hostname mismatch"),
        (own | {"brokers": kafka.at["EXPIRED"]}, "certificate has expired"),
        (scram | {"kafka_password": "s3cret-but-wrong"}, "refused the login"),
        (ways["PLAIN"] | {"kafka_password": "s3cret-but-wrong"}, "refused the login"),
        (ways["no TLS"] | {"kafka_sasl": "SCRAM-SHA-256"}, "does not offer SCRAM-SHA-256"),
        (ways["no TLS"] | {"brokers": kafka.brokers}, "does not offer PLAIN"),
        (ways["no TLS"] | {"kafka_tls": None}, "closed the connection"),  # TLS is on unless it is turned off
        ({"brokers": scram["brokers"]}, "closed the connection"),
        ({"brokers": kafka.at["SASL_PLAINTEXT"]}, "closed the connection"),
        (own | {"kafka_cert_file": None, "kafka_key_file": None}, "closed the connection"),
        (scram | {"brokers": f"127.0.0.1:{free_port()}"}, "no Kafka broker answers"),
    ]
    for mistake, words in mistakes:
        given = {name: value for name, value in mistake.items() if value is not None}
        line = one_line(feedrank("dead-letters", "list", **given))
        assert words in line
        assert "s3cret" not in line
        with pytest.raises(WorkerError, match=words):
            prepare_topics(WorkerSettings(**given))


@pytest.mark.parametrize(
    ("settings", "words"),
    [
        ({"kafka_password": PASSWORD}, "together"),
        ({"kafka_sasl": PASSWORD}, "FEEDRANK_KAFKA_SASL"),
        ({"kafka_ca_file": __file__}, "PEM"),
        ({"kafka_ca_file": __file__, "kafka_tls": False}, "FEEDRANK_KAFKA_TLS is off"),
    ],
)
def test_a_wrong_setting_is_named(settings, words, kafka):
    line = one_line(feedrank("dead-letters", "list", brokers=kafka.brokers, **settings), status=2)
    assert words in line
    assert PASSWORD not in line


def test_the_worker_command_with_everything_secured(ways, kafka, certificates, tmp_path):
    settings = fresh_settings(**ways["SCRAM-SHA-512"])
    secrets = {"redis_ca_file": certificates.authority, "redis_password": "s3cret-of-redis"}
    with (
        Cluster(tmp_path, certificates=certificates, password=secrets["redis_password"]) as cluster,
        pytest.MonkeyPatch.context() as patch,
    ):
        variables = environment(settings, cluster.url) | as_variables(ways["SCRAM-SHA-512"] | secrets)
        for wrong in ("FEEDRANK_KAFKA_PASSWORD", "FEEDRANK_REDIS_PASSWORD"):
            run = subprocess.run(
                [FEEDRANK, "worker"], env=variables | {wrong: "s3cret"}, capture_output=True, timeout=120
            )
            [line] = run.stderr.decode().splitlines()
            assert (run.returncode, "refused the login" in line, "s3cret" in line) == (1, True, False)
        patch.setattr("tests.worker.process.environment", lambda *_: variables)
        with (
            worker_process(settings, cluster.url, tmp_path, "--create-topics"),
            open_client(kafka, settings) as c,
        ):
            c.send(settings.topics.candidates, request("u", 1))
            assert ids_in(c.slates(1)[0].body)[0] == "i0"
    assert "s3cret" not in (tmp_path / "worker.log").read_text()
