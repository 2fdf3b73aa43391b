"""What `feedrank rules pace` prints."""

import math

import numpy as np
from rich.console import Console
from rich.table import Column, Table
from rich.text import Text

from feedrank.cli.views.terminal import printable
from feedrank.cli.views.wording import moment
from feedrank.ops.goals import GroupStanding
from feedrank.ops.wording import counted
from feedrank.state.pacing.progress import Progress


def show_goals(goals: list[tuple[Progress, list[GroupStanding]]]) -> None:
    console = Console(highlight=False)
    if not goals:
        console.print("These rules have no pace.")
    for progress, groups in goals:
        rule, period = progress.goal.rule, progress.goal.period
        ends = moment(min(period.end, rule.ends or math.inf), rule.over.zone)
        console.print(
            Text(printable(f"{rule.name}, until {ends}: {_status(progress)}"), "bold"), soft_wrap=True
        )
        table = Table(Column(Text(printable(rule.per or ""))), box=None, header_style="dim")
        for heading in ("owed", "allowed", "delivered", "forecast"):
            table.add_column(heading, justify="right")
        figures = progress.owed, progress.allowed, progress.delivered, progress.forecast
        whole = f"all {counted(len(progress.groups), 'group')}" if rule.per else "all"
        for group in (GroupStanding(whole, *map(np.sum, figures)), *groups):
            table.add_row(
                Text(printable(group.name)),
                *(f"{each:,.0f}" if math.isfinite(each) else "-" for each in group[1:]),
            )
        console.print(table)


def _status(progress: Progress) -> str:
    if not len(progress.groups):
        cause = "no candidate has matched" if progress.goal.traffic.requests else "no request has come"
        return f"{'behind, since ' * progress.is_falling_behind}{cause} in this period"
    behind = int(progress.is_behind.sum())
    if not progress.is_falling_behind:
        return "on course" + (f", but for {counted(behind, 'group')}" if behind else "")
    return f"behind for {counted(behind, 'group')}" if progress.goal.rule.per else "behind"
