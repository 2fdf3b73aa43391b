"""Does what docs/guide.md says, and expects what it shows. In its output, `...` stands for any text."""

import json
import os
import re
import subprocess
import sys
from contextlib import ExitStack
from pathlib import Path

import pytest
from ruamel.yaml import YAML

from feedrank.rules import parse_rules
from tests.ops.commands import feedrank
from tests.rules.reading import ROOT
from tests.worker.client import wait_until

pytestmark = pytest.mark.slow

GUIDE = (ROOT / "docs/guide.md").read_text("utf-8")
WALK, TASKS = (part.split("\n### ")[1:] for part in GUIDE.split("\n## ")[1:])
FIRST_RULES = re.search(r"\$ cat rules.yaml\n(.*?)\$", GUIDE, re.DOTALL)[1]
COMMANDS = Path(sys.executable).parent
START_SECONDS = 600  # a first run compiles the kernels

MENU = [
    {"id": "soup", "creator": "ann", "title": "Tomato soup"},
    {"id": "stew", "creator": "ann", "title": "Winter stew"},
    {"id": "pie", "creator": "ann", "title": "Apple pie"},
    {"id": "shots", "creator": "bo", "title": "Party shots", "nsfw": True},
    {"id": "bread", "creator": "bo", "title": "Rye bread"},
    {"id": "salad", "creator": "cy", "title": "Green salad"},
    {"id": "cake", "creator": "cy", "title": "Carrot cake"},
]
RANKED = [{"id": item["id"], "score": (9 - rank) / 10} for rank, item in enumerate(MENU)]
UNCAPPED, CAPPED = ["soup", "stew", "pie", "bread"], ["soup", "stew", "bread", "salad"]


def blocks(section):
    return re.findall(r"```(\w+)\n(.*?)```", section, re.DOTALL)


def follow(section, topic_prefix):
    for kind, text in blocks(section):
        if kind == "yaml":
            Path(text.partition("\n")[0].removeprefix("# ")).write_text(text)
            continue
        lines = text.replace("feed.", f"{topic_prefix}.").splitlines()
        script = "\n".join(line[2:] for line in lines if line.startswith("$ "))
        shown = " ".join(" ".join(line for line in lines if not line.startswith("$ ")).split())
        path = f"{COMMANDS}{os.pathsep}{os.environ['PATH']}"
        run = subprocess.run(
            ["bash", "-ec", script],
            env={**os.environ, "PATH": path, "FEEDRANK_AUTHOR": "editor", "PYTHONUNBUFFERED": "1"},
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
        )
        pattern = ".*".join(re.escape(part.strip()) for part in shown.split("..."))
        assert re.fullmatch(pattern, " ".join(run.stdout.split())), run.stdout
        assert run.returncode == shown.endswith("problem")


@pytest.fixture
def two_workers(client):
    Path("first.yaml").write_text(FIRST_RULES)
    assert feedrank("rules", "publish", "first.yaml", "--author", "deploy", "--yes").exit_code == 0
    client.send(client.topics.items, *MENU)
    with ExitStack() as stack:
        for name in ("a.log", "b.log"):
            log = stack.enter_context(Path(name).open("wb"))
            worker = stack.enter_context(subprocess.Popen([COMMANDS / "feedrank", "worker"], stderr=log))
            stack.callback(worker.kill)
        wait_until(lambda: "loaded by 2 of 2" in feedrank("rules", "history").words, START_SECONDS)
        wait_until(lambda: client.committed(client.topics.items) == len(MENU), START_SECONDS)
        yield


def slates(client, name):
    """One from each partition."""
    requests = [({"request_id": f"{name}{at}", "candidates": RANKED}, {"partition": at}) for at in range(2)]
    client.send_each(client.topics.candidates, requests)
    return [[item["id"] for item in slate.body["items"]] for slate in client.slates(2)]


def test_a_new_operator_caps_a_creator_on_two_live_workers_and_rolls_back(client, two_workers):
    without_shots = RANKED[:3] + RANKED[4:]
    for number, candidates in enumerate((RANKED, RANKED, without_shots, without_shots[1:]), 1):
        request = {"request_id": f"r{number}", "user_id": number, "candidates": candidates}
        client.send(client.topics.candidates, request, key=str(number))
    client.slates(4)
    *preparing, publishing, rolling_back = WALK
    for step in preparing:
        follow(step, client.settings.topic_prefix)
    assert slates(client, "before") == [UNCAPPED, UNCAPPED]
    follow(publishing, client.settings.topic_prefix)
    assert slates(client, "published") == [CAPPED, CAPPED]
    follow(rolling_back, client.settings.topic_prefix)
    assert slates(client, "rolled-back") == [UNCAPPED, UNCAPPED]


@pytest.mark.parametrize("task", TASKS, ids=lambda task: task.partition("\n")[0])
def test_each_task_passes_its_test_and_fails_it_without_its_rules(task):
    *sheets, (_, rules), (_, tests) = blocks(task)
    for _, sheet in sheets:
        Path("blocked.csv").write_text(sheet)
    Path("rules.yaml").write_text(rules)
    Path("rules.test.yaml").write_text(tests, "utf-8")
    assert feedrank("rules", "check", "rules.yaml", "--strict").exit_code == 0
    result = feedrank("rules", "test", "rules.yaml")
    assert result.exit_code == 0, result.output
    Path("rules.yaml").write_text(
        "timezone: Europe/Oslo\n"
        + "size: 2\n" * bool(re.search("pace|max_loss", rules) and "size: 2" in rules)
    )
    assert feedrank("rules", "test", "rules.yaml").exit_code == 1


def test_the_ready_rule_sets_pass_their_tests():
    result = feedrank("rules", "test", ROOT / "rules")
    assert result.exit_code == 0, result.output
    sets = {path.name.split(".")[0] for path in (ROOT / "rules").glob("*.test.yaml")}
    assert sets == {"marketplace", "news", "search", "short-video"}


def test_the_reference_has_a_test_file_that_the_default_rules_pass():
    ((_, tests),) = blocks((ROOT / "docs/rules-commands.md").read_text("utf-8"))
    Path("example.test.yaml").write_text(tests)
    result = feedrank("rules", "test", "example.test.yaml", "--rules", ROOT / "rules/default.yaml")
    assert result.words.endswith("1 test: all passed")


@pytest.mark.parametrize("tests", sorted((ROOT / "rules").glob("*.test.yaml")), ids=lambda path: path.name)
def test_each_rule_of_a_ready_set_is_needed_by_one_of_its_tests(tests):
    text = tests.with_name(tests.name.replace(".test", "")).read_text("utf-8")
    for rule in parse_rules(text).resolve().rules:
        lifted = YAML(typ="base").load(text.replace("null", "off"))
        (entry,) = (each for each in lifted["rules"] if each["name"] == rule.name)
        entry["when"] = {"never": {"exists": "true"}}
        Path("lifted.yaml").write_text(json.dumps(lifted))
        assert "FAIL" in feedrank("rules", "test", tests, "--rules", "lifted.yaml").stdout, rule.name
