"""Impressions wait for others, unless that would change a slate or delay a user's choice."""

import pytest

from feedrank.worker import gathered_events, running
from tests.worker.client import wait_until
from tests.worker.echo_service import click, request


@pytest.fixture
def gathering(client, service, settings, monkeypatch):
    """A worker that holds one click, and would for an hour."""
    monkeypatch.setattr(gathered_events, "MOST_SECONDS", 3600)
    waiting = []
    add = gathered_events.GatheredEvents.add
    monkeypatch.setattr(gathered_events.GatheredEvents, "add", lambda *args: waiting.append(add(*args)))
    with running(service, settings):
        client.send(client.topics.events, click("first") | {"user_id": 7, "session_id": "s"}, partition=0)
        wait_until(lambda: waiting)
        yield


def test_a_strangers_request_leaves_them_waiting_and_uncommitted(client, service, gathering):
    client.send(client.topics.candidates, request("r", user_id="other"))
    wait_until(lambda: client.committed(client.topics.candidates) == 1)
    assert (service.seen("event"), client.committed(client.topics.events)) == ([], 0)


@pytest.mark.parametrize("who", [{"user_id": 7}, {"user_id": "7"}, {"session_id": "s"}])
def test_their_users_request_comes_after_them(client, service, gathering, who):
    client.send(client.topics.candidates, request("r", **who))
    client.slates(1)
    assert [kind for kind, _ in service.applied] == ["event", "request"]


def test_a_mute_takes_them_along_in_order(client, service, gathering):
    client.send(client.topics.events, {"type": "mute", "user_id": "u", "creator": "c"}, partition=0)
    wait_until(lambda: client.committed(client.topics.events) == 2)
    assert [event.subject for event in service.seen("event")] == ["first", "c"]


def test_enough_of_them_wait_no_longer(client, service, gathering):
    client.send(client.topics.events, *map(click, range(gathered_events.MOST_EVENTS - 1)), partition=0)
    wait_until(lambda: len(service.seen("event")) == gathered_events.MOST_EVENTS)
