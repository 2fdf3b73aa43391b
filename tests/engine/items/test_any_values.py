"""Whatever a candidate's fields or a request's context hold, the request is served."""

import msgpack
from hypothesis import given, settings
from hypothesis import strategies as st

from feedrank.messages import decode_request
from feedrank.rules import parse_rules
from feedrank.service import Service
from feedrank.state.memory import MemoryStore
from tests.engine.feed import NOW, rules
from tests.messages.test_candidates import VALUES

RULES = """
scores: {method: rank, per: f}
diversity: {method: xquad, mmr: 0.2, window: 3}
freshness: {boost: 0.2}
exploration: {positions: [2], max_age: 2d}
""" + rules(
    "type: boost, where: {f: {gt: 1}}, when: {f: {not: x}}, factor: 2",
    "type: boost, where: {f: {context: f}, topics: {lt: {context: f}}}, factor: 2",
    "type: quota, per: creator, max: 1, window: 2, soft: true",
    "type: quota, per: f, min: 1",
)
FIELDS = st.dictionaries(st.sampled_from(["creator", "topics", "embedding", "published_at", "f"]), VALUES)


@settings(max_examples=150, derandomize=True, deadline=None, database=None)
@given(st.lists(FIELDS, max_size=4), VALUES)
def test_any_value_in_any_field(fields, context):
    service = Service(MemoryStore(), parse_rules(RULES))
    for page in range(2):
        candidates = [{"id": f"{page}-{n}", "score": n, **each} for n, each in enumerate(fields)]
        request = {"request_id": page, "session_id": "s", "candidates": candidates, "context": {"f": context}}
        (answer,) = service.rerank(
            [decode_request(msgpack.packb(request | {"explain": True}), "msgpack", NOW)]
        )
        assert len(msgpack.unpackb(answer.packed)["items"]) == len(fields)
