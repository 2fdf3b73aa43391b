from feedrank.engine.rulebook import Rulebook
from feedrank.rules import parse_rules
from feedrank.service import Service
from feedrank.state.memory import MemoryStore
from tests.ops.messages import candidates, request


def ids(result):
    return [item.id for item in result.slate.items]


def test_a_preview_sees_the_session_and_records_nothing():
    service = Service(MemoryStore(), parse_rules("size: 1"))
    sent = candidates(a={}, b={}, c={})
    service.rerank([request(sent, request_id=1, session_id="s")])
    second = request(sent, request_id=2, session_id="s")
    assert ids(service.preview(second)) == ids(service.preview(second)) == ["b"]
    assert ids(service.rerank([second])[0].result) == ["b"]


def test_a_preview_may_use_another_plan():
    service, asked = Service(MemoryStore(), parse_rules("size: 1")), request(candidates(a={}, b={}, c={}))
    longer = Rulebook(parse_rules("size: 2")).choose(asked, True).plan
    assert (ids(service.preview(asked, longer)), ids(service.preview(asked))) == (["a", "b"], ["a"])
