import json
import tracemalloc

import pytest
from pytest import approx

from feedrank import sample
from feedrank.lab.evaluation import Evaluation, Named
from feedrank.lab.replay.paired import PairedReplay
from feedrank.lab.replay.traffic import Files, Traffic
from feedrank.rules import load_rules, parse_rules
from tests.lab.running import HOUR, NOW, request

FILES = Files(sample.REQUESTS, sample.ITEMS, sample.EVENTS)
RULES = [
    sample.RULES.read_text(),
    "diversity: {method: xquad, strength: 0.9, window: 4}\nnovelty: {served: {}, seen: {}}",
    "exploration: {positions: [2, 7], max_age: 9d}",
    "exploration: {positions: [1]}\nnovelty: {similar: {penalty: 0.9}}",
]


def never(line, refusal):
    pytest.fail(f"{line.place}: {refusal}")


def test_side_by_side_and_on_every_pass_the_slates_are_those_of_rerank(lab):
    printed = [
        lab.run("rerank", sample.REQUESTS, rules=r, items=sample.ITEMS, events=sample.EVENTS) for r in RULES
    ]
    expected = [
        {
            slate["request_id"]: [i["id"] for i in slate["items"]]
            for slate in map(json.loads, each.stdout.splitlines())
        }
        for each in printed
    ]
    with Traffic(FILES, never) as traffic:
        for _ in range(2):
            paired = PairedReplay(traffic, load_rules())
            for text in RULES:
                paired.add(parse_rules(text))
            served = dict(paired.run("", lambda measured, slates: (measured.request.request_id, slates)))
            assert [{key: slates[n].ids for key, slates in served.items()} for n in range(4)] == expected


def test_learnt_intents_are_the_engines():
    learnt = []

    def serve(service, request):
        (answer,) = service.rerank([request])
        learnt.append(answer.result.details.pool.topics.intents)
        return answer

    with Traffic(FILES, never, first_pages=True) as traffic:
        rules = parse_rules("diversity: xquad")
        paired = PairedReplay(traffic, rules)
        paired.add(rules, serve)
        pairs = list(paired.run("", lambda at, _: (sorted(at.intents.values()), sorted(learnt[-1]))))
    assert len(pairs) == 24 and all(ours == approx(engines) for ours, engines in pairs)


@pytest.mark.slow
def test_memory_grows_by_an_index_entry_a_request_and_no_more(lab):
    def peak(count):
        visits = (
            request(n, *range(100), user_id=n % 10, session_id=n, time=NOW + n * HOUR) for n in range(count)
        )
        truth = ({"request_id": n, "relevant": list(range(50))} for n in range(count))
        files = Files(lab.file(visits), truth=lab.file(truth))
        tracemalloc.start()
        try:
            with Traffic(files, never) as traffic:
                assert Evaluation(traffic, [Named("", parse_rules("size: 10"))]).report().requests == count
            return tracemalloc.get_traced_memory()[1]
        finally:
            tracemalloc.stop()

    peak(600)  # loads the kernels
    assert (peak(1500) - peak(600)) / 900 < 500  # a request's own line is 2,500 bytes
