"""A producer's fast clock outlasts nothing. test_migration.py has the times that the first release stored."""

import time

import msgpack
import msgspec
import pytest

from feedrank.messages import decode_event, decode_item, decode_request
from feedrank.messages.item import Origin
from feedrank.messages.times import time_text
from tests.engine.feed import DAY, ranked, rules

AHEAD = int(time.time()) + 3650 * DAY
A = ranked({"id": "a", "creator": "ann"})


@pytest.fixture
def received_at():
    return time.time()


def send_event(service, received_at, **event):
    message = msgpack.packb({"user_id": "u", "time": AHEAD} | event)
    service.service.apply_events([decode_event(message, "msgpack", received_at)])


def today(service, candidates=A, **fields):
    return service.ids(candidates, time=None, **fields)


@pytest.mark.parametrize("takedown", [{}, {"updated_at": "now"}])
@pytest.mark.parametrize("origin", [None, Origin(5, 1_700_000_000_000)])
def test_a_takedown(worker, received_at, takedown, origin):
    service = worker()
    update = decode_item(
        msgpack.packb({"id": "a", "deleted": False, "updated_at": AHEAD}), "msgpack", received_at
    )
    update.origin = origin
    service.service.apply_items([update])
    service.items({"id": "a", "deleted": True} | dict.fromkeys(takedown, time.time()))
    assert today(service) == []
    service.items({"id": "a", "deleted": False, "updated_at": time.time()})
    assert today(service) == ["a"]


def test_a_mute(worker, received_at):
    service = worker()
    send_event(service, received_at, type="unmute", creator="ann")
    service.events({"type": "mute", "creator": "ann", "time": time.time()})
    assert today(service) == []


@pytest.mark.parametrize("event", [{"type": "dismiss", "item_id": "a"}, {"type": "click", "item_id": "a"}])
def test_a_forget_does_not_swallow_what_the_user_does_next(worker, received_at, event):
    service = worker(rules("type: exclude, where: {seen: true}"))
    send_event(service, received_at, type="forget")
    service.events(event | {"time": None})
    assert today(service) == []


def test_nor_what_the_user_is_served_next(worker, received_at):
    service = worker("size: 1\nnovelty: {served: {}}")
    send_event(service, received_at, type="forget")
    assert [today(service, ranked("a", "b")) for _ in "12"] == [["a"], ["b"]]


def test_a_forget_erases_what_was_dated_ahead(worker, store, received_at):
    service = worker(rules("type: exclude, where: {seen: true}"))
    send_event(service, received_at, type="click", item_id="a")
    send_event(service, received_at, type="mute", creator="ann")
    service.events({"type": "forget", "time": None})
    assert today(service) == ["a"]


def test_history_and_caps_count_from_the_receipt(worker, store, received_at):
    service = worker(rules("type: quota, per: creator, max: 1, over: 1d"))
    message = {"request_id": 1, "user_id": "u", "time": AHEAD, "candidates": A}
    service.service.rerank([decode_request(msgspec.msgpack.encode(message), "msgpack", received_at)])
    assert today(service) == []
    assert service.report()["served"][0]["time"] <= time_text(time.time())
    later = message | {"request_id": 2, "time": None}
    (answer,) = service.service.rerank(
        [decode_request(msgpack.packb(later), "msgpack", time.time() + DAY + 2)]
    )
    assert len(answer.result.slate.items) == 1


def test_a_caller_with_a_fast_clock_still_gets_pages_and_caps(worker):
    service = worker("size: 1\n" + rules("type: quota, where: {creator: ann}, max: 1, over: 1h"))
    candidates = ranked({"id": "a", "creator": "ann"}, {"id": "a2", "creator": "ann"}, "b", "c")
    assert [service.ids(candidates, time=AHEAD, session_id="s") for _ in "123"] == [["a"], ["b"], ["c"]]


@pytest.mark.parametrize("together", [True, False])
def test_events_of_one_millisecond_count_in_their_order(worker, together):
    sent = [
        {"type": "mute", "creator": "ann"},
        {"type": "forget", "time": AHEAD},
        {"type": "dismiss", "item_id": "b"},
    ]
    events = [decode_event(msgpack.packb({"user_id": "u"} | each), "msgpack", 1.7e9) for each in sent]
    service = worker()
    for batch in [events] if together else [[each] for each in events]:
        service.service.apply_events(batch)
    assert today(service, [*A, *ranked("b")]) == ["a"]


def test_a_withdrawal_without_a_time_is_not_undone_by_an_earlier_one(worker):
    service = worker()
    service.items({"id": "a", "deleted": True}, {"id": "a", "deleted": False, "updated_at": time.time() - 60})
    assert today(service) == []
