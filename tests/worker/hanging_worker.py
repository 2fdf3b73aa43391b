"""`feedrank worker`, made to hang in the way that its first argument names, with short limits."""

import ctypes
import sys
import time

from feedrank.cli import main
from feedrank.service import Service
from feedrank.worker.health import watchdog
from feedrank.worker.kafka.inbox import Inbox

PROGRAM = [sys.executable, "-m", __spec__.name]


def _blocks(*_):
    print('{"message": "hanging"}', file=sys.stderr, flush=True)
    time.sleep(600)


def _holds_the_gil(*_):
    ctypes.PyDLL(None).sleep(600)


def _never_fetches(self, messages, keep=Inbox._keep):
    """Reads items and events, and looks healthy."""
    self.consumer.pause([each for each in self.consumer.assignment() if each.topic.endswith("candidates")])
    keep(self, messages)


HANGS = {
    "batch": (Service, "rerank", _blocks),
    "kernel": (Service, "rerank", _holds_the_gil),
    "consumer": (Inbox, "_keep", _never_fetches),
}

if __name__ == "__main__":
    setattr(*HANGS[sys.argv.pop(1)])
    watchdog.STOP_SECONDS = 3
    main()
