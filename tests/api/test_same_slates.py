"""The same messages give the same slates through every interface."""

import pytest

from feedrank import Reranker, sample
from feedrank.client import BlockingClient
from feedrank.rules import load_rules
from feedrank.service import Options, Service
from feedrank.worker import running
from tests import workload
from tests.api.server import MSGPACK, asking, serving
from tests.client.conftest import reaching, with_topics
from tests.worker.client import PATIENCE_SECONDS

ITEMS, EVENTS, REQUESTS = map(workload.read, (sample.ITEMS, sample.EVENTS, sample.REQUESTS))
ITEMS.append({"id": REQUESTS[0]["candidates"][0]["id"], "deleted": True})
REQUESTS += [
    REQUESTS[0],
    REQUESTS[1] | {"request_id": "why", "explain": True},
    asking(7, "é", 8, "8", "", time=REQUESTS[0]["time"]),
    {
        "request_id": "columns",
        "candidates": {"id": [1, 2], "score": [1, "2"], "payload": [{"k": [1.5]}, None]},
    },
]


@pytest.fixture(scope="module")
def expected():
    reranker = Reranker(sample.RULES, ITEMS, EVENTS)
    slates = list(map(reranker.rerank, REQUESTS))
    assert slates[0]["dropped"] == {"withdrawn": 1} and all(slate["items"] for slate in slates)
    return slates


@pytest.mark.parametrize(("headers", "store"), [({}, "memory"), ({}, "redis"), (MSGPACK, "redis")])
def test_over_http(expected, redis_url, tmp_path, headers, store):
    flags = ["--redis-url", redis_url, "--namespace", tmp_path.name] if store == "redis" else []
    with serving(tmp_path, "--rules", sample.RULES, *flags) as server:
        assert server.post("items", ITEMS, headers).body["applied"] == len(ITEMS)
        assert server.post("events", EVENTS, headers).body["applied"] == len(EVENTS)
        assert [server.post("rerank", request, headers).body for request in REQUESTS] == expected


def test_through_the_client(expected, kafka_brokers, redis_url, open_store):
    settings = with_topics(kafka_brokers)
    service = Service(open_store(redis_url), load_rules(sample.RULES), Options(namespace=settings.group))
    with BlockingClient(**reaching(settings)) as client:
        client.send_items(ITEMS)
        client.send_events(EVENTS)
        with running(service, settings):
            assert [client.rerank(request, PATIENCE_SECONDS) for request in REQUESTS] == expected
