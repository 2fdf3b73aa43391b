"""Chooses settings on half of the users, and reports on the other half."""

import hashlib

from feedrank.lab.evaluation import Evaluation, Named
from feedrank.lab.metrics.measures import RANKER
from feedrank.lab.replay.traffic import CannotMeasure, Traffic
from feedrank.lab.report.findings import Frontier, Report, TuningResult
from feedrank.lab.tuning.editing import RulesText
from feedrank.lab.tuning.frontier import Sweep, relevance_measure
from feedrank.lab.tuning.search import Goal, Search
from feedrank.messages import Request


def is_held_back(user: str) -> bool:
    return bool(hashlib.blake2b(user.encode(), digest_size=8).digest()[0] & 1)


def _in_held_back_half(request: Request) -> bool:
    return is_held_back(request.owner or f"request:{request.request_id}")


def tune_rules(traffic: Traffic, base: RulesText, goal: Goal, rules_file: str) -> tuple[RulesText, Report]:
    """The tuned rules, and the report on the held-back half. Raises CannotMeasure."""
    if len({_in_held_back_half(request) for _, request in traffic.requests("splitting")}) < 2:
        raise CannotMeasure("too few users to choose on some and report on others")
    sweep = Sweep(traffic, base, goal.measure, lambda request: not _in_held_back_half(request))
    search, relevance = Search(sweep, goal), relevance_measure(traffic)
    chosen = search.run()
    tuned = base.edited(chosen.settings)
    evaluation = Evaluation(
        traffic, [Named("current", base.rules), Named("tuned", tuned.rules)], _in_held_back_half
    )
    report = evaluation.report()
    kept = evaluation.means.ratio((2, relevance), (int(goal.against_rules), relevance))
    marks = {RANKER: sweep.ranker, "current": search.current, "tuned": chosen}
    report.frontier = Frontier(relevance, goal.measure, search.tried, {k: v for k, v in marks.items() if v})
    baseline = "current" if goal.against_rules else RANKER
    report.tuning = TuningResult(goal.max_loss, baseline, sweep.requests, chosen, kept, rules_file)
    return tuned, report
