"""Logins, TLS and faults of the schema registry."""

import subprocess
import sys
import tempfile
from base64 import b64encode
from contextlib import closing

import msgpack
import pytest
from pydantic import ValidationError

from feedrank.formats.record_reader import RecordReader
from feedrank.formats.registry import registry as registry_module
from feedrank.formats.registry.errors import RegistryError, RegistryUnavailable
from feedrank.formats.registry.registry import Registry
from feedrank.formats.registry.settings import RegistrySettings
from feedrank.messages import BadInput
from tests.services.stand_in_registry import StandInRegistry, guid_of
from tests.worker.process import FEEDRANK, worker_process
from tests.worker.schemas.writers import Writers


def connected(url, **more):
    settings = {f"schema_registry_{name}": value for name, value in more.items()}
    return closing(Registry(RegistrySettings(schema_registry=url, **settings)))


@pytest.fixture
def item(stand_in):
    with closing(Writers(stand_in.url)) as writers:
        return writers.avro("item", {"id": "a"})


def test_a_login_is_sent_and_never_shown():
    with StandInRegistry(login="me:p:ss@word") as server:
        with connected(server.url, username="me", password="p:ss@word") as registry:
            registry.check()
        with (
            connected(server.url, username="me", password="hunter2") as registry,
            pytest.raises(RegistryError) as caught,
        ):
            registry.check()
    assert type(caught.value) is RegistryError
    assert str(caught.value).endswith(
        "refused the login; check FEEDRANK_SCHEMA_REGISTRY_USERNAME and FEEDRANK_SCHEMA_REGISTRY_PASSWORD"
    )


@pytest.mark.parametrize(
    "url", ["https://me:hunter2@host", "hunter2", "http://a,ftp://hunter2", "http://a:99999"]
)
def test_a_bad_url_is_refused_without_being_quoted(url):
    with pytest.raises(ValidationError) as caught:
        RegistrySettings(schema_registry=url)
    assert url not in str(caught.value)


def test_tls_takes_a_private_authority_and_checks_both_ends(certificates):
    own = {"cert_file": certificates.client, "key_file": certificates.client_key}
    with StandInRegistry(certificates=certificates) as server:
        with connected(server.url, ca_file=certificates.authority, **own) as registry:
            registry.check()
        for url, files, problem in [
            (server.url, {"ca_file": certificates.stranger, **own}, "is not trusted"),
            (
                server.url.replace("127.0.0.1", "localhost"),
                {"ca_file": certificates.authority, **own},
                "is not trusted",
            ),
            (server.url, {"ca_file": certificates.authority}, "CERT_FILE|does not answer"),
        ]:
            with connected(url, **files) as registry, pytest.raises(RegistryError, match=problem):
                registry.check()


def test_the_next_url_is_tried_when_one_fails(stand_in, item):
    with StandInRegistry() as broken, connected(f"{broken.url}, {stand_in.url}") as registry:
        broken.fault = 503, b""
        assert registry.schema(1).format == "avro"


@pytest.mark.parametrize(
    "fault",
    [
        (500, {"error_code": 50001, "message": "store"}),
        (429, b""),
        (404, b"<html>no backend</html>"),
        (404, {"error_code": 404, "message": "HTTP 404 Not Found"}),
        (403, b"blocked"),
        (200, b"<html>sign in</html>"),
        (200, b""),
        (200, {"status": "ok"}),
    ],
)
def test_only_the_registrys_own_no_condemns_a_record(stand_in, item, fault, monkeypatch):
    monkeypatch.setattr(registry_module, "RETRY_SECONDS", 0)
    with connected(stand_in.url) as registry:
        stand_in.fault = fault
        with pytest.raises(RegistryUnavailable):
            registry.schema(1)
        registry.retry_if_due()
        assert registry.outage
        stand_in.fault = None
        registry.retry_if_due()
        assert (registry.outage, registry.schema(1).format) == (None, "avro")


def test_a_flood_with_an_unknown_id_is_one_call_and_the_id_may_come_later(stand_in, monkeypatch):
    with connected(stand_in.url) as registry, closing(Writers(stand_in.url)) as writers:
        for _ in range(100):
            with pytest.raises(BadInput, match="schema 1"):
                registry.schema(1)
        assert len(stand_in.calls) == 1
        writers.avro("item", {"id": "a"})
        later = registry_module.time.monotonic() + registry_module.REFUSAL_SECONDS
        monkeypatch.setattr(registry_module.time, "monotonic", lambda: later)
        assert registry.schema(1).format == "avro"


def test_a_schemas_guid_may_be_in_a_header(stand_in, item):
    headers = [("__value_schema_id", b"\1" + guid_of(1).bytes)]
    with connected(stand_in.url) as registry:
        reader = RecordReader("msgpack", registry=registry)
        assert msgpack.unpackb(reader.message(item[5:], headers, "items")[0]) == {"id": "a"}
        as_json = [*headers, ("content-type", b"application/json")]
        assert reader.message(b"{}", as_json, "items") == (b"{}", "json")


def test_a_user_who_may_not_write_can_answer_once_the_schema_is_there(stand_in):
    with connected(stand_in.url) as admin, connected(stand_in.url) as user:
        admin.answer_format("avro")
        stand_in.registration_fault = 403, {"error_code": 40301, "message": "denied"}
        assert user.answer_format("avro").name == "avro"
        with pytest.raises(
            BadInput, match=r"cannot register the answer's schema as feedrank\.protobuf\.Slate"
        ):
            user.answer_format("protobuf")


def test_a_schema_that_cannot_be_compiled_for_want_of_a_folder_is_waited_for(stand_in, monkeypatch, tmp_path):
    with connected(stand_in.url) as registry:
        monkeypatch.setattr(tempfile, "tempdir", str(tmp_path / "absent"))
        with pytest.raises(RegistryUnavailable, match="temporary folder"):
            registry.answer_format("protobuf")


@pytest.mark.slow
@pytest.mark.parametrize(
    ("lacking", "text"),
    [
        ("authlib", "--schema-registry needs the avro or the protobuf extra"),
        ("fastavro", "schema 1 needs the avro extra"),
    ],
)
def test_a_missing_extra_is_named(stand_in, item, lacking, text):
    code = f"""
import sys
sys.modules[{lacking!r}] = None
from feedrank.formats.registry.registry import Registry, RegistrySettings
Registry(RegistrySettings(schema_registry={stand_in.url!r})).schema(1)"""
    assert (
        text
        in subprocess.run([sys.executable, "-c", code], capture_output=True, text=True).stderr.splitlines()[
            -1
        ]
    )


def test_a_login_that_is_rotated_ends_the_workers_and_commits_nothing(
    client, settings, empty_redis, tmp_path, stand_in, item
):
    stand_in.login = "me:hunter2"
    login = ["FEEDRANK_SCHEMA_REGISTRY_USERNAME=me", "FEEDRANK_SCHEMA_REGISTRY_PASSWORD=hunter2"]
    program = ["env", f"FEEDRANK_SCHEMA_REGISTRY={stand_in.url}", *login, FEEDRANK]
    with worker_process(settings, empty_redis, tmp_path, "--processes", "2", program=program) as process:
        stand_in.login = "me:new"
        client.send(client.topics.items, item)
        assert process.wait(60) == 1
    assert process.logged("refused the login") and not process.logged("hunter2")
    assert not process.logged(b64encode(b"me:hunter2").decode())
    assert client.committed(client.topics.items) == client.count(client.topics.dead_letter) == 0
