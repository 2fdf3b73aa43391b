"""The page's charts, as Plotly figures."""

from html import escape
from typing import Any

from feedrank.lab.report.findings import Frontier, Point, Report
from feedrank.lab.report.views import LABELS
from feedrank.lab.report.wording import describe
from feedrank.lab.tuning.editing import METHOD, STRENGTH

type Figure = dict[str, Any]

_SIDE_COLOURS, _SIDE_SYMBOLS = ("#6b7280", "#d97706", "#1d4ed8"), ("square", "diamond", "star")
_CURVE_COLOURS = (
    "#0d9488",
    "#be185d",
    "#7c3aed",
    "#65a30d",
    "#0891b2",
    "#92400e",
    "#e879f9",
    "#eab308",
    "#f87171",
)
_LEAST_RELEVANCE_IN_VIEW = 0.8


def charts(report: Report) -> dict[str, Figure]:
    """By title. One that would be empty is left out."""
    figures = {
        "Relevance against diversity": report.frontier and _frontier(report, report.frontier),
        "Creator exposure": _exposure(report),
        "What each rule costs": _rule_costs(report),
    }
    return {title: figure for title, figure in figures.items() if figure and figure["data"]}


def plain_text(text: str) -> str:
    """Plotly reads tags in every label, so users' text needs escaping here as well as in the page."""
    return escape(text, quote=False)


def figure_of(data: list[Figure], x: Figure, y: Figure) -> Figure:
    axis = {"automargin": True, "gridcolor": "#e5e7eb", "zerolinecolor": "#9ca3af"}
    layout = {
        "xaxis": axis | x,
        "yaxis": axis | y,
        "margin": {"l": 10, "r": 10, "t": 10, "b": 10},
        "legend": {"x": 0.02, "y": 0.98},
        "font": {"family": "system-ui, sans-serif", "size": 12},
        "colorway": _CURVE_COLOURS,
    }
    return {"data": data, "layout": layout}


def _style(side: int, sides: int) -> tuple[str, str]:
    """The ranker's order and the last side always look the same."""
    at = 2 if side == sides - 1 else side
    return _SIDE_COLOURS[at], _SIDE_SYMBOLS[at]


def _scatter(name: str, points: list[Point], mode: str, marker: Figure) -> Figure:
    return {
        "name": plain_text(name),
        "x": [point.diversity for point in points],
        "y": [point.relevance for point in points],
        "hovertext": [describe(point.settings) for point in points],
        "mode": mode,
        "marker": marker,
        "line": {"width": 1.5},
    }


def _frontier(report: Report, frontier: Frontier) -> Figure:
    plain = [point for point in frontier.points if point.settings.keys() == {METHOD, STRENGTH}]
    plain.sort(key=lambda point: float(point.settings[STRENGTH] or 0))
    data = [
        _scatter(
            str(method), [p for p in plain if p.settings[METHOD] == method], "lines+markers", {"size": 5}
        )
        for method in dict.fromkeys(point.settings[METHOD] for point in plain)
    ]
    if others := [point for point in frontier.points if point.settings and point not in plain]:
        data.append(_scatter("max_loss or novelty", others, "markers", {"size": 4, "color": "#9ca3af"}))
    for side, (name, point) in enumerate(frontier.marks.items()):
        colour, symbol = _style(side, len(frontier.marks))
        data.append(_scatter(name, [point], "markers", {"size": 13, "color": colour, "symbol": symbol}))
    kept = [point.relevance for point in (*frontier.points, *frontier.marks.values())]
    lowest = min(max(min(kept), _LEAST_RELEVANCE_IN_VIEW), *(p.relevance for p in frontier.marks.values()))
    x = {"title": {"text": LABELS[frontier.diversity] + (", on the tuning half" if report.tuning else "")}}
    y = {"title": {"text": f"{LABELS[frontier.relevance]}, as a share of the ranker's"}, "tickformat": ".0%"}
    figure = figure_of(data, x, y | {"range": [lowest - 0.02, max(kept) + 0.02]})
    figure["layout"]["legend"] = {"orientation": "v"}
    return figure


def _exposure(report: Report) -> Figure:
    data: list[Figure] = [
        {"name": plain_text(side.name), "x0": 0, "dx": 0.01, "y": side.exposure_curve, "mode": "lines"}
        | {"line": {"color": _style(number, len(report.sides))[0]}}
        for number, side in enumerate(report.sides)
        if side.exposure_curve
    ]
    even = {"name": "equal exposure", "x": [0, 1], "y": [0, 1], "mode": "lines"}
    return figure_of(
        data and [*data, even | {"line": {"color": "#9ca3af", "dash": "dot", "width": 1}}],
        {"title": {"text": "creators, least shown first"}, "tickformat": ".0%"},
        {"title": {"text": "their share of all positions"}, "tickformat": ".0%"},
    )


def _rule_costs(report: Report) -> Figure:
    costs = {rule.rule: rule.cost["score_retained"] for rule in report.rules if "score_retained" in rule.cost}
    bars = {
        "type": "bar",
        "orientation": "h",
        "width": 0.3,
        "y": list(map(plain_text, costs)),
        "x": [cost.value for cost in costs.values()],
        "marker": {"color": "#93c5fd"},
        "error_x": {
            "array": [0 if cost.high is None else cost.high - cost.value for cost in costs.values()],
            "arrayminus": [0 if cost.low is None else cost.value - cost.low for cost in costs.values()],
        },
    }
    x = {"title": {"text": "score given up"}, "tickformat": ".2~%"}
    return figure_of([bars] if costs else [], x, {"type": "category", "range": [len(costs) - 0.5, -0.5]})
