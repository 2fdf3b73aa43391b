"""`feedrank console` as a user starts it: the demo, and beside two workers on real Kafka and Redis."""

import re
import socket
from contextlib import ExitStack

import pytest
import redis
from playwright.sync_api import expect

from tests.console.menu import CAPPED, EVENTS, ITEMS, RANKED, REQUESTS, RULES, UNCAPPED
from tests.console.serving import PATIENCE_SECONDS, command, on_files
from tests.ops.commands import feedrank, live, publish
from tests.worker.client import wait_until
from tests.worker.process import WorkerProcess

pytestmark = pytest.mark.slow


def test_the_demo_runs_from_a_form_to_a_goal_that_is_being_met(open_window):
    with command("--demo") as console:
        window = open_window(console)
        expect(window.rows("Live")).to_have_count(10, timeout=1000 * PATIENCE_SECONDS)
        window.sees("Pick a task")
        window.fill_in("Pace", {"Items whose": "topics", "is": "visas", "At least": "50"})
        window.go_to("Publish")
        window.publish("Visas")
        window.sees("Loaded by 2 of 2 workers")
        window.go_to("Live")
        expect(window.region("pace-visas").locator("td").nth(1)).to_have_text("50")
        expect(window.region("pace-visas").locator("td").nth(3)).to_have_text(re.compile("^[1-9]"))


def slates(client, name):
    """One from each partition."""
    requests = [({"request_id": f"{name}{at}", "candidates": RANKED}, {"partition": at}) for at in range(2)]
    client.send_each(client.topics.candidates, requests)
    return [[item["id"] for item in slate.body["items"]] for slate in client.slates(2)]


def test_a_cap_reaches_two_live_workers_and_is_rolled_back(
    client, namespace, redis_url, open_window, tmp_path
):
    assert publish(RULES, "--yes").exit_code == 0
    client.send(client.topics.items, *ITEMS)
    client.send(client.topics.events, {"type": "mute", "user_id": "u1", "creator": "ann"})
    with ExitStack() as stack:
        for name in "ab":
            stack.enter_context(
                WorkerProcess(client.settings, redis_url, tmp_path / name, "--namespace", namespace)
            )
        console = stack.enter_context(command("--name", "Staging"))
        wait_until(lambda: "loaded by 2 of 2" in feedrank("rules", "history").words, PATIENCE_SECONDS)
        wait_until(lambda: client.committed(client.topics.items) == len(ITEMS), PATIENCE_SECONDS)
        window = open_window(console)
        window.sees("No requests to preview on yet")
        assert slates(client, "before") == [UNCAPPED, UNCAPPED]
        window.shows("Live", UNCAPPED)

        window.fill_in("Cap", {"At most": "2"})
        window.shows("Draft", CAPPED)
        window.press("Change user, surface, context or time")
        window.page.get_by_label("User", exact=True).fill("u1")
        window.shows("Live", ["bread", "salad", "cake"])
        window.go_to("Publish")
        window.sees("2 changed of 2 feeds")
        window.publish("Two each", "bo")
        window.sees("Loaded by 2 of 2 workers")
        assert slates(client, "published") == [CAPPED, CAPPED]
        assert "by bo" in feedrank("rules", "history").words and live().startswith(RULES)

        window.go_to("History")
        window.region("Release 1").get_by_role("link", name="Roll back to this").click()
        window.publish("Back")
        window.sees("Loaded by 2 of 2 workers")
        assert slates(client, "rolled-back") == [UNCAPPED, UNCAPPED]
        window.go_to("Live")
        expect(window.region("Environment")).to_contain_text(namespace)
        expect(window.region("Workers").get_by_text("loaded", exact=True)).to_have_count(2)


def test_looking_writes_nothing_to_redis_and_published_lists_stay_usable(used_namespace, redis_url, tmp_path):
    (tmp_path / "blocked.csv").write_text("id\nsoup\n")
    text = RULES + "  - {name: legal, type: exclude, where: {id: {in_list: blocked}}}\n"
    text += "  - {name: budget, type: pace, per: creator, max: 1000000, over: 1d}\n"
    text += "lists: {blocked: {file: blocked.csv}}\n"
    on_files(tmp_path, RULES, items=ITEMS, events=EVENTS, requests=REQUESTS)
    assert feedrank("load", "--items", "items.jsonl").exit_code == 0
    assert publish(text, "--yes").exit_code == 0
    (tmp_path / "blocked.csv").unlink()
    server = redis.Redis.from_url(redis_url)

    def stored():
        return {key: server.dump(key) for key in server.scan_iter(f"{used_namespace}:*")}

    before = stored()
    with command("--requests", "requests.jsonl") as console:
        shown = console.call("preview", text=text, request="0", user="someone")
        assert [each["id"] for each in shown["draft"]["items"]] == ["stew", "pie", "bread", "salad"]
        assert console.finished("impact", text=text)["total"]["requests"] == 3
        assert console.call("blocked", id="soup")["blocks"][0]["rule"] == "legal"
        assert console.call("goals")["goals"][0]["group_count"] == 0
        assert stored() == before
        console.publish(text.replace("size: 4", "size: 5"))
    assert feedrank("rules", "history", "--show", "live", "--lists-to", ".").exit_code == 0
    assert (tmp_path / "blocked.csv").read_text().split() == ["id", "soup"]


@pytest.mark.parametrize(
    ("flags", "words"),
    [
        (["--demo", "--namespace", "real"], "takes no files and no Redis"),
        (["--demo", "--allow-host", "https://console.example.com"], "expected a host name alone"),
        (["--rules", "rules.yaml", "--items", "-"], "none can be standard input"),
        (["--rules", "missing.yaml", "--port", "0"], "missing.yaml: cannot be read"),
    ],
)
def test_a_wrong_start_says_why(flags, words):
    result = feedrank("console", *flags)
    assert result.exit_code and words in result.words


def test_a_port_that_is_taken_is_named():
    with socket.create_server(("127.0.0.1", 0)) as taken:
        result = feedrank("console", "--demo", "--port", taken.getsockname()[1])
    assert result.exit_code == 1 and "Choose another --port" in result.words
