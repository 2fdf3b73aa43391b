"""A backlog keeps neither urgent records nor requests waiting. The tests go by order, not by the clock."""

import json
import time

import msgpack
import pytest
from confluent_kafka import Producer

from feedrank.state.memory import MemoryStore
from feedrank.worker import running
from feedrank.worker.kafka import inbox, lag
from feedrank.worker.reading.urgent import may_be_urgent_event, may_be_withdrawal
from tests.state.scenario import Feed
from tests.worker.client import wait_until
from tests.worker.echo_service import click, request
from tests.worker.requests import ask, ids, page
from tests.worker.test_delivery import starting

URGENT = [
    {"type": "mute", "user_id": "u", "creator": "c"},
    {"type": " Dismiss", "user_id": "u", "item_id": "i"},
    {"type": "forget", "user_id": "u"},
]


def slowed(service, method, seconds, until=lambda: False):
    call = getattr(service, method)

    def slow(messages):
        time.sleep(0 if until() else seconds)
        return call(messages)

    setattr(service, method, slow)


def metric(worker, name, **labels):
    return worker.metrics.registry.get_sample_value(f"feedrank_{name}", labels)


@pytest.mark.parametrize("room", [2**25, 50_000], ids=["kept", "read again"])
def test_urgent_records_and_a_request_pass_a_flood_which_is_then_applied_in_order(
    client, service, settings, monkeypatch, room
):
    monkeypatch.setattr(inbox, "BACKLOG_BYTES", room)
    is_checked = []
    for method in ("apply_events", "apply_items"):
        slowed(service, method, 0.05, lambda: is_checked)
    with running(service, settings.model_copy(update={"max_batch": 16})):
        client.send(client.topics.events, *map(click, range(10_000)), *URGENT, partition=0)
        items = [{"id": number, "embedding": bytes(512)} for number in range(10_000)]
        client.send(client.topics.items, *items, {"id": "x", "deleted": "yes"}, partition=0)
        client.send(client.topics.items, None, key=b"y", partition=0)
        wait_until(lambda: {"x", "y"} <= {item.id for item in service.seen("item")})
        wait_until(lambda: {"mute", "dismiss", "forget"} <= {event.type for event in service.seen("event")})
        client.send(client.topics.candidates, request("live"))
        client.slates(1)
        assert len(service.applied) < 10_000
        assert client.committed(client.topics.events) < 5000
        is_checked.append(True)
        wait_until(
            lambda: client.committed(client.topics.events) + client.committed(client.topics.items) == 20_005
        )
    numbers = list(map(str, range(10_000)))
    assert [event.subject for event in service.seen("event") if event.type == "click"] == numbers
    assert [item.id for item in service.seen("item") if item.id.isdigit()] == numbers


def test_a_backlog_of_requests_does_not_overtake_a_takedown(client, service, settings, monkeypatch):
    monkeypatch.setattr(inbox, "BACKLOG_BYTES", 200_000)
    slowed(service, "rerank", 0.05, lambda: service.seen("item"))
    with running(service, settings.model_copy(update={"max_batch": 4})):
        client.send(
            client.topics.candidates, *(request(n, surface="x" * 2000) for n in range(3000)), partition=0
        )
        client.send(client.topics.items, None, key=b"a")
        client.slates(3000)
    assert [each.request_id for each in service.seen("request")] == list(range(3000))
    assert [kind for kind, _ in service.applied].index("item") < 300


def test_when_the_catch_up_limit_is_reached_requests_still_wait_for_what_a_stuck_member_holds(
    client, service, settings
):
    stuck = type(service)()
    stuck.store_is_up = False
    for partition in range(2):
        client.send(
            client.topics.events,
            *map(click, range(3000)),
            {**URGENT[0], "creator": partition},
            partition=partition,
        )
        client.send(client.topics.candidates, request(partition), partition=partition)
    with starting(stuck, settings):
        wait_until(stuck.met_outage.is_set)
        with running(service, settings.model_copy(update={"catch_up": 0.3})):
            client.slates(1)
    before = service.applied[: [kind for kind, _ in service.applied].index("request")]
    assert {event.subject for _, event in before if event.type == "mute"} == {"0", "1"}


