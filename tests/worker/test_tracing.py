"""A request's trace goes on through the worker, to a receiver of OTLP and to its answer."""

import os
import subprocess
import sys
import threading
import time
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest

from feedrank.worker import WorkerError
from feedrank.worker.health.tracing import tracing_if_asked_for
from tests.worker.process import worker_process
from tests.worker.requests import page

TRACE, PARENT = "0af7651916cd43dd8448eb211c80319c", "b7ad6b7169203331"


class _Receiver(BaseHTTPRequestHandler):
    def do_POST(self):
        assert self.path == "/v1/traces"
        self.server.bodies.append(self.rfile.read(int(self.headers["Content-Length"])))
        self.send_response(self.server.status)
        self.end_headers()

    def log_message(self, *_):
        pass


@pytest.fixture(autouse=True)
def without_inherited_settings(monkeypatch):
    for name in [name for name in os.environ if name.startswith("OTEL_")]:
        monkeypatch.delenv(name)


@pytest.fixture
def receiver(monkeypatch):
    with HTTPServer(("127.0.0.1", 0), _Receiver) as server:
        server.bodies, server.status = [], 200
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        monkeypatch.setenv("OTEL_EXPORTER_OTLP_ENDPOINT", f"http://127.0.0.1:{server.server_port}")
        yield server
        server.shutdown()


def traced(flags="01"):
    return [("traceparent", f"00-{TRACE}-{PARENT}-{flags}".encode()), ("tracestate", b"vendor=1")]


def test_a_trace_continues_to_the_answer(client, settings, empty_redis, tmp_path, receiver):
    sent = [
        (page("r1"), traced()),
        (page("secret request", size=-1), traced()),
        (page("r3"), traced("00")),
        (page("r4"), [("traceparent", b"\xff broken"), ("tracestate", None)]),
        (page("r5"), []),
    ]
    with worker_process(settings, empty_redis, tmp_path) as process:
        began = time.time_ns()
        client.send_each(client.topics.candidates, [(v, {"headers": h, "key": b"k"}) for v, h in sent])
        answers, ended = [dict(each.headers) for each in client.slates(5)], time.time_ns()
        process.terminate()
        assert process.wait(30) == 0
    exports = [
        each for body in receiver.bodies for each in ExportTraceServiceRequest.FromString(body).resource_spans
    ]
    served, refused, *roots = [span for each in exports for scope in each.scope_spans for span in scope.spans]
    for span, headers in zip((served, refused), answers, strict=False):
        assert (span.trace_id.hex(), span.parent_span_id.hex(), span.kind) == (
            TRACE,
            PARENT,
            span.SPAN_KIND_CONSUMER,
        )
        assert headers == {
            "traceparent": f"00-{TRACE}-{span.span_id.hex()}-01".encode(),
            "tracestate": b"vendor=1",
        }
        assert began < span.start_time_unix_nano < span.end_time_unix_nano < ended
    assert {each.key: each.value.int_value for each in served.attributes}["feedrank.items"] == 2
    assert (served.status.code, refused.status.code) == (0, refused.status.STATUS_CODE_ERROR)
    assert answers[2]["traceparent"].startswith(f"00-{TRACE}".encode()) and answers[2][
        "traceparent"
    ].endswith(b"-00")
    assert [span.parent_span_id for span in roots] == [b"", b""] and answers[4] == {}
    assert client.dead_letters(1)[0].headers[:2] == traced()
    assert b"secret" not in b"".join(receiver.bodies)
    assert {a.key: a.value.string_value for a in exports[0].resource.attributes}["service.name"] == "feedrank"


def test_a_receiver_that_fails_holds_up_neither_answers_nor_the_stop(
    client, settings, empty_redis, tmp_path, receiver
):
    receiver.status = 503
    with worker_process(settings, empty_redis, tmp_path) as process:
        client.send(client.topics.candidates, *map(page, range(600)), headers=traced())
        client.slates(600)
        process.terminate()
        assert process.wait(30) == 0
    assert receiver.bodies and process.entries()


def test_opentelemetrys_own_variables_decide(monkeypatch, receiver):
    for name, value in [("OTEL_SDK_DISABLED", "TRUE"), ("OTEL_TRACES_EXPORTER", "none")]:
        with monkeypatch.context() as changes:
            changes.setenv(name, value)
            assert tracing_if_asked_for() is None
    monkeypatch.setenv("OTEL_EXPORTER_OTLP_PROTOCOL", "grpc")
    with pytest.raises(WorkerError, match="http/protobuf"):
        tracing_if_asked_for()


@pytest.mark.slow
def test_a_plain_worker_loads_no_extra():
    code = """
import sys
from feedrank.worker import WorkerSettings, process
assert process.tracing_if_asked_for() is None and WorkerSettings().open_reader().changes_nothing
print(*sys.modules)"""
    loaded = subprocess.run(
        [sys.executable, "-c", code], capture_output=True, text=True, check=True
    ).stdout.split()
    assert not {
        "opentelemetry.sdk.trace",
        "fastavro",
        "google.protobuf",
        "confluent_kafka.schema_registry",
    } & set(loaded)
