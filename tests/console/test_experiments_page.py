import json

from playwright.sync_api import expect

from tests.console import menu
from tests.console.serving import command
from tests.lab.test_experiments import trial
from tests.state.scenario import feedrank

EXPERIMENT = """experiments:
  - {name: x, variants: [{name: control, share: 50%}, {name: new, share: 50%, set: {size: 2}}]}
"""


def test_the_page_has_the_commands_verdict(start, open_window, tmp_path):
    window = open_window(start(menu.RULES + EXPERIMENT, **trial([400, 400], [2, 3])))
    files = [part for name in ("slates", "events") for part in (f"--{name}", tmp_path / f"{name}.jsonl")]
    verdict = feedrank("experiments", "report", *map(str, files)).stdout.splitlines()[0]
    assert "better" in verdict
    window.go_to("Experiments")
    expect(window.region("Verdicts")).to_contain_text(verdict)
    expect(window.region("x/new against x/control")).to_contain_text("clicks per user")
    window.page.get_by_label("Decide by").select_option("purchase")
    window.sees("No event is a purchase")


def test_without_an_experiment_it_says_how_to_start_one(window):
    window.go_to("Experiments")
    window.sees("The live rules have no experiment")


def test_the_demo_reports_on_an_experiment_once_it_is_published():
    with command("--demo") as console:
        console.publish(console.call("state")["live"]["text"] + EXPERIMENT)
        assert "x/new against x/control" in json.dumps(console.finished("experiments")["tables"])


def test_a_connected_console_reads_the_topics(client):
    log = trial([40, 40], [2, 2])
    client.send(client.topics.slates, *log["slates"])
    client.send(client.topics.events, *log["events"])
    with command() as console:
        assert "Slates: 80. Users: 80." in console.finished("experiments")["notes"]
