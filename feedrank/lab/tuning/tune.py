"""Chooses settings on half of the users, and checks them on the other half."""

import hashlib
from collections.abc import Callable

from feedrank.lab.evaluation import Evaluation, Named
from feedrank.lab.metrics.intervals import FEWEST_USERS
from feedrank.lab.metrics.measures import MEASURES, RANKER
from feedrank.lab.replay.altered import ForEverybody
from feedrank.lab.replay.traffic import CannotMeasure, Traffic
from feedrank.lab.report.findings import Frontier, Point, Report, Settings, TuningResult
from feedrank.lab.report.tables import with_interval
from feedrank.lab.report.wording import describe
from feedrank.lab.tuning.editing import RulesText
from feedrank.lab.tuning.inheritance import declared_surface, edit_alone
from feedrank.lab.tuning.search import Goal, Search, too_few_users
from feedrank.lab.tuning.sweep import SCORE, Sweep, Trial, relevance_measure
from feedrank.messages import Request
from feedrank.messages.values import fold
from feedrank.rules import Rules, RulesError


def is_held_back(user: str) -> bool:
    return bool(hashlib.blake2b(user.encode(), digest_size=8).digest()[0] & 1)


def tune_rules(traffic: Traffic, base: RulesText, goal: Goal, rules_file: str) -> tuple[RulesText, Report]:
    """The tuned rules, and the report on the held-back half. Raises CannotMeasure."""
    surface, relevance = declared_surface(base.rules, goal.surface), relevance_measure(traffic)
    choosing, checking = _halves(traffic, base.rules, surface)
    editor = _Editor(base, surface)
    sweep, own = (
        Sweep(traffic, editor.rules_for, goal.measure, choosing),
        base.rules.resolve(surface).diversity,
    )
    search = Search(sweep.run, goal, relevance, own.method if own else "none")
    try:
        chosen, bound = search.run()
    except CannotMeasure as error:
        raise (editor.obstacle if len(search.tried) == 1 and editor.obstacle else error) from None
    if not chosen.settings:
        raise editor.obstacle or CannotMeasure("no setting is better than today's rules")
    tuned, pinned = edit_alone(base, chosen.settings, surface)
    sides = [Named("current", ForEverybody(base.rules)), Named("tuned", ForEverybody(tuned.rules))]
    evaluation = Evaluation(traffic, sides, checking)
    kept, score = (evaluation.means.ratio((2, n), (int(goal.against_rules), n)) for n in (relevance, SCORE))
    if kept and (kept.value if kept.high is None else kept.high) < 1 - goal.max_loss - 1e-9:
        raise CannotMeasure(
            f"the best choice ({describe(chosen.settings)}) fails on the held-back users: it keeps "
            f"{with_interval(kept, '.1%')} of their {MEASURES[relevance].label}. "
            "Record more users, or raise --max-loss"
        )

    def point(trial: Trial) -> Point:
        return trial.point(search.ranker, relevance, goal.measure)

    report, baseline = evaluation.report(), "current" if goal.against_rules else RANKER
    marks = {RANKER: point(search.ranker), "current": point(search.tried[0]), "tuned": point(chosen)}
    report.frontier = Frontier(relevance, goal.measure, list(map(point, search.tried)), marks)
    report.tuning = TuningResult(
        goal.max_loss, baseline, sweep.requests, point(chosen), bound, kept, score, rules_file, pinned
    )
    return tuned, report


class _Editor:
    def __init__(self, base: RulesText, surface: str | None) -> None:
        self._base, self._surface = base, surface
        self.obstacle: CannotMeasure | None = None  # why some settings could not be tried

    def rules_for(self, settings: Settings) -> Rules | None:
        try:
            return ForEverybody(edit_alone(self._base, settings, self._surface).file.rules)
        except RulesError:  # such as a method that does not fit a key which a surface sets
            return None
        except CannotMeasure as error:
            self.obstacle = error
            return None


def _halves(traffic: Traffic, rules: Rules, surface: str | None) -> list[Callable[[Request], bool]]:
    """Of the requests that the tuned settings will serve: those to choose on, and those held back."""
    declared = {fold(name): name for name in rules.surfaces}

    def half_of(request: Request) -> bool | None:
        is_tuned = declared.get(fold(request.surface or "")) == surface
        return is_held_back(_user_of(request)) if is_tuned else None

    users = {(half_of(request), _user_of(request)) for _, request in traffic.requests("splitting")}
    counts = [sum(half is wanted for half, _ in users) for wanted in (False, True)]
    if not any(counts):
        raise CannotMeasure(
            f"no request has the surface {surface}" if surface
            else "every request has a surface with settings of its own: name the one to tune with --surface"
        )  # fmt: skip
    if min(counts) < FEWEST_USERS:
        raise too_few_users(min(counts))
    return [lambda request: half_of(request) is False, lambda request: half_of(request) is True]


def _user_of(request: Request) -> str:
    return request.owner or f"request:{request.request_id}"
