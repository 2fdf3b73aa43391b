"""What `feedrank rules check` prints: a file in short, and what its rules do to real requests."""

from collections import Counter

lazy from rich.console import Console
lazy from rich.table import Table
lazy from rich.text import Text

from feedrank.cli.views.terminal import printable
from feedrank.ops.wording import counted
lazy from feedrank.ops.rule_effects import RuleEffects
lazy from feedrank.rules import Rules
lazy from feedrank.rules.experiments import shares_of
lazy from feedrank.rules.model.policy import Policy

_LEGEND = (
    "Of the requests that a rule applies to, it matches in those where a candidate falls under it, "
    "and binds in those whose slate would differ without it."
)


def summary(rules: Rules) -> list[str]:
    lines = [f"  base: {_describe(rules.resolve())}"]
    lines += [f"  surface {name}: {_describe(rules.resolve(name))}" for name in rules.surfaces]
    shares, asked = shares_of(rules.experiments), {each.name: each.share for each in rules.experiments}
    for label, _, _ in rules.variants:
        share = f"{shares[label] * 100:g}%"
        if shares[label] < (asked.get(label) or 0) - 1e-9:
            share = f"only {share}, since the other experiments have the rest"
        lines.append(f"  experiment {label} ({share}): {_describe(rules.resolve(None, (label,)))}")
    return lines


def _describe(policy: Policy) -> str:
    parts = [f"size {policy.size}"]
    if policy.diversity:
        loss, strength = policy.diversity.max_loss, policy.diversity.strength
        parts.append(
            f"{policy.diversity.method} " + (f"for {loss * 100:g}% of the score" if loss else f"{strength:g}")
        )
    parts += [block for block in ("novelty", "freshness", "exploration") if getattr(policy, block)]
    kinds = ", ".join(f"{count} {kind}" for kind, count in Counter(r.type for r in policy.rules).items())
    return f"{', '.join(parts)}; rules: {kinds or 'none'}"


def show_effects(effects: RuleEffects) -> None:
    table = Table(box=None, pad_edge=False, header_style="bold")
    table.add_column("rule", overflow="fold")
    table.add_column("type", no_wrap=True)
    for heading in ("applies", "matches", "binds", "unmet"):
        table.add_column(heading, justify="right", no_wrap=True)
    for name, effect in effects.by_rule.items():
        counts = (_share(count, effect.applies) for count in (effect.matches, effect.binds, effect.unmet))
        table.add_row(Text(printable(name)), effect.type, f"{effect.applies:,}", *counts)
    console = Console(highlight=False)
    console.print(f"\nOver {counted(effects.requests, 'request')}:", table)
    console.print(_LEGEND, style="dim")


def _share(count: int, total: int) -> str:
    return f"{count:,} {count / total:4.0%}" if total else "-"
