"""Publishing, the history and the live page, in a real browser."""

from pathlib import Path

import pytest
from playwright.sync_api import expect

from tests.console.menu import CAP, CAPPED, RULES, TAKEDOWN

pytestmark = pytest.mark.slow

FILE = Path("rules.yaml")


def test_lifting_an_exclusion_needs_a_yes(window):
    window.write(RULES.replace("  - {name: no-nsfw, type: exclude, where: {nsfw: true}}\n", CAP))
    window.go_to("Publish")
    expect(window.region("What changes").locator(".removed")).to_contain_text("no-nsfw")
    window.sees("Visible again: shots")
    window.sees("It lifts all or part of the exclusion no-nsfw")
    expect(window.role("button", name="Publish")).to_be_disabled()
    window.page.get_by_label("Yes, I mean this").check()
    window.publish("Allow them")
    assert "no-nsfw" not in FILE.read_text()
    window.go_to("Publish")
    window.page.reload()
    window.sees("Nothing to publish")


def test_a_failing_test_stops_the_publish_until_it_is_removed(console, open_window):
    Path("rules.test.yaml").write_text(
        "tests:\n  - {name: soup shows, items: [{id: soup, nsfw: no}], expect: {includes: soup}}\n"
    )
    window = open_window(console)
    window.append(TAKEDOWN)
    window.go_to("Publish")
    expect(window.region("Tests")).to_contain_text(
        "expected soup on the slate, but it is excluded by takedown"
    )
    expect(window.role("button", name="Publish")).to_have_count(0)
    window.press("Remove this test")
    expect(window.region("What changes").locator(".removed").last).to_contain_text("soup shows")
    window.publish("No soup")
    assert FILE.read_text() == RULES + TAKEDOWN and not Path("rules.test.yaml").exists()


def test_one_change_is_undone_alone_and_a_rollback_goes_back_whole(console, window):
    console.publish(RULES + CAP, message="Cap")
    console.publish(RULES.replace("size: 4", "size: 5") + CAP, "bo", "Longer")
    window.go_to("History")
    expect(window.region("Release 3").locator(".added")).to_have_text("+size: 5  # a phone shows four")
    window.region("Release 2").get_by_role("link", name="Undo this change").click()
    window.publish("No cap")
    assert FILE.read_text() == RULES.replace("size: 4", "size: 5")
    window.go_to("History")
    window.region("Release 2").get_by_role("link", name="Roll back to this").click()
    window.sees("It shortens 2 slates")
    window.page.get_by_label("Yes, I mean this").check()
    window.publish("Back")
    assert FILE.read_text() == RULES + CAP
    window.go_to("Rules")
    window.shows("Draft", CAPPED)


def test_the_second_of_two_editors_sees_the_first_change_and_loses_nothing(console, window, open_window):
    other = open_window(console)
    other.append(TAKEDOWN)
    other.go_to("Publish")
    other.sees("What changes")
    window.append(CAP)
    window.go_to("Publish")
    window.publish("Two each")
    other.sees("ann published release 2 while you were editing: “Two each”")
    other.sees("Bring in the newer release first")
    other.press("See it and bring it in")
    expect(other.dialog.locator(".added")).to_contain_text("name: cap")
    other.press("Bring it into my draft")
    other.publish("No soup", "bo")
    assert FILE.read_text() == RULES + CAP + TAKEDOWN


def test_where_both_changed_one_line_the_second_chooses(console, window):
    window.write(RULES.replace("size: 4", "size: 3") + TAKEDOWN)
    window.sees("Unpublished draft")
    console.publish(RULES.replace("size: 4", "size: 6") + CAP)
    window.press("See it and bring it in")
    expect(window.dialog.get_by_role("group").locator("pre")).to_contain_text(["size: 3", "size: 6"])
    window.dialog.get_by_label("Keep mine").check()
    window.press("Bring it into my draft")
    window.shows("Draft", ["stew", "pie", "bread"])
    window.editor.press("Control+Z")
    assert window.text() == RULES.replace("size: 4", "size: 3") + CAP + TAKEDOWN


def test_the_live_page_has_expired_rules_blocks_and_matches(start, open_window):
    rules = RULES + (
        "  - {name: old, type: exclude, where: {id: pie}, until: 2020-01-01}\n"
        "  - {name: de, type: exclude, where: {course: main}, when: {country: DE}}\n"
        "  - {name: tea, type: quota, where: {creator: di}, min: 1}\n"
        "timezone: UTC\nsurfaces: {kids: {rules: [{name: no-bo, type: exclude, where: {creator: bo}}]}}\n"
    )
    window = open_window(start(rules))
    window.go_to("Live")
    expect(window.region("Environment")).to_contain_text("rules.yaml")
    expect(window.region("Expired rules").locator("td").first).to_have_text("old")
    expect(window.role("row", name="tea matches nothing").locator("td.figure").nth(3)).to_have_text("3 100%")
    blocked = window.region("Is an item blocked?")
    for typed, answers in {
        "shots": ["Blocked now by no-nsfw, everywhere.", "Blocked now by no-bo, on the surface kids."],
        "stew": ["Blocked now by de, for requests with {country: DE}, or that do not say."],
        "pie": ["No rule blocks it now.", "No longer blocked by old, until 2020-01-01."],
    }.items():
        blocked.get_by_role("combobox").fill(typed)
        window.page.keyboard.press("Enter")
        expect(blocked.locator(".notice")).to_have_text(answers)


def test_without_the_token_the_page_is_locked(console, open_window):
    window = open_window(console, console.address.partition("?")[0])
    window.sees("This console is locked")
    assert "soup" not in window.page.content()


def test_behind_a_proxy_a_reader_is_named_and_cannot_publish(start, open_window):
    console = start(access={"author_header": "X-User", "is_read_only": True})
    added = {"X-User": "bo@example.com", "X-Console-Token": console.token}
    window = open_window(console, console.address.partition("?")[0], extra_http_headers=added)
    window.sees("bo@example.com")
    window.append(CAP)
    window.shows("Draft", CAPPED)
    window.go_to("Publish")
    window.sees("This console is read-only")
    expect(window.role("button", name="Publish")).to_have_count(0)
