"""The HTTP thread, and how it stops."""

import asyncio
import socket
import threading
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

from aiohttp import web

from feedrank.api.routes import Routes

DRAIN_SECONDS = 10
_CHECK_SECONDS = 0.05


@contextmanager
def http_thread(
    routes: Routes, listener: socket.socket, stopping: threading.Event
) -> Iterator[Callable[[], bool]]:
    """Serves until `stopping` is set and the calls in progress are answered. Yields whether that is so."""
    with ThreadPoolExecutor(1, "http") as thread:
        serving = thread.submit(asyncio.run, _serve(routes, listener, stopping))
        try:
            yield serving.done
        finally:
            stopping.set()
            serving.result()


async def _serve(routes: Routes, listener: socket.socket, stopping: threading.Event) -> None:
    runner = web.AppRunner(routes.application(), access_log=None, shutdown_timeout=1)
    await runner.setup()
    try:
        site = web.SockSite(runner, listener, backlog=1024)
        await site.start()
        await asyncio.to_thread(stopping.wait)
        await site.stop()
        # aiohttp's own shutdown stops reading at once, and would strand a call whose body is on its way.
        deadline = time.monotonic() + DRAIN_SECONDS
        while time.monotonic() < deadline:
            await asyncio.sleep(_CHECK_SECONDS)
            if not routes.admission.calls:
                break
    finally:
        await runner.cleanup()
