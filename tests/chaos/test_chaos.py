"""A short run, and proof that the verifier would have noticed."""

import shutil

import msgpack
import pytest
import redis

from tests.chaos.evidence import gather
from tests.chaos.run import play, verify
from tests.chaos.stage import set_stage
from tests.chaos.verifier import violations

FAULTS = [
    "poison",
    "kill -9: slates stored",
    "rule change",
    "rejected produces",
    "oversized",
    "Redis killed",
    "transactions",
    "Redis out of memory",
    "broker killed",
    "Redis emptied",
    "takedown behind a flood",
]

pytestmark = pytest.mark.skipif(
    not all(map(shutil.which, ["java", "redis-server"])), reason="needs java and redis-server"
)


@pytest.fixture(scope="module")
def stage(tmp_path_factory):
    with set_stage(tmp_path_factory.mktemp("chaos"), seed=0) as stage:
        play(stage, 5000, FAULTS)
        yield stage


@pytest.fixture(scope="module")
def evidence(stage):
    return gather(stage.kafka.brokers)


def test_every_promise_holds(stage, evidence):
    assert len(evidence.requests) >= 5000
    assert len(evidence.answers) > len(set(evidence.answers))
    assert verify(stage) == 0


def slates_of(evidence, prefix, surface=None):
    slates = map(msgpack.unpackb, evidence.answers)
    return [
        slate
        for slate in slates
        if slate["request_id"].startswith(prefix) and slate.get("surface") == surface
    ]


def without(evidence, prefix):
    lost = slates_of(evidence, prefix)[0]["request_id"]
    return [answer for answer in evidence.answers if msgpack.unpackb(answer)["request_id"] != lost]


def shortened(evidence, prefix):
    slate = next(slate for slate in reversed(slates_of(evidence, prefix)) if slate["items"])
    return [msgpack.packb({**slate, "items": slate["items"][1:]}), *evidence.answers]


def all_showing(evidence, surface, item):
    items = [{"id": item, "position": position, "score": 0.3} for position in range(1, 6)]
    slates = slates_of(evidence, "steady", surface)
    return [*(msgpack.packb(slate | {"items": items}) for slate in slates), *evidence.answers]


def clicks(evidence):
    return [event for event in evidence.events if event["type"] == "click"]


@pytest.mark.parametrize(
    ("promise", "field", "tampered"),
    [
        ("requests lost", "answers", lambda e: without(e, "steady")),
        ("refusals lost", "answers", lambda e: without(e, "oversized")),
        (
            "answers nobody asked for",
            "requests",
            lambda e: [r for r in e.requests if r.keys() & {"session_id", "surface"}],
        ),
        ("duplicates that differ", "answers", lambda e: shortened(e, "steady")),
        ("pages that repeat or skip", "requests", lambda e: e.requests[::-1]),
        ("mutes or takedowns lost", "answers", lambda e: shortened(e, "closing")[::-1]),
        (
            "mutes or takedowns lost",
            "answers",
            lambda e: [*e.answers, msgpack.packb(slates_of(e, "retried")[0])],
        ),
        ("duplicates that differ", "answers", lambda e: shortened(e, "retried")[::-1]),
        ("goals or budgets broken", "answers", lambda e: all_showing(e, "paced", "tea-0")),
        ("goals or budgets broken", "answers", lambda e: all_showing(e, "varied", "v29")),
        ("dead letters lost or wrong", "dead_letters", lambda e: []),
        ("users miscounted", "answers", lambda e: shortened(e, "steady")),
        ("items miscounted", "events", lambda e: [*e.events, clicks(e)[0]]),
        ("item updates lost", "items", lambda e: [*e.items, {"id": "item-1", "lost": 1}]),
    ],
)
def test_the_verifier_notices(stage, evidence, promise, field, tampered):
    with redis.Redis.from_url(stage.redis.url) as store:
        assert violations(evidence._replace(**{field: tampered(evidence)}), store)[promise]