def test_an_earlier_row_with_a_later_timestamp_does_not_undo_a_withdrawal_that_passed_it(client, settings):
    service, now = Feed(MemoryStore()).service, int(time.time() * 1000)
    slowed(service, "apply_items", 0.02)
    rows = [({"id": "a", "deleted": False}, {"partition": 0, "timestamp": now})] * 200
    rows.append(({"id": "a", "deleted": True}, {"partition": 0, "timestamp": now - 5000}))
    client.send_each(client.topics.items, rows)
    with running(service, settings.model_copy(update={"max_batch": 1, "catch_up": 0.2})):
        assert ids(ask(client, page("r1"))) == ["b", "c"]
        assert client.committed(client.topics.items) < 200


def test_costly_requests_go_one_to_a_batch(client, service, settings):
    sizes = []
    service.rerank = lambda requests, rerank=service.rerank: (
        sizes.append(len(requests)) or time.sleep(0.15) or rerank(requests)
    )
    candidates = [{"id": number, "score": 1} for number in range(2000)]
    client.send(client.topics.candidates, *(request(n, size=500, candidates=candidates) for n in range(6)))
    with running(service, settings):
        client.slates(6)
    assert sizes == [1] * 6


def test_a_replay_after_partitions_were_added_keeps_takedowns(client, settings):
    service = Feed(MemoryStore()).service
    client.send(
        client.topics.items, *({"id": n} for n in range(300)), {"id": "a", "deleted": False}, partition=0
    )
    client.send(client.topics.items, None, key=b"a", partition=client.add_partition(client.topics.items))
    for attempt in range(2):
        with running(service, settings):
            assert ids(ask(client, page(attempt, record=False))) == ["b", "c"]
        client.rewind(client.topics.items)


def test_an_open_transaction_shows_as_lag_and_as_time_blocked(client, service, settings, monkeypatch, caplog):
    monkeypatch.setattr(lag, "BLOCKED_WARNING_SECONDS", 1)
    producer = Producer({**client.config, "transactional.id": settings.group})
    producer.init_transactions(60)
    producer.begin_transaction()
    producer.produce(client.topics.items, msgpack.packb({"id": "open"}), partition=0)
    producer.flush(30)
    client.send(client.topics.items, None, key=b"a", partition=0)
    with running(service, settings) as worker:
        wait_until(lambda: (metric(worker, "blocked_seconds", topic="items") or 0) >= 2)
        assert (metric(worker, "lag", topic="items"), worker.status.stalled_seconds < 2) == (2, True)
        assert "by an open transaction at offset 0" in caplog.text
        producer.abort_transaction(30)
        wait_until(
            lambda: (
                metric(worker, "blocked_seconds", topic="items") == metric(worker, "lag", topic="items") == 0
            )
        )
    assert [item.id for item in service.seen("item")] == ["a"]


@pytest.mark.parametrize(
    "encode",
    [
        msgpack.packb,
        lambda row: b"\xef\xbb\xbf" + json.dumps(row).encode(),
        lambda row: json.dumps(row).encode(),
    ],
)
def test_the_scan_misses_nothing_urgent(encode):
    assert all(may_be_urgent_event(encode(event)) for event in URGENT)
    assert all(may_be_withdrawal(encode({"id": 1, "deleted": flag})) for flag in (True, 1, "yes", "T"))


def test_the_scan_passes_over_what_is_routine():
    for encode in (msgpack.packb, lambda row: json.dumps(row).encode()):
        assert not may_be_urgent_event(encode(click("mute")))
        assert not may_be_withdrawal(encode({"id": "deleted", "deleted": False}))
