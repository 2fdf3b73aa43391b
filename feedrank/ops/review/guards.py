"""What someone must be told, and asked, before rules replace the live ones."""

import time
from typing import NamedTuple

from feedrank.formats.files import OnRefusal
from feedrank.ops.progress import Progress
from feedrank.ops.releases.publishing import Publisher
from feedrank.ops.review.differences import dropped_parts, only_takes_items_down, released_ids
from feedrank.ops.review.review import Data, Review
from feedrank.ops.wording import counted
from feedrank.rules import Problem, Rules, RulesError, load_rules


class Verdict(NamedTuple):
    review: Review
    baseline: str  # the rules that it was held against, in words
    warnings: list[Problem]
    lifted: list[str]  # exclusions that may keep out less
    visible_again: list[str]  # the ids that those kept out
    dropped: list[str]  # what a first release removes from the default rules
    faults: list[str]  # what `--strict` fails on
    questions: list[str]  # what needs a yes


def judge(
    rules: Rules,
    publisher: Publisher | None,
    data: Data,
    on_refusal: OnRefusal,
    progress: Progress,
    probes: bool,
) -> Verdict:
    """Holds the rules against the live ones, or with no publisher against the default ones."""
    live, questions = publisher.live if publisher else None, []
    try:
        old = publisher.rules_of(live) if publisher else load_rules(None)
    except RulesError:  # rules that this feedrank cannot read must still be replaceable
        old, live = load_rules(None), None
        questions.append("the live rules cannot be read, so it may lift their exclusions")
    found = Review(rules, old, data, on_refusal, progress, probes)
    impact, warnings, lifted = found.impact, found.warnings(), old.exclusions_lost_in(rules, time.time())
    emptied, shortened = (counted(count, "slate") for count in (impact.total.emptied, impact.total.shortened))
    faults = [counted(len(warnings), "warning")] if warnings else []
    if impact.total.emptied:
        faults.append(f"{emptied} emptied")
    if lifted:
        questions.append(f"it lifts all or part of the exclusion {', '.join(lifted)}")
    if impact.empties_many and not only_takes_items_down(old, rules):
        questions.append(f"it empties {emptied}")
    if impact.shortens_many and not only_takes_items_down(old, rules):
        questions.append(f"it shortens {shortened}")
    if fresh := found.new_warnings() if live and warnings else warnings:
        questions.append(f"it has {counted(len(fresh), 'new warning')}")
    seen = [item for item, _ in impact.visible_again.most_common()]
    return Verdict(
        found,
        f"release {live.number}" if live else "the packaged default",
        warnings,
        lifted,
        list(dict.fromkeys((*seen, *released_ids(old, rules, lifted)))) if lifted else [],
        dropped_parts(old, rules) if publisher and not publisher.live else [],
        faults,
        questions,
    )
