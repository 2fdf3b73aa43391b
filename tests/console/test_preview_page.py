"""The preview, its explanations and the impact, in a real browser."""

import threading

import pytest
from playwright.sync_api import expect

from feedrank.console import kernels
from feedrank.console.pages.measures import Measures
from tests.console.menu import CAP, CAPPED, ITEMS, PIXEL, RANKED, RULES, TAKEDOWN, UNCAPPED
from tests.ops.commands import feedrank

pytestmark = pytest.mark.slow

MARKUP = "<img src=x onerror=alert(1)><a href='x'>b</a></script>&amp;"


def test_the_two_feeds_show_what_came_left_and_moved(window):
    window.append(CAP)
    window.shows("Draft", CAPPED)
    window.shows("Live", UNCAPPED)
    window.sees("1 came, 1 left, 1 moved")
    expect(window.rows("Live").nth(2)).to_have_text("3Apple piepie · by annleft")
    expect(window.rows("Draft").nth(2)).to_have_text("3Rye breadbread · by boup 1")
    expect(window.rows("Draft").nth(3)).to_have_text("4Green saladsalad · by cycame")
    expect(window.region("Draft").locator("img")).to_have_attribute("src", PIXEL)


def test_a_feed_that_the_draft_changes_is_found(window):
    window.append("  - {name: up, type: boost, where: {id: tea}, factor: 2}\n")
    window.press("Find one that changes")
    window.sees("Your draft changes none of these feeds")
    window.append("  - {name: no-cake, type: exclude, where: {id: cake}}\n")
    window.press("Find one that changes")
    window.shows("Draft", ["bread", "salad"])  # of u1, who has muted ann


def test_the_user_the_surface_the_context_and_the_time_can_be_changed(window):
    window.append(
        "  - {name: de, type: exclude, where: {id: soup}, when: {country: DE}}\n"
        "  - {name: later, type: pin, item: tea, position: 1, from: 2030-01-01}\n"
        "timezone: Europe/Oslo\nsurfaces: {search: {size: 2}}\n"
    )
    window.sees("Not in force at 3 Mar 2026, 13:00 CET: later")
    window.press("Change user, surface, context or time")
    field = window.region("Preview").get_by_label
    field("country").fill("DE")
    window.shows("Draft", ["stew", "pie", "bread", "salad"])
    field("Time (Europe/Oslo)").fill("2030-01-01T00:30")
    window.shows("Draft", ["tea", "stew", "pie", "bread"])
    field("Surface").fill("search")
    window.shows("Draft", ["tea", "stew"])
    field("User", exact=True).fill("u1")
    window.shows("Live", ["bread", "salad", "cake"])
    window.sees("Muted creators: ann")


def test_why_answers_for_an_item_that_is_shown_one_that_is_absent_and_one_never_sent(window):
    window.append(CAP + "  - {name: up, type: boost, where: {id: stew}, factor: 1.5}\n")
    window.shows("Draft", ["stew", "soup", "bread", "salad"])
    window.rows("Draft").first.click()
    expect(window.region("In your draft")).to_contain_text("It is at position 1.")
    expect(window.region("In your draft")).to_contain_text("The rule up raises its relevance by 50%.")
    expect(window.dialog.get_by_role("region", name="Live")).to_contain_text("It is at position 2.")
    answers = {"apple": "is held back by cap", "party": "is excluded by no-nsfw", "mint": "is not among the"}
    for typed, answer in answers.items():
        window.press("Close")
        window.role("combobox", name="Missing an item?").fill(typed)
        window.page.keyboard.press("Enter")
        expect(window.dialog).to_contain_text(f"It {answer}")


def test_one_click_makes_a_test_that_the_command_runs_and_that_needs_the_rule(window, tmp_path):
    window.append(TAKEDOWN)
    window.shows("Draft", ["stew", "pie", "bread", "salad"])
    window.press("Save as a test")
    expect(window.role("textbox", name="Tests in YAML")).to_contain_text("slate: [stew, pie, bread, salad]")
    window.rows("Live").first.click()
    window.press("Save as a test")
    expect(window.dialog).to_contain_text("Added to the tests")
    window.press("Close")
    window.go_to("Publish")
    window.sees("2 tests: all passed")
    window.publish("Take the soup down")
    assert feedrank("rules", "test", "rules.yaml").words.endswith("2 tests: all passed")
    (tmp_path / "without.yaml").write_text(RULES)
    assert feedrank("rules", "test", "rules.test.yaml", "--rules", "without.yaml").words.endswith("2 failed")


