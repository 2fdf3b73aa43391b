"""The client and a real worker, on real Kafka."""

import asyncio
import re
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest

from feedrank.client import BlockingClient, Client, ClientError, NoAnswer, Refused
from tests.api.server import asking, environment
from tests.client.conftest import reaching, working
from tests.state.scenario import ids_in
from tests.worker.client import PATIENCE_SECONDS, wait_until
from tests.worker.client import Client as Observer
from tests.worker.process import ROOT

PATIENTLY = {"timeout": PATIENCE_SECONDS, "fallback": False}
A_POD = """
import asyncio, sys
from feedrank.client import Client

async def main(name):
    async with Client(reply_partition=0) as client:
        ids = [f"{name}-{number}" for number in range(200)]
        requests = [{"request_id": "same", "candidates": [{"id": each, "score": 1}]} for each in ids]
        slates = await asyncio.gather(*(client.rerank(each, 60, fallback=False) for each in requests))
        print([slate["items"][0]["id"] for slate in slates] == ids, client.waiting)

asyncio.run(main(sys.argv[1]))
"""


def variables(settings):
    return environment(FEEDRANK_BROKERS=settings.brokers, FEEDRANK_TOPIC_PREFIX=settings.topic_prefix)


def test_a_first_call_gets_its_answer_even_before_the_client_has_connected(served):
    for number in range(10):
        with closing(BlockingClient(**reaching(served))) as client:
            slate = client.rerank(asking(number, "first"), **PATIENTLY)
        assert ids_in(slate) == ["first"] and "fallback" not in slate


def test_threads_share_a_client(served):
    with BlockingClient(**reaching(served)) as client, ThreadPoolExecutor(16) as pool:
        slates = pool.map(lambda number: client.rerank(asking(number, number), **PATIENTLY), range(200))
        assert list(map(ids_in, slates)) == [[number] for number in range(200)]


def test_processes_on_one_partition_with_one_request_id_get_their_own_answers(served):
    options = {"env": variables(served), "stdout": subprocess.PIPE, "text": True}
    pods = [subprocess.Popen([sys.executable, "-c", A_POD, name], **options) for name in "abc"]
    assert [pod.communicate(timeout=120)[0] for pod in pods] == ["True 0\n"] * 3


def test_answers_take_the_route_asked_for(served):
    route = {"reply_topic": served.reply_topics[0], "reply_partition": 1}
    with BlockingClient(**reaching(served), **route) as client, closing(Observer(served)) as observer:
        assert ids_in(client.rerank(asking(1, "routed"), **PATIENTLY)) == ["routed"]
        assert observer.ends(route["reply_topic"]) == [0, 1]


def test_an_error_answer_is_raised_and_an_expired_one_is_a_timeout(served):
    with BlockingClient(**reaching(served)) as client:
        with pytest.raises(Refused, match="limit of 500"):
            client.rerank(asking(1, "a", size=501), PATIENCE_SECONDS)
        assert client.rerank(asking(2, "a", deadline=1), PATIENCE_SECONDS)["fallback"]
        with pytest.raises(NoAnswer, match="deadline"):
            client.rerank(asking(3, "a", deadline=1), **PATIENTLY)


def test_items_and_events_reach_the_worker_in_order(served):
    async def story():
        async with Client(**reaching(served)) as client:
            await client.send_items({"id": "flip", "deleted": number % 2 == 1} for number in range(100))
            await client.send_events([{"type": "dismiss", "user_id": "picky", "item_id": "dull"}])
            await client.send_events([])
            for number in range(300):
                slate = await client.rerank(
                    asking(number, "flip", "dull", "fine", user_id="picky"), **PATIENTLY
                )
                if len(slate["dropped"]) == 2:
                    return slate
                await asyncio.sleep(0.1)

    assert ids_in(asyncio.run(story())) == ["fine"]


def test_records_have_their_keys_and_a_request_its_deadline(unserved):
    with BlockingClient(**reaching(unserved)) as client, closing(Observer(unserved)) as observer:
        began_at = time.time()
        client.rerank(asking(1, user_id=7, session_id="s"), timeout=0.25)
        client.send_events([{"type": "forget", "user_id": "", "session_id": "s"}])
        client.send_items([{"id": 9}])
        request, event, item = (observer.receive(topic, 1)[0] for topic in unserved.topics[:3])
    assert (request.key, event.key, item.key) == (b"7", b"s", b"9")
    assert began_at + 0.25 <= request.body["deadline"] <= time.time()


def test_late_answers_are_passed_over_and_a_late_request_is_not_recorded(unserved):
    with BlockingClient(**reaching(unserved)) as client:
        assert client.rerank(asking(1, "a", session_id="s"), timeout=0.01)["fallback"]
        assert client.rerank(asking(2, "late", session_id="s", deadline=2e9), timeout=0.01)["fallback"]
        with working(unserved):
            assert ids_in(client.rerank(asking(2, "a", "late", session_id="s"), **PATIENTLY)) == ["a"]
        assert client.waiting == 0


def test_a_message_that_its_topic_refuses_for_size_is_refused(unserved):
    with closing(Observer(unserved)) as observer:
        small = unserved.model_copy(update={"topic_prefix": f"{unserved.topic_prefix}-small"})
        for topic in small.topics:
            observer.create_topic(topic, {"max.message.bytes": 2000})
        wait_until(lambda: set(small.topics) <= set(observer.admin.list_topics(timeout=10).topics))
    with BlockingClient(**reaching(small)) as client:
        with pytest.raises(Refused, match=r"max\.message\.bytes"):
            client.rerank(asking(1, "x" * 5000), PATIENCE_SECONDS)
        with pytest.raises(Refused, match=r"max\.message\.bytes"):
            client.send_items([{"id": "x" * 5000}])


@pytest.mark.parametrize(
    ("wrong", "words"),
    [({"topic_prefix": "nowhere"}, "topic nowhere"), ({"reply_partition": 99}, "no partition 99")],
)
def test_a_missing_topic_or_partition_is_an_error_on_connecting(served, wrong, words):
    with pytest.raises(ClientError, match=words):
        BlockingClient(**reaching(served) | wrong, connect_timeout=PATIENCE_SECONDS).connect()


def test_the_examples_of_the_docs_run(served):
    examples = re.findall(r"```python\n(.*?)```", (ROOT / "docs/client.md").read_text(), re.DOTALL)
    for code in examples:
        run = subprocess.run(
            [sys.executable, "-c", code], env=variables(served), capture_output=True, timeout=120
        )
        assert (run.returncode, run.stdout) == (0, b"['a', 'b']\n"), run.stderr
    assert len(examples) == 2
