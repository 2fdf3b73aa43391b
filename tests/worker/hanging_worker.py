"""`feedrank worker`, made to hang in the way that its first argument names, with short limits."""

import asyncio
import ctypes
import sys
import time

from aiokafka import AIOKafkaConsumer

from feedrank.cli import main
from feedrank.service import Service
from feedrank.worker.health import watchdog

PROGRAM = [sys.executable, "-m", __spec__.name]


def _blocks(*_):
    print('{"message": "hanging"}', file=sys.stderr, flush=True)
    time.sleep(600)


def _holds_the_gil(*_):
    ctypes.PyDLL(None).sleep(600)


async def _never_fetches(self, timeout_ms, getmany=AIOKafkaConsumer.getmany):
    """Reads items and events, and looks healthy."""
    state = [each for each in self.assignment() if not each.topic.endswith("candidates")]
    return await getmany(self, *state, timeout_ms=timeout_ms) if state else await asyncio.sleep(0.1, {})


HANGS = {
    "batch": (Service, "rerank", _blocks),
    "kernel": (Service, "rerank", _holds_the_gil),
    "consumer": (AIOKafkaConsumer, "getmany", _never_fetches),
}

if __name__ == "__main__":
    setattr(*HANGS[sys.argv.pop(1)])
    watchdog.STOP_SECONDS = 3
    main()
