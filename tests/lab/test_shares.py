"""Neither the number of cores nor the events that a replay skips change a result."""

import json
import os
import random

import pytest

from feedrank.lab.replay import paired
from feedrank.lab.replay.shares import in_shares
from feedrank.ops.audience import Audience
from tests.lab.running import NOW, request

ITEMS = [
    {"id": n, "creator": n % 4, "topics": [f"t{n % 3}"], "embedding": [1, n % 5, n % 7]} for n in range(30)
]
NOVELTY = "size: 4\nnovelty: {served: {}, seen: {}}\n"
CAP = NOVELTY + "rules: [{name: cap, type: quota, per: creator, max: 1}]\n"
VARIANT = CAP + "experiments: [{name: e, share: 50%, set: {diversity: mmr}}]\nexploration: {positions: [2]}"


def crowd(seed):
    """Users who come and go in shared sessions, signed in or not. Some only send events."""
    rng = random.Random(seed)

    def someone(users):
        ids = {"user_id": rng.randrange(users), "session_id": rng.randrange(8 * users)}
        return {name: each for name, each in ids.items() if rng.random() < 0.7} | {
            "time": NOW + rng.randrange(999)
        }

    requests = [request(n, *range(30), user_id=None) | someone(20) for n in range(60)]
    requests[7]["deadline"] = 0
    kinds = ["click", "impression", "dismiss"]
    events = [{"type": rng.choice(kinds), "item_id": rng.randrange(9)} | someone(40) for _ in range(120)]
    return requests, [each for each in events if each.keys() & {"user_id", "session_id"}]


@pytest.mark.parametrize("rules", [CAP, VARIANT, CAP + "diversity: {method: mmr, max_loss: 2%}"])
def test_a_report_is_the_same_on_any_number_of_cores(lab, monkeypatch, rules):
    requests, events = map(lab.file, crowd(1))
    files = {"items": lab.file(ITEMS), "events": events, "rules": lab.file(rules)}
    monkeypatch.setattr(paired, "_SLATES_WORTH_A_PROCESS", 1)
    outputs = []
    for cores in (1, 3):
        monkeypatch.setattr(os, "process_cpu_count", lambda: cores)  # noqa: B023
        result = lab.run("evaluate", requests, "--json", **files)
        outputs.append((json.loads(result.stdout), result.stderr))
    assert outputs[0] == outputs[1] and outputs[0][0]["requests"] == 59 and "expired" in outputs[0][1]


@pytest.mark.parametrize("seed", range(3))
def test_slates_are_as_if_every_event_were_applied(lab, monkeypatch, seed):
    requests, events = crowd(seed)
    skipping = lab.run("rerank", requests, rules=NOVELTY, events=events).stdout
    monkeypatch.setattr(Audience, "apply_events", lambda _, service, some: service.apply_events(some))
    assert skipping == lab.run("rerank", requests, rules=NOVELTY, events=events).stdout
    assert skipping != lab.run("rerank", requests, rules=NOVELTY, events=events[:1]).stdout


def test_each_share_has_a_process_and_one_that_dies_is_no_shorter_report():
    assert len(set(in_shares(lambda share, _: ((share, os.getpid()) for _ in "x"), 3))) == 3
    with pytest.raises(ChildProcessError, match="status 9"):
        list(in_shares(lambda share, _: (os._exit(9) for _ in range(share)), 2))
