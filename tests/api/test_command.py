"""Starting, reloading, mapping, tracing and stopping."""

import json
import sys
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest

from tests.api.server import MSGPACK, asking, failure_of, reply_on, serving
from tests.services import free_port
from tests.worker.client import PATIENCE_SECONDS, wait_until

pytestmark = pytest.mark.slow

MAPPING = """
timezone: Europe/Oslo
items: {envelope: debezium, fields: {id: video_id, creator: author.id}, lists: {topics: "|"}}
events: {fields: {type: action, item_id: video_id}, types: {hide: dismiss, block: mute, ping: ignore}}
requests: {fields: {request_id: rid, candidates: results}, candidate_fields: {id: video_id, score: p}}
"""
TELLING_MODULES = """
import atexit, sys
needless = {"faust", "opentelemetry.sdk.trace"}
atexit.register(lambda: print("loaded:", *needless & sys.modules.keys(), file=sys.stderr))
from feedrank.cli import main
main()
"""
TRACE, PARENT = "0af7651916cd43dd8448eb211c80319c", "b7ad6b7169203331"
TRACED = {"traceparent": f"00-{TRACE}-{PARENT}-01", "tracestate": "shop=1"}


def test_each_mistake_ends_the_start_with_one_line(tmp_path, server):
    (tmp_path / "bad.yaml").write_text("sise: 3\n")
    for flags, status, words in [
        (["--processes", 2], 2, "--processes needs --redis-url"),
        (["--port", server.port], 1, "already in use; check --host and --port"),
        (["--rules", "bad.yaml"], 1, "size"),
        (["--mapping", "missing.yaml"], 1, "missing.yaml"),
        (["--redis-url", f"redis://127.0.0.1:{free_port()}"], 1, "cannot be reached"),
    ]:
        found, line = failure_of(tmp_path, *flags)
        assert found == status and words in line


def test_changed_rules_are_used_and_broken_ones_are_not(tmp_path):
    (rules := tmp_path / "rules.yaml").write_text("size: 1\n")
    with serving(tmp_path, "--rules", rules) as server:
        assert server.post("rerank", asking(1, "a", "b", "c")).ids == ["a"]
        rules.write_text("size: 2\n")
        server.wait_for_log("using rules", 2)
        rules.write_text("size: many\n")
        wait_until(lambda: server.metric("rules_refused"))
        assert server.post("rerank", asking(2, "a", "b", "c")).ids == ["a", "b"]


def test_a_mapping_holds_for_all_three_calls(tmp_path):
    (tmp_path / "mapping.yaml").write_text(MAPPING)
    rows = [
        {"op": "d", "before": {"video_id": 1}, "after": None},
        {"op": "u", "before": None, "after": {"video_id": 2, "deleted": True, "embedding": "bad"}},
        {"op": "c", "after": {"video_id": 3, "author": {"id": "loud"}}},
        {"op": "c", "after": {"video_id": 4, "topics": "war|peace"}},
    ]
    events = [
        {"action": "block", "user_id": "u", "creator": "loud"},
        {"action": "block", "user_id": "u", "topic": "war"},
        {"action": "HIDE", "user_id": "u", "video_id": 5, "time": "2024-01-02 10:00:00"},
        {"action": "ping", "user_id": "u"},
    ]
    results = [{"video_id": number, "p": number} for number in range(1, 8)]
    with serving(tmp_path, "--mapping", "mapping.yaml") as server:
        assert [each["index"] for each in server.post("items", rows).body["refused"]] == [1]
        assert server.post("events", events, MSGPACK).body == {"applied": 3, "ignored": 1, "refused": []}
        for headers in ({}, MSGPACK):
            reply = server.post("rerank", {"rid": "r", "user_id": "u", "results": results}, headers)
            assert reply.ids == [7, 6]
            assert reply.headers["Content-Type"] == headers.get("Content-Type", "application/json")


def test_sigterm_finishes_the_call_in_progress(tmp_path):
    body = json.dumps(asking(1, "a")).encode()
    with serving(tmp_path) as server, server.connect() as busy, server.connect() as probe:
        busy.request("POST", "/v1/rerank", body[:5], {"Content-Length": str(len(body))})

        def readiness():
            probe.request("GET", "/readyz")
            return reply_on(probe).body

        assert readiness() == "ready\n"
        server.terminate()
        wait_until(lambda: readiness() == "stopping\n")
        busy.send(body[5:])
        assert reply_on(busy).ids == ["a"]
        assert server.wait(PATIENCE_SECONDS) == 0
    assert [entry["level"] for entry in server.entries()] == ["info"] * 4


def test_it_loads_neither_faust_nor_tracing(tmp_path):
    with serving(tmp_path, program=(sys.executable, "-c", TELLING_MODULES)) as server:
        assert "traceparent" not in server.post("rerank", asking(1, "a"), TRACED).headers
        server.terminate()
        server.wait(PATIENCE_SECONDS)
    assert server.log.read_text().splitlines()[-1] == "loaded:"


@contextmanager
def collector():
    """Yields its URL, and the spans that it has been sent."""
    spans = []

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            sent = ExportTraceServiceRequest.FromString(self.rfile.read(int(self.headers["Content-Length"])))
            spans.extend(span for each in sent.resource_spans for span in each.scope_spans[0].spans)
            self.send_response(200)
            self.end_headers()

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}", spans
        finally:
            server.shutdown()


def test_a_trace_continues_through_a_span_to_the_answer(tmp_path):
    with collector() as (url, spans), serving(tmp_path, OTEL_EXPORTER_OTLP_ENDPOINT=url) as server:
        replies = [server.post("rerank", each, TRACED) for each in (asking(1, "a"), asking(2, size=-1))]
        assert server.post("rerank", asking(3), {"traceparent": "\xff", "tracestate": "\xff"}).status == 200
        server.terminate()
        assert server.wait(PATIENCE_SECONDS) == 0
    for reply, span in zip(replies, spans[:2], strict=True):
        assert (span.trace_id.hex(), span.parent_span_id.hex()) == (TRACE, PARENT)
        assert reply.headers["traceparent"] == f"00-{TRACE}-{span.span_id.hex()}-01"
        assert reply.headers["tracestate"] == "shop=1"
    assert [bool(span.status.code) for span in spans] == [False, True, False]
