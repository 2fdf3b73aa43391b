"""The curves of relevance against diversity that the page draws around a report's sides."""

from collections.abc import Iterable, Sequence

from feedrank.lab.replay.traffic import Traffic
from feedrank.lab.report.findings import Frontier, Point, Report, Settings, Side
from feedrank.lab.tuning.editing import METHOD, STRENGTH, RulesText
from feedrank.lab.tuning.sweep import Sweep, relevance_measure
from feedrank.rules import Rules, RulesError

_DRAWN_METHODS = ("mmr", "dpp", "threshold")
_DRAWN_STRENGTHS = (0.0, 0.3, 0.5, 0.6, 0.7, 0.8, 0.9, 0.97)


def grid(methods: Iterable[str], strengths: Sequence[float]) -> list[Settings]:
    return [{METHOD: method, STRENGTH: strength} for method in methods for strength in strengths]


def frontier_around(traffic: Traffic, base: RulesText, report: Report) -> Frontier | None:
    """What `base` would give with other methods and strengths. None without a way to measure that."""
    relevance, ranker = relevance_measure(traffic), report.sides[0].measures
    diversity = next((name for name in ("least_distance", "aspect_coverage") if name in ranker), None)
    if diversity is None or relevance not in ranker or not ranker[relevance].value:
        return None
    if diversity == "aspect_coverage" and "topics" not in traffic.inventory.item_fields:
        return None  # the aspects are the truth's, which no method sees

    def mark(side: Side) -> Point:
        values = {name: each.value for name, each in side.measures.items()}
        kept = values[relevance] / ranker[relevance].value
        return Point({}, kept, values[diversity], values.get("repeat_rate", 0.0))

    def rules_for(settings: Settings) -> Rules | None:
        try:
            return base.edited(settings).rules
        except RulesError:  # such as a method that does not fit a key which a surface sets
            return None

    own = base.rules.resolve().diversity
    methods = [own.method] if own and own.method != "none" else []
    methods += _DRAWN_METHODS if diversity == "least_distance" else ("xquad", "coverage")
    settings = grid(dict.fromkeys(methods), _DRAWN_STRENGTHS)
    order, trials = Sweep(traffic, rules_for, diversity).run(settings, "frontier")
    marks = {side.name: mark(side) for side in report.sides if diversity in side.measures}
    return Frontier(relevance, diversity, [each.point(order, relevance, diversity) for each in trials], marks)
