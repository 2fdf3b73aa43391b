"""Bounded load across faults, on a Kafka and a Redis of its own, and then the verifier."""

import argparse
import random
import shutil
import signal
import sys
import tempfile
from functools import partial
from pathlib import Path

from tests.chaos.faults import FAULTS
from tests.chaos.run import play, verify
from tests.chaos.stage import set_stage


def main():
    parser = argparse.ArgumentParser(prog="python -m tests.chaos", description=__doc__)
    parser.add_argument("--requests", type=int, default=250_000, help="the least number to send")
    parser.add_argument("--faults", type=int, default=125, help="each kind comes up in turn")
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    shuffled, faults = random.Random(options.seed), []
    while len(faults) < options.faults:
        faults += shuffled.sample(list(FAULTS), len(FAULTS))
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    folder, say = (
        Path(tempfile.mkdtemp(prefix="feedrank-chaos-")),
        partial(print, file=sys.stderr, flush=True),
    )
    say(f"Logs are in {folder}, which is kept if the run fails.")
    with set_stage(folder, options.seed) as stage:
        play(stage, options.requests, faults[: options.faults], say)
        status = verify(stage)
    if status == 0:
        shutil.rmtree(folder)
    sys.exit(status)


main()