def test_a_method_that_is_being_compiled_says_so_while_the_rest_works(window, monkeypatch):
    compiled, compile_kernels = threading.Event(), kernels.compile_kernels
    monkeypatch.delitem(kernels._compilations, "mmr", raising=False)
    monkeypatch.setattr(kernels, "compile_kernels", lambda each: compiled.wait(120) and compile_kernels(each))
    window.append(CAP + "diversity: mmr\n")
    window.sees("Preparing the diversity method mmr")
    window.fill_in("Take down", {}, item="cake")
    compiled.set()
    window.shows("Draft", CAPPED)


def test_impact_counts_feeds_creators_and_rules(window):
    window.append(CAP)
    window.go_to("Impact")
    # u1 has muted ann, so only the other two lose her pie and gain cy's salad.
    expect(window.region("Feeds")).to_contain_text("2 changed of 3 feeds")
    expect(window.region("Creators who win").locator("td")).to_have_text(["cy", "2", "4", "+2"])
    expect(window.region("Creators who lose").locator("td")).to_have_text(["ann", "6", "4", "\u22122"])
    variety = window.role("row", name="Creators in a feed").locator("td.figure")
    expect(variety).to_have_text(["2.00", "2.67", "+0.67"])
    cap = window.role("row", name="cap quota").locator("td.figure")
    expect(cap).to_have_text(["3", "3 100%", "2 67%", "0 0%", "5.43%"])  # 2 x 0.143 of 5.271


def test_impact_shows_its_progress_and_cancelling_stops_the_work(console, window, monkeypatch):
    may_go_on, compared = threading.Event(), []

    def wait_at_the_second(*_):
        compared.append(threading.current_thread())
        assert len(compared) < 2 or may_go_on.wait(120)

    monkeypatch.setattr(Measures, "compared", wait_at_the_second)
    window.go_to("Impact")
    window.sees("of 3 requests")
    with window.page.expect_response("**/api/cancel"):
        window.press("Cancel")
    window.sees("Cancelled.")
    may_go_on.set()
    compared[0].join()
    assert len(compared) == 2
    window.press("Start again")
    window.sees("0 changed of 3 feeds")


def test_with_no_requests_each_page_says_what_to_do(start, open_window):
    window = open_window(start(requests=[]))
    window.sees("No requests to preview on yet")
    window.append(CAP)
    window.go_to("Impact")
    window.sees("No requests to try the rules on")
    window.go_to("Publish")
    window.sees("their effect on feeds is not known")


def test_users_text_stays_text(start, open_window):
    item = {"id": MARKUP, "title": MARKUP, "creator": MARKUP, "image": "javascript:alert(1)"}
    request = {"request_id": MARKUP, "user_id": MARKUP, "surface": MARKUP, "context": {MARKUP: MARKUP}}
    candidates = [{"id": MARKUP, "score": 1}, *RANKED[1:]]
    window = open_window(start(items=[item, *ITEMS[1:]], requests=[request | {"candidates": candidates}]))

    def holds_only_text():
        window.sees(MARKUP)
        expect(window.page.locator("body :is(img:not(.cm-widgetBuffer), script, a[href=x])")).to_have_count(0)

    window.rows("Draft").first.click()
    expect(window.dialog).to_contain_text(MARKUP)
    holds_only_text()
    window.press("Take down")
    window.press("Add to draft")
    window.sees("1 came, 1 left")
    window.go_to("Impact")
    expect(window.region("Creators who lose")).to_contain_text(MARKUP)
    holds_only_text()
    window.go_to("Publish")
    window.publish(MARKUP, author=MARKUP)
    window.go_to("History")
    expect(window.region("Release 2")).to_contain_text(f"Release 2: {MARKUP}")
    holds_only_text()
