"""What the client does while it has no Kafka at all."""

import asyncio
import math
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import numpy as np
import pytest

from feedrank import Reranker
from feedrank.client import BlockingClient, Client, ClientError, NoAnswer, Refused
from feedrank.client.fallback import ranker_order
from tests.api.server import asking
from tests.services import free_port
from tests.state.scenario import ids_in
from tests.worker.client import PATIENCE_SECONDS, wait_until
from tests.worker.process import ROOT

USING_IT = """
import os, sys
from feedrank.client import BlockingClient, ClientError

client = BlockingClient(sys.argv[1])
request = {"request_id": 1, "candidates": [{"id": "a", "score": 1}]}
slate = client.rerank(request, timeout=0.01)
print(slate["fallback"], *{"numba", "numpy", "faust", "redis"} & sys.modules.keys(), flush=True)
if os.fork() == 0:
    try:
        client.rerank(request)
    except ClientError as error:
        print(error, flush=True)
    os._exit(0)
os.wait()
"""


@pytest.fixture(scope="module")
def away():
    return f"127.0.0.1:{free_port()}"


@pytest.fixture(scope="module")
def client(away):
    with BlockingClient(away, connect_timeout=0, fallback_size=2) as client:
        yield client


@pytest.mark.slow
def test_it_loads_no_heavy_library_refuses_a_fork_and_need_not_be_closed(away):
    output = subprocess.check_output([sys.executable, "-c", USING_IT, away], cwd=ROOT, text=True, timeout=120)
    assert output.splitlines() == ["True", "a client does not survive a fork; make one in each process"]


def test_a_call_falls_back_or_raises_and_leaves_nothing_behind(client, caplog):
    request = asking(1, "a", "b", "c")
    slate = client.rerank(request, timeout=0.01)
    assert slate["fallback"] is True and ids_in(slate) == ["a", "b"] and "deadline" not in request
    assert "not yet connected" in caplog.text
    with pytest.raises(NoAnswer, match="not yet connected"):
        client.rerank(request, timeout=0.01, fallback=False)
    assert client.waiting == 0 and not client.is_connected


def test_a_cancelled_call_leaves_nothing_behind(away):
    async def cancel():
        async with Client(away, connect_timeout=0) as client:
            with pytest.raises(TimeoutError):  # the caller's own, which is no cause for a fallback
                await asyncio.wait_for(client.rerank(asking(1), timeout=60), 0.01)
            return client.waiting

    assert asyncio.run(cancel()) == 0


def test_closing_ends_the_calls_that_wait(away):
    with ThreadPoolExecutor(1) as pool, closing(BlockingClient(away)) as client:
        call = pool.submit(client.rerank, asking(1, "a"), timeout=600)
        wait_until(lambda: client.waiting)
    assert call.result(PATIENCE_SECONDS)["fallback"]
    with pytest.raises(ClientError, match="closed"):
        client.rerank(asking(2))


@pytest.mark.parametrize(
    "candidates",
    [
        [
            {"id": "low", "score": -1},
            {"id": 7, "score": "0.5", "payload": {"url": "x"}},
            {"id": "twice", "score": 0.1},
            {"id": "", "score": 9},
            {"score": 9},
            {"id": "twice", "score": 0.9},
            {"id": "gone", "score": 5, "deleted": True},
        ],
        {"id": ["a", "b", "c"], "score": np.array([0.25, 0.75, 0.5])},
        [{"id": f"tied-{number}", "score": 1} for number in range(20)],
        [],
    ],
)
def test_a_fallback_is_what_no_rules_would_give(client, candidates):
    request = {"request_id": "r", "user_id": 1, "size": 5, "page": 1, "candidates": candidates}
    plain = Reranker({"diversity": {"method": "none"}}).rerank(request)
    fallback = client.rerank(request, timeout=0.001)
    assert fallback == plain | {"rules_version": None, "dropped": {}, "fallback": True}


def test_candidates_without_a_score_come_last_in_the_order_sent():
    candidates = [{"id": "b"}, {"id": "nan", "score": math.nan}, "junk", {"id": "a", "score": 0}]
    assert ids_in(ranker_order({"candidates": candidates}, 10)) == ["a", "b", "nan"]


def test_what_no_worker_could_answer_is_refused_at_once(client):
    with pytest.raises(Refused, match="request_id"):
        client.rerank({"candidates": []})
    with pytest.raises(Refused, match="cannot hold a object"):
        client.rerank(asking(1, context={"k": object()}))
    with pytest.raises(Refused, match="limit of 8,388,608"):
        client.rerank(asking(1, "x" * 9 * 2**20))
    with pytest.raises(Refused, match="event 2: it needs `user_id` or `session_id`"):
        client.send_events([{"type": "forget", "user_id": 0}, {"type": "forget"}])
    with pytest.raises(TypeError, match="a list of items"):
        client.send_items({"id": "a"})
    for timeout in (0, math.nan, math.inf):
        with pytest.raises(ValueError, match="timeout"):
            client.rerank(asking(1), timeout=timeout)


def test_wrong_settings_are_named_and_no_password_is(away):
    with pytest.raises(ValueError, match="reply_topik"):
        Client(away, reply_topik="x")
    with pytest.raises(ClientError, match="no-such-option"):
        Client(away, kafka_options={"no-such-option": 1})
    with pytest.raises(ValueError, match="together") as error:
        Client(away, kafka_password="s3cret")
    assert "s3cret" not in str(error.value)
