"""Reviewing a change, publishing exactly what was reviewed, and the history."""

import time
from contextlib import suppress
from itertools import pairwise
from typing import Any, Literal, NamedTuple

import msgspec

from feedrank.console.errors import Outdated, Refused
from feedrank.console.jobs import Job
from feedrank.console.pages.editor import listed
from feedrank.console.pages.impact import changes_in, get_ready, ignore_refusal
from feedrank.console.sources.environment import Environment, Live
from feedrank.ops.releases.fleet import Fleet
from feedrank.ops.releases.lineage import doubt_about
from feedrank.ops.releases.publishing import Draft, differences
from feedrank.ops.rule_tests.files import run_test_text
from feedrank.rules import RulesError
from feedrank.state.releases import Release

_VALID_SECONDS = 1800  # rules end and data moves, so an older review may no longer be true
_MOST_LISTED = 20


class Change(msgspec.Struct):
    kind: Literal["draft", "rollback", "revert"]
    stamp: str  # of the release that its author takes to be live
    text: str = ""
    tests: str = ""
    number: int = 0


class Consent(msgspec.Struct):
    job: str
    message: str = ""
    author: str = ""
    is_meant: bool = False  # the yes that the guards' questions need


class _Reviewed(NamedTuple):
    stamp: str
    draft: Draft
    questions: list[str]
    obstacle: str | None


def review(environment: Environment, change: Change, job: Job) -> dict[str, Any]:
    fleet = environment.fleet_at(change.stamp)
    live = environment.live(fleet)
    draft = _draft_of(change, fleet, live)
    get_ready(environment, job, draft.rules)
    with suppress(RulesError):  # the guards ask about live rules that cannot be read
        get_ready(environment, job, live.rules)
    tests = [] if change.kind == "rollback" else _tests(draft, job)
    verdict, _ = fleet.clear(draft, "", environment.data, ignore_refusal, job.progress, knows_live=True)
    questions = verdict.questions + (_if_pasted_over(draft, fleet) if change.kind == "draft" else [])
    obstacle = None
    if any(each["complaints"] for each in tests):
        obstacle = "A test fails. Put the rules right, or change or remove the test."
    elif fleet.already_serves(draft):
        obstacle = "These rules are already live."
    job.held = _Reviewed(change.stamp, draft, questions, obstacle)
    return {
        "draft": {"text": draft.text, "tests": draft.tests or ""},
        **_changes(live.text, live.tests, live.release, fleet.publisher.next_release(draft, "")[0]),
        **changes_in(verdict.review.impact),
        "tests": tests,
        "warnings": listed(verdict.warnings, "warning"),
        "lifted": verdict.lifted,
        "visible_again": verdict.visible_again[:_MOST_LISTED],
        "more_visible": max(0, len(verdict.visible_again) - _MOST_LISTED),
        "dropped": verdict.dropped,
        "questions": questions,
        "obstacle": obstacle,
    }


def _draft_of(change: Change, fleet: Fleet, live: Live) -> Draft:
    if change.kind == "draft":
        return Draft(change.text, live.draft(change.text), change.tests if change.tests.strip() else None)
    release = fleet.publisher.release(change.number)
    return (fleet.publisher.restoring if change.kind == "rollback" else fleet.publisher.reverting)(release)


def _tests(draft: Draft, job: Job) -> list[dict[str, Any]]:
    try:
        outcomes = run_test_text(draft.tests, "tests", draft.rules) if draft.tests else ()
        return [
            {"name": name, "complaints": complaints} for name, complaints in job.progress(outcomes, "tests")
        ]
    except RulesError as error:
        return [
            {
                "name": "The tests cannot be read",
                "is_unread": True,
                "complaints": list(map(str, error.problems)),
            }
        ]


def _if_pasted_over(draft: Draft, fleet: Fleet) -> list[str]:
    """The draft started from the live release, but an old copy may have been pasted into it since."""
    history = fleet.publisher.history()
    doubt = history and doubt_about(fleet.publisher.next_release(draft, history[0].author)[0], history)
    if not (doubt and doubt.source):
        return []
    return [f"it {doubt.likeness}, and undoes what release {history[0].number} changed"]


def publish(environment: Environment, consent: Consent, job: Job, author: str) -> dict[str, Any]:
    if not isinstance(reviewed := job.held, _Reviewed) or job.is_running:
        raise Refused("Review the change first.")
    fleet = environment.fleet_at(reviewed.stamp)
    if time.monotonic() - job.started > _VALID_SECONDS:
        raise Outdated("The checks are over half an hour old, so they are being run again.")
    if reviewed.obstacle:
        raise Refused(reviewed.obstacle)
    if reviewed.questions and not consent.is_meant:
        raise Refused(f"Not published: {'; '.join(reviewed.questions)}.")
    if not author.strip():
        raise Refused("Say who you are, for the history.")
    return heading_of(fleet.publish(reviewed.draft, author.strip(), consent.message.strip()))


def history(environment: Environment) -> list[dict[str, Any]]:
    """Newest first. The oldest that is kept has no diff, unless it was the first."""
    entries = []
    for release, before in pairwise([*environment.fleet().publisher.history(), None]):
        assert release is not None
        is_known = release.number == 1 or (before and before.number == release.number - 1)
        texts = (before.text, before.tests or "") if before else ("", "")
        entries.append(heading_of(release) | (_changes(*texts, before, release) if is_known else {}))
    return entries


def heading_of(release: Release) -> dict[str, Any]:
    return {
        name: getattr(release, name) for name in ("number", "version", "author", "time", "note", "restores")
    }


def _changes(text: str, tests: str, old: Release | None, new: Release) -> dict[str, Any]:
    return {
        "diff": differences(text, new.text),
        "tests_diff": differences(tests, new.tests or ""),
        "changed_lists": [
            name for name, digest in new.lists.items() if old and old.lists.get(name, digest) != digest
        ],
    }
