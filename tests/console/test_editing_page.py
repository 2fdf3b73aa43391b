"""The editor, the forms and the draft, in a real browser."""

import pytest
from playwright.sync_api import expect

from tests.console.menu import CAP, CAPPED, RULES, UNCAPPED

pytestmark = pytest.mark.slow


def test_a_problem_is_marked_at_its_line_and_the_preview_says_that_it_is_old(window):
    window.append("diversty: mmr\n")
    expect(window.problems).to_contain_text("Line 7 unknown key diversty: did you mean diversity?")
    expect(window.editor.locator(".cm-lintRange-error")).to_have_text("diversty")
    window.sees("this is the last one that worked")
    window.write(RULES + "  - {name: up, type: boost, where: {creator: anm}, factor: 2}\n")
    expect(window.problems).to_contain_text('no item has creator "anm": did you mean ann?')
    expect(window.editor.locator(".cm-lintRange-warning")).to_have_count(1)
    window.write(RULES)
    expect(window.problems).to_have_text("No problems")


@pytest.mark.parametrize(
    ("before", "typed", "offered"),
    [
        ("", "fresh", ["freshness"]),
        ("diversity:\n  method: ", "dp", ["dpp"]),
        ("  - {name: a, type: ", "bu", ["bury"]),
        ("  - {name: a, type: boost, ", "fac", ["factor"]),
        ("  - name: a\n    type: quota\n    per: ", "cou", ["course"]),
        ("  - {name: a, type: bury, where: {", "cou", ["course"]),
        (
            "  - name: a\n    type: bury\n    where:\n      any:\n        - course: {not: [main, ",
            "des",
            ["dessert"],
        ),
        ("  - name: a\n    where:\n      id:\n        - ", "sal", ["saladGreen salad"]),
        ("  - {name: a, when: {country: ", "N", ["NO"]),
        ("surfaces:\n  ", "ho", ["home"]),
    ],
)
def test_completion_comes_from_the_schema_and_the_data(window, before, typed, offered):
    expect(window.role("button", name="Take down")).to_be_visible()
    window.append(before)
    window.page.keyboard.type(typed)
    expect(window.page.locator(".cm-tooltip-autocomplete").get_by_role("option")).to_have_text(offered)


def test_each_form_writes_its_rule_and_keeps_the_rest_of_the_text(window):
    window.fill_in("Cap", {"At most": "2"})
    window.shows("Draft", CAPPED)
    window.fill_in("Take down", {}, item="winter")
    window.shows("Draft", ["soup", "pie", "bread", "salad"])
    window.fill_in("Boost", {"Items whose": "course", "is": "dessert", "Factor": "4"})
    window.shows("Draft", ["pie", "cake", "soup", "bread"])
    window.fill_in("Bury", {"is": "ann"})
    window.shows("Draft", ["cake", "bread", "salad", "pie"])
    window.fill_in("Pin", {"Position": "2"}, item="tea")
    window.shows("Draft", ["cake", "tea", "bread", "salad"])
    window.fill_in("Pace", {"is": "bo", "At most": "1000"})
    window.fill_in("Experiment", {"Items in a feed": "2"})
    assert window.text() == RULES + (
        "  - {name: cap-creator, type: quota, per: creator, max: 2}\n"
        "  - {name: takedown-stew, type: exclude, where: {id: [stew]}}\n"
        "  - {name: boost-dessert, type: boost, where: {course: dessert}, factor: 4}\n"
        "  - {name: bury-ann, type: bury, where: {creator: ann}}\n"
        "  - {name: pin-tea, type: pin, item: tea, position: 2}\n"
        "  - {name: pace-bo, type: pace, where: {creator: bo}, max: 1000, over: 1d}\n"
        "experiments:\n  - name: experiment\n    variants:\n"
        "      - {name: control, share: 10%}\n      - {name: test, share: 10%, set: {size: 2}}\n"
    )
    window.press("Change user, surface, context or time")
    window.region("Preview").get_by_label("Experiment").select_option("experiment/test")
    window.shows("Draft", ["cake", "tea"])


def test_a_form_with_a_bad_answer_says_why_and_changes_nothing(window):
    window.press("Cap")
    window.dialog.get_by_label("At most").fill("two")
    window.press("Add to draft")
    expect(window.dialog.get_by_role("alert")).to_contain_text('"two"')
    window.page.keyboard.press("Escape")
    expect(window.role("button", name="Cap", exact=True)).to_be_focused()
    assert window.text() == RULES


def test_a_draft_survives_a_reload_until_it_is_discarded(window):
    window.append(CAP)
    window.shows("Draft", CAPPED)
    window.page.reload()
    window.shows("Draft", CAPPED)
    assert window.text() == RULES + CAP and "token" not in window.page.url
    window.press("Discard draft")
    window.press("Discard")
    window.page.reload()
    window.shows("Draft", UNCAPPED)


def test_a_takedown_needs_only_the_keyboard(window):
    keyboard = window.page.keyboard

    def tab_to(target):
        expect(target).to_be_visible()
        for _ in range(40):
            if target.evaluate("element => element === document.activeElement"):
                return
            keyboard.press("Tab")
        raise AssertionError(f"Tab does not reach {target}")

    for target in (
        window.rows("Live").get_by_role("button").first,
        window.dialog.get_by_role("button", name="Take down"),
        window.dialog.get_by_role("button", name="Add to draft"),
        window.role("link", name="Review and publish"),
    ):
        tab_to(target)
        keyboard.press("Enter")
    tab_to(window.page.get_by_label("Your name"))
    keyboard.type("ann\n")
    window.sees("Release 2 is published")
