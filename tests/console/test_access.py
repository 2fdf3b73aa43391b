"""The console is shut by default, and its guards hold whatever the page does."""

from pathlib import Path

import pytest

from feedrank.console.access import TOKEN_HEADER, Access
from feedrank.console.calls import calls
from tests.console.menu import CAP, RULES, TAKEDOWN
from tests.console.serving import TOKEN, on_files

FILE = Path("rules.yaml")


def test_every_call_needs_the_token(console, tmp_path):
    for name in calls(on_files(tmp_path, RULES), Access(TOKEN)):
        for token in (None, "", "wrong", "é"):
            assert console.send(f"/api/{name}", headers={TOKEN_HEADER: token})[0] == 401


@pytest.mark.parametrize(
    "headers",
    [
        {"Host": "other.example"},
        {"Host": "localhost.other.example"},
        {"Host": "["},
        {"Origin": "https://other.example"},
        {"Origin": "http://127.0.0.1:1"},
        {"Origin": "null"},
        {"Sec-Fetch-Site": "same-site"},
        {"Content-Type": "text/plain"},
    ],
)
def test_another_host_or_site_cannot_publish(console, headers):
    job = console.review(RULES + CAP)["job"]
    assert console.call("publish", headers, job=job, author="ann")["status"] == 403
    assert FILE.read_text() == RULES


def test_the_page_allows_only_its_own_scripts_and_styles(console):
    _, headers, page = console.send("/", method="GET")
    assert headers["Content-Security-Policy"].startswith("default-src 'none'; script-src 'self';")
    assert "frame-ancestors 'none'" in headers["Content-Security-Policy"] and TOKEN not in page
    assert console.send("/", headers={"Host": "other.example"}, method="GET")[0] == 403


def test_behind_a_proxy_the_author_is_the_header_alone(start):
    console = start(access={"hosts": frozenset(["console.example"]), "author_header": "X-User"})
    headers = {"Origin": "https://console.example", "X-User": "Åse".encode()}
    assert console.call("state")["status"] == 403
    job = console.review(RULES + CAP, headers=headers)["job"]
    assert console.call("publish", headers, job=job, author="someone else")["author"] == "Åse"


def test_a_header_that_is_not_trusted_names_nobody(console):
    job = console.review(RULES + CAP)["job"]
    assert console.call("publish", {"X-Forwarded-User": "bo"}, job=job)["error"].startswith("Say who you are")


def test_a_read_only_console_refuses_to_publish(start):
    console = start(access={"is_read_only": True})
    assert console.call("publish", job=console.review(RULES + CAP)["job"], author="ann")["status"] == 403


def test_a_draft_cannot_make_the_server_read_a_file(console, tmp_path):
    (tmp_path / "private.csv").write_text("hidden-heading,other\n1,2\n")
    for file in ("private.csv", tmp_path / "private.csv", "missing.csv"):
        text = f"lists: {{a: {{file: {file}, column: hidden}}}}\n"
        answers = [
            console.call("check", text=text)["problems"][0]["cause"],
            console.call("preview", text=text, request="0")["error"],
            console.finished("impact", text=text)["error"],
            console.review(text)["error"],
        ]
        assert all("opens no files" in each and "hidden-heading" not in each for each in answers)


def test_the_server_itself_holds_the_guards(console):
    def publish(review, **consent):
        return console.call("publish", job=review["job"], author="ann", **consent)

    assert "lifts all or part" in publish(console.review("size: 4\n"))["error"]
    failing = "tests: [{name: soup, items: [soup], expect: {includes: soup}}]"
    assert "A test fails" in publish(console.review(RULES + TAKEDOWN, failing), is_meant=True)["error"]
    assert publish(console.finished("impact", text=RULES + CAP))["error"] == "Review the change first."
    earlier = console.review(RULES + TAKEDOWN)
    FILE.write_text(RULES + CAP)
    assert publish(earlier)["status"] == 409 and FILE.read_text() == RULES + CAP
    assert "looks like a copy of release 1" in console.review(RULES)["questions"][0]
