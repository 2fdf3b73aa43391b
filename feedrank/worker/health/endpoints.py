"""/healthz, /readyz and /metrics."""

import logging
import socket
import threading
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler
from socketserver import ThreadingTCPServer
from typing import Protocol

from prometheus_client import Metric, generate_latest

from feedrank.worker.errors import WorkerError

log = logging.getLogger(__name__)

TEXT = "text/plain; charset=utf-8"
METRICS = "text/plain; version=0.0.4; charset=utf-8"


class Collector(Protocol):
    def collect(self) -> Iterable[Metric]: ...


@contextmanager
def endpoints(
    host: str, port: int, not_ready: Callable[[], str | None], metrics: Collector
) -> Iterator[None]:
    """Serves on a background thread. Port 0 is any free port. Raises `WorkerError`."""
    try:
        server = _Server(host, port, not_ready, metrics)
    except OSError as error:
        reason = f"cannot listen on {host} port {port}: {error.strerror}"
        raise WorkerError(f"{reason}; check --http-host and --http-port") from error
    with server:
        threading.Thread(target=server.serve_forever, args=[0.1], name="http", daemon=True).start()
        shown_host = f"[{host}]" if ":" in host else host
        log.info("health and metrics are at http://%s:%d", shown_host, server.server_address[1])
        try:
            yield
        finally:
            server.shutdown()


class _Server(ThreadingTCPServer):
    allow_reuse_address = daemon_threads = True

    def __init__(self, host: str, port: int, not_ready: Callable[[], str | None], metrics: Collector) -> None:
        self.not_ready, self.metrics = not_ready, metrics
        self.address_family = socket.AF_INET6 if ":" in host else socket.AF_INET
        super().__init__((host, port), _Handler)

    def handle_error(self, request: object, client_address: object) -> None:
        log.warning("an HTTP request failed", exc_info=True)


class _Handler(BaseHTTPRequestHandler):
    server: _Server
    timeout = 10

    def do_GET(self) -> None:
        match self.path.partition("?")[0]:
            case "/healthz":
                self._answer(200, b"ok\n")
            case "/readyz":
                reason = self.server.not_ready()
                self._answer(503 if reason else 200, f"{reason or 'ready'}\n".encode())
            case "/metrics":
                self._answer(200, generate_latest(self.server.metrics), METRICS)
            case _:
                self._answer(404, b"try /healthz, /readyz or /metrics\n")

    def _answer(self, status: int, body: bytes, content_type: str = TEXT) -> None:
        self.send_response(status)
        self.send_header("Content-Type", content_type)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_: object, **__: object) -> None:
        """Probes come every few seconds, and would drown the log."""
