"""examples/feed_service.py, as its own words say to run it."""

import json
import socket
import subprocess
import sys
import urllib.request
from collections import Counter
from contextlib import contextmanager

from tests.api.server import environment
from tests.client.conftest import working
from tests.services import free_port
from tests.worker.client import PATIENCE_SECONDS, wait_until
from tests.worker.process import ROOT


def is_listening(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


@contextmanager
def feed_service(settings, timeout):
    port, opener = free_port(), urllib.request.build_opener(urllib.request.ProxyHandler({}))
    command = [sys.executable, ROOT / "examples/feed_service.py", f"--port={port}", f"--timeout={timeout}"]
    variables = environment(FEEDRANK_BROKERS=settings.brokers, FEEDRANK_TOPIC_PREFIX=settings.topic_prefix)

    def call(path, event=None):
        with opener.open(f"http://127.0.0.1:{port}{path}", event and json.dumps(event).encode()) as answer:
            return json.loads(answer.read() or "null")

    with subprocess.Popen(command, env=variables) as process:
        try:
            wait_until(lambda: is_listening(port), 120)
            yield call
        finally:
            process.terminate()
        assert process.wait(PATIENCE_SECONDS) == 0


def numbers_in(page):
    return [int(story["id"].removeprefix("story-")) for story in page["stories"]]


def test_it_falls_back_without_a_worker_and_pages_and_mutes_with_one(unserved):
    with feed_service(unserved, 0.05) as call:
        page = call("/feed?user=ann")
        assert page["fallback"] and numbers_in(page) == list(range(10))
        call("/events", {"type": "mute", "user_id": "ann", "creator": "creator-0"})
    with working(unserved), feed_service(unserved, PATIENCE_SECONDS) as call:
        first, second = (call("/feed?user=ann&session=1") for _ in range(2))
    assert not first["fallback"] and first["stories"][0]["title"].startswith("Story")
    shown = numbers_in(first) + numbers_in(second)
    assert len(set(shown)) == 20 and min(shown) >= 5
    assert max(Counter(number // 5 for number in numbers_in(first)).values()) <= 2
