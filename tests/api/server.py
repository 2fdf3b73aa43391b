"""`feedrank serve` as a user runs it, and calls that share no code with it."""

import json
import os
import re
import subprocess
from contextlib import closing, contextmanager
from http.client import HTTPConnection
from typing import Any, NamedTuple

import msgpack

from tests.worker.client import PATIENCE_SECONDS, wait_until
from tests.worker.process import FEEDRANK, ROOT, START_SECONDS, WorkerProcess

MSGPACK = {"Content-Type": "application/msgpack"}


def environment(**variables):
    inherited = {
        name: value for name, value in os.environ.items() if not name.startswith(("FEEDRANK_", "OTEL_"))
    }
    return {**inherited, "PYTHONPATH": str(ROOT), **variables}


class Reply(NamedTuple):
    status: int
    body: Any
    headers: Any

    @property
    def ids(self):
        assert self.status == 200, self.body
        return [item["id"] for item in self.body["items"]]


def reply_on(connection):
    response = connection.getresponse()
    decoders = {"application/json": json.loads, "application/msgpack": msgpack.unpackb}
    decode = decoders.get(response.headers.get_content_type(), bytes.decode)
    return Reply(response.status, decode(response.read()), response.headers)


class ServerProcess(WorkerProcess):
    def __init__(self, folder, *flags, program=(FEEDRANK,), **variables):
        folder.mkdir(exist_ok=True)
        self.folder, self.log = folder, folder / "server.log"
        command = [*program, "serve", "--port", "0", *map(str, flags)]
        with self.log.open("wb") as stderr:
            subprocess.Popen.__init__(self, command, env=environment(**variables), cwd=folder, stderr=stderr)

    def connect(self):
        return closing(HTTPConnection("127.0.0.1", self.port, timeout=PATIENCE_SECONDS))

    def call(self, method, path, body=None, headers=None):
        with self.connect() as connection:
            connection.request(method, path, body, headers or {})
            return reply_on(connection)

    def post(self, name, message, headers=None):
        """Bytes go as they are, and anything else in the format that the headers name."""
        if not isinstance(message, bytes):
            is_packed = MSGPACK.items() <= (headers or {}).items()
            message = msgpack.packb(message) if is_packed else json.dumps(message).encode()
        return self.call("POST", f"/v1/{name}", message, headers)

    def wait_until_ready(self):
        self.wait_for_log("listening at", seconds=START_SECONDS)
        self.wait_for_log("serving requests", seconds=START_SECONDS)
        wait_until(lambda: self.get("/readyz")[0] == 200, START_SECONDS)


@contextmanager
def serving(folder, *flags, **options):
    with ServerProcess(folder, *flags, **options) as server:
        server.wait_until_ready()
        yield server


def failure_of(folder, *flags, **variables):
    """(the exit status, the last line) of a server that does not start."""
    with ServerProcess(folder, *flags, **variables) as server:
        status, text = server.wait(START_SECONDS), server.log.read_text()
    assert not re.search("Traceback|serving requests", text), text
    return status, text.splitlines()[-1]


def asking(request_id, *ids, **fields):
    candidates = [{"id": each, "score": 1 / rank} for rank, each in enumerate(ids, 1)]
    return {"request_id": request_id, "candidates": candidates, **fields}
