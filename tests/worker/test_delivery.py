"""Order, commits, outages and changes of membership."""

import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager

import pytest
from confluent_kafka import Producer

from feedrank.worker import Worker, WorkerError, running
from feedrank.worker.kafka import faust_app
from feedrank.worker.kafka.commits import Commits
from feedrank.worker.kafka.inbox import Inbox
from feedrank.worker.kafka.outbox import Outbox
from tests.worker.client import PATIENCE_SECONDS, Client, wait_until
from tests.worker.conftest import fresh_settings
from tests.worker.echo_service import EchoService, click, request


@contextmanager
def starting(service, settings):
    """Like `running`, without waiting for the worker to serve."""
    worker = Worker(service, settings)
    with ThreadPoolExecutor(1) as thread:
        run = thread.submit(worker.run)
        try:
            yield worker
        finally:
            worker.stop()
            run.result()


def send_requests(client, numbers):
    client.send_each(client.topics.candidates, [(request(n), {"partition": n % 2}) for n in numbers])


def answered(client, count):
    return sorted(slate.body["request_id"] for slate in client.slates(count))


def send_backlog(client, count):
    """Several fetches' worth on each topic."""
    padding = "x" * (5_000_000 // count)
    client.send(client.topics.items, *({"id": n, "text": padding} for n in range(count)), partition=0)
    client.send(client.topics.events, *({**click(n), "text": padding} for n in range(count)), partition=0)


def test_a_backlog_of_items_and_events_is_applied_before_any_request(client, service, settings):
    send_requests(client, range(4))
    send_backlog(client, 100)
    with running(service, settings):
        client.slates(4)
    assert [kind == "request" for kind, _ in service.applied] == [False] * 200 + [True] * 4


@pytest.fixture
def stuck(client, settings):
    """The service of a member that cannot apply its events, while a request waits in each partition."""
    stuck = EchoService()
    stuck.store_is_up = False
    client.send_each(client.topics.events, [(click(n), {"partition": n}) for n in range(2)])
    send_requests(client, range(2))
    with starting(stuck, settings):
        wait_until(stuck.met_outage.is_set)
        yield stuck


def test_requests_wait_for_the_backlog_of_another_worker(client, service, settings, stuck):
    with starting(service, settings) as other:
        wait_until(lambda: client.committed(client.topics.events) == 1)
        assert not other.serving.wait(0.5)
        assert service.seen("request") == []
        stuck.store_is_up = True
        assert answered(client, 2) == [0, 1]


def test_a_member_that_is_stuck_holds_requests_only_for_the_catch_up_limit(client, service, settings, stuck):
    with running(service, settings.model_copy(update={"catch_up": 0.5})) as other:
        assert answered(client, 1) == [service.seen("request")[0].request_id]
        assert other.metrics.registry.get_sample_value("feedrank_catch_up_cut_total") >= 1


def test_a_bulk_load_holds_requests_only_for_the_catch_up_limit(client, service, settings):
    def slow_until_answered(updates, apply=service.apply_items):
        time.sleep(0 if service.seen("request") else 0.1)
        return apply(updates)

    service.apply_items = slow_until_answered
    client.send(client.topics.items, *({"id": n, "text": "x" * 300_000} for n in range(100)), partition=0)
    send_requests(client, [0])
    with running(service, settings.model_copy(update={"catch_up": 0.3, "max_batch": 1})):
        wait_until(lambda: len(service.applied) == 101)
    assert service.applied[-1][0] == "item"


def test_events_that_never_run_dry_do_not_hold_requests(client, service, settings):
    def apply_and_send_more(events, apply=service.apply_events):
        client.send(client.topics.events, click("more"))
        return apply(events)

    service.apply_events = apply_and_send_more
    client.send(client.topics.events, click("first"))
    send_requests(client, [0])
    with running(service, settings.model_copy(update={"catch_up": 3600})):
        assert answered(client, 1) == [0]


def test_a_session_timeout_that_the_broker_refuses_ends_the_worker(client, settings, service):
    patient = settings.model_copy(update={"session_timeout": 3600})
    with pytest.raises(WorkerError, match="session timeout"), running(service, patient):
        pass


def test_a_worker_whose_batch_outlasted_the_poll_interval_joins_again(client, settings, service, caplog):
    def slow_once(requests, rerank=service.rerank):
        time.sleep(0 if service.seen("request") else 11)
        return rerank(requests)

    service.rerank = slow_once
    caplog.set_level("INFO", "feedrank")
    with running(service, settings.model_copy(update={"session_timeout": 2})):
        send_requests(client, [0])
        wait_until(lambda: caplog.text.count("assigned") >= 2)
        send_requests(client, [1])
        wait_until(lambda: client.committed(client.topics.candidates) == 2)


def test_an_error_in_the_worker_itself_commits_nothing_past_it(client, settings, service, monkeypatch):
    with (
        monkeypatch.context() as patch,
        pytest.raises(ZeroDivisionError),
        running(service, settings) as worker,
    ):
        patch.setattr(Outbox, "send", lambda *_: 1 / 0)
        send_requests(client, range(4))
        wait_until(lambda: not worker.serving.is_set())
    with running(EchoService(), settings):
        assert answered(client, 4) == [0, 1, 2, 3]


def test_a_store_outage_commits_nothing_and_what_came_meanwhile_is_applied_first(client, service, worker):
    service.store_is_up = False
    send_requests(client, [0])
    wait_until(service.met_outage.is_set)
    send_requests(client, range(1, 4))
    send_backlog(client, 100)
    assert (client.committed(client.topics.candidates), client.count(client.topics.slates)) == (0, 0)
    service.store_is_up = True
    assert answered(client, 4) == [0, 1, 2, 3]
    assert [kind == "request" for kind, _ in service.applied] == [False] * 200 + [True] * 4


def test_a_batch_that_was_held_at_a_stop_is_served_by_the_next_worker(client, service, settings):
    service.store_is_up = False
    with running(service, settings):
        send_requests(client, range(4))
        wait_until(service.met_outage.is_set)
    assert client.committed(client.topics.candidates) == 0
    with running(EchoService(), settings):
        assert answered(client, 4) == [0, 1, 2, 3]


def test_a_clean_stop_commits_all_that_was_answered(client, service, settings):
    with running(service, settings):
        send_requests(client, range(50))
        client.slates(50)
    assert client.committed(client.topics.candidates) == 50


def test_a_rebalance_before_the_first_commit_loses_nothing(client, service, settings, worker):
    service.store_is_up = False
    send_requests(client, range(20))
    wait_until(service.met_outage.is_set)
    with running(EchoService(), settings):
        service.store_is_up = True
        assert answered(client, 20) == list(range(20))


def test_workers_join_and_leave_without_repeating_an_answer(client, settings, worker):
    send_requests(client, range(100))
    with running(newcomer := EchoService(), settings):
        send_requests(client, range(100, 200))
        wait_until(lambda: newcomer.seen("request"))
    send_requests(client, range(200, 300))
    assert answered(client, 300) == list(range(300))
    wait_until(lambda: client.committed(client.topics.candidates) == 300)
    assert client.count(client.topics.slates) == 300


def test_a_blocked_store_call_does_not_stop_heartbeats(client, service, settings):
    def slow_rerank(requests, rerank=service.rerank):
        time.sleep(2.5)
        return rerank(requests)

    service.rerank = slow_rerank
    with running(service, settings.model_copy(update={"session_timeout": 1.5})):
        send_requests(client, [0])
        wait_until(lambda: client.committed(client.topics.candidates) == 1)
    assert len(service.seen("request")) == 1


def test_an_answer_that_the_broker_rejects_is_not_committed(client, service, settings, caplog):
    with client.refusing(settings.topics.slates), running(service, settings):
        for number in range(20):  # one may slip through in the broker's own millisecond
            send_requests(client, [number])
        wait_until(lambda: f"cannot write to {settings.topics.slates}" in caplog.text)
    assert client.committed(settings.topics.candidates) <= client.count(settings.topics.slates) < 20


def test_the_worker_runs_on_the_mock_broker_of_librdkafka(service):
    mock = Producer({"test.mock.num.brokers": 1, "log_level": 2})
    [broker] = mock.list_topics(timeout=10).brokers.values()
    settings = fresh_settings(f"{broker.host}:{broker.port}", partitions=4)
    for topic in settings.topics:
        mock.list_topics(topic, timeout=10)
    with closing(Client(settings)) as client:
        client.send(settings.topics.items, {"id": "a"})
        with running(service, settings):
            send_requests(client, range(4))
            assert answered(client, 4) == [0, 1, 2, 3]
    assert service.applied[0][0] == "item"


def test_a_worker_that_lost_its_partitions_drops_the_rest_of_its_batch(client, service, settings, caplog):
    entered, released = threading.Event(), threading.Event()

    def blocked_apply(updates, apply=service.apply_items):
        entered.set()
        released.wait(PATIENCE_SECONDS)
        return apply(updates)

    service.apply_items = blocked_apply
    client.send(client.topics.items, *({"id": n} for n in range(5)), partition=0)
    hasty = settings.model_copy(update={"session_timeout": 2, "max_batch": 1})
    caplog.set_level("INFO", "feedrank")
    with starting(service, hasty):
        wait_until(entered.is_set)
        with starting(successor := EchoService(), hasty) as other:
            wait_until(other.serving.is_set)
            released.set()
            wait_until(lambda: caplog.text.count("assigned 3 partitions") == 2)
    # The successor starts the partition afresh, and the first worker ends only the call that was under way.
    assert sorted(item.id for item in service.seen("item") + successor.seen("item")) == list("001234")


def test_a_worker_whose_membership_is_unconfirmed_applies_no_item_but_a_withdrawal(
    client, service, settings, monkeypatch
):
    with running(service, settings.model_copy(update={"session_timeout": 2})):
        with monkeypatch.context() as patch:
            patch.setattr(Commits, "on_reply", lambda *_: None)
            time.sleep(1.2)
            client.send(
                client.topics.items, {"id": "a", "deleted": False}, {"id": "b", "deleted": True}, partition=0
            )
            wait_until(lambda: service.applied)
            time.sleep(0.3)
            assert [item.id for item in service.seen("item")] == ["b"]
        wait_until(lambda: [item.id for item in service.seen("item")] == ["b", "a", "b"])


def test_a_consumer_that_cannot_close_does_not_hang_the_stop(client, service, settings, monkeypatch, caplog):
    released = threading.Event()
    monkeypatch.setattr(Inbox, "close", lambda self, close=Inbox.close: released.wait(30) and close(self))
    monkeypatch.setattr(faust_app, "CLOSE_SECONDS", 0.5)
    with running(service, settings):
        pass
    released.set()
    assert "could not leave the group" in caplog.text
