"""A console on a free port of loopback, and a browser's window on it."""

import asyncio
import json
import os
import re
import shutil
import socket
import subprocess
import sys
import threading
import time
from contextlib import closing, contextmanager
from http.client import HTTPConnection
from pathlib import Path

from aiohttp import web
from playwright.sync_api import sync_playwright

from feedrank.console.access import TOKEN_HEADER, Access
from feedrank.console.server import application
from feedrank.console.sources.environment import Environment, Files
from feedrank.ops.progress import silently
from tests.services import Unavailable

TOKEN = "a-token-for-the-tests"
PATIENCE_SECONDS = 600  # a first run compiles the kernels
_QUIET = ["--disable-background-networking", "--disable-component-update", "--disable-sync", "--disable-quic"]


def refuse(line, refusal):
    raise refusal


class Console:
    def __init__(self, port, token=TOKEN):
        self.port, self.token = port, token
        self.address = f"http://127.0.0.1:{port}/?token={token}"

    def send(self, path, body=None, headers=None, method="POST"):
        """(status, headers, text). A header that is None is left out."""
        given = {"Content-Type": "application/json", TOKEN_HEADER: self.token, **(headers or {})}
        with closing(HTTPConnection("127.0.0.1", self.port, timeout=PATIENCE_SECONDS)) as connection:
            sent = {name: value for name, value in given.items() if value is not None}
            connection.request(method, path, json.dumps(body or {}) if method == "POST" else None, sent)
            response = connection.getresponse()
            return response.status, response.headers, response.read().decode()

    def call(self, name, headers=None, **body):
        """The answer, once its kernels are ready. That of a refusal has `error` and `status`."""
        deadline = time.monotonic() + PATIENCE_SECONDS
        while (answer := self.send(f"/api/{name}", body, headers))[0] == 202:
            assert time.monotonic() < deadline
        return json.loads(answer[2]) if answer[0] == 200 else json.loads(answer[2]) | {"status": answer[0]}

    def finished(self, name, headers=None, **body):
        """A job's result, with its id."""
        job, deadline = self.call(name, headers, **body)["job"], time.monotonic() + PATIENCE_SECONDS
        while (state := self.call("job", headers, job=job)).get("is_running"):
            assert time.monotonic() < deadline
            time.sleep(0.02)
        return state.get("result", state) | {"job": job}

    def review(self, text, tests="", headers=None):
        stamp = self.call("state", headers)["live"]["stamp"]
        return self.finished("review", headers, kind="draft", stamp=stamp, text=text, tests=tests)

    def publish(self, text, author="ann", message=""):
        answer = self.call(
            "publish", job=self.review(text)["job"], author=author, message=message, is_meant=True
        )
        assert "number" in answer, answer


@contextmanager
def serving(environment, **access):
    """In this process, so that the kernels are loaded once."""
    loop, listener = asyncio.new_event_loop(), socket.create_server(("127.0.0.1", 0))
    runner = web.AppRunner(application(environment, Access(TOKEN, **access)), shutdown_timeout=1)
    (thread := threading.Thread(target=loop.run_forever)).start()
    try:
        asyncio.run_coroutine_threadsafe(runner.setup(), loop).result()
        asyncio.run_coroutine_threadsafe(web.SockSite(runner, listener).start(), loop).result()
        yield Console(listener.getsockname()[1])
    finally:
        asyncio.run_coroutine_threadsafe(runner.cleanup(), loop).result()
        loop.call_soon_threadsafe(loop.stop)
        thread.join()
        loop.close()


def on_files(folder, rules, **messages):
    """Each of `requests`, `items` and `events` is a path or a list of messages."""
    (folder / "rules.yaml").write_text(rules, "utf-8")
    for kind, given in messages.items():
        if not isinstance(given, Path):
            messages[kind] = folder / f"{kind}.jsonl"
            messages[kind].write_text("".join(f"{json.dumps(each)}\n" for each in given))
    return Environment("Test", Files(folder / "rules.yaml", **messages), None, refuse, silently)


@contextmanager
def command(*flags):
    """`feedrank console`, as a user starts it."""
    arguments = [sys.executable, "-m", "feedrank", "console", "--port", "0", *map(str, flags)]
    env = os.environ | {"PYTHONPATH": str(Path(__file__).parents[2])}
    with subprocess.Popen(arguments, stdout=subprocess.PIPE, text=True, env=env) as process:
        try:
            port, token = re.search(
                r"http://127\.0\.0\.1:(\d+)/\?token=(\S+)", process.stdout.readline()
            ).groups()
            yield Console(int(port), token)
        finally:
            process.terminate()


@contextmanager
def chromium():
    if not (program := shutil.which("chromium")):
        raise Unavailable("chromium is not on the PATH")
    with (
        sync_playwright() as playwright,
        closing(playwright.chromium.launch(executable_path=program, args=_QUIET)) as browser,
    ):
        yield browser
