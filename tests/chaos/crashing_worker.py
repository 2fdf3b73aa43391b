"""`feedrank worker`, made to kill itself at a step of a batch once the file `crash-at` names that step."""

import os
import signal
from pathlib import Path

from confluent_kafka import KafkaException

from feedrank.cli import app
from feedrank.worker.steps import Step

TRIGGER = "crash-at"
NO_COMMITS = "no-commits"


def _writes(part):
    return lambda commits: any(part in write.key for commit in commits for write in commit.writes)


def _is_item_write(commits):
    return _writes(b":item:")(commits) and not _writes(b":sketch")(commits)


# The worker's step, and a test of what the worker gives with it.
STEPS = {
    "fetched": (Step.FETCHED, lambda inbox: any(backlog.ready for backlog in inbox.backlogs.values())),
    "items written, not announced": (Step.STORE_WRITTEN, _is_item_write),
    "items applied": (Step.HANDLED, lambda topic: topic.endswith(".items")),
    "events half applied": (Step.STORE_WRITTEN, _writes(b":choices")),
    "events applied": (Step.HANDLED, lambda topic: topic.endswith(".events")),
    "slates stored": (Step.STORE_WRITTEN, _writes(b":session:")),
    "slates partly sent": (Step.RECORD_SENT, lambda _: True),
    "slates sent": (Step.ALL_SENT, lambda _: True),
    "offsets committed": (Step.COMMITTED, lambda _: True),
}


def on_step(step, subject):
    if step is Step.COMMITTING and Path(NO_COMMITS).exists():
        raise KafkaException("this worker commits nothing")
    due, applies = STEPS.get(Path(TRIGGER).exists() and Path(TRIGGER).read_text(), (None, None))
    if step is due and applies(subject):
        os.kill(os.getpid(), signal.SIGKILL)


if __name__ == "__main__":
    app(prog_name="feedrank", obj=on_step)
