"""How two versions of the rules differ, in the ways that someone must be told of."""

from feedrank.rules import Rules
from feedrank.rules.model.policy import Policy
from feedrank.rules.model.rule_types.rule import Rule
from feedrank.rules.model.terms import Condition

_BLOCKS = ("diversity", "novelty", "freshness", "exploration")


def dropped_parts(old: Rules, new: Rules) -> list[str]:
    """The blocks and the rules of the base that `new` has nothing in place of."""
    before, after = old.resolve(), new.resolve()
    kinds = {(rule.type, rule.grouped_by) for rule in after.rules}
    return [
        *(block for block in _BLOCKS if getattr(before, block) and not getattr(after, block)),
        *(f"the rule {rule.name}" for rule in before.rules if (rule.type, rule.grouped_by) not in kinds),
    ]


def released_ids(old: Rules, new: Rules, lifted: list[str]) -> list[str]:
    """Those that the lifted exclusions name, and that no exclusion of the same name still does."""
    still = {
        (rule.name, item) for rule in new.all_rules() if rule.name in lifted for item in _named_ids(rule)
    }
    named = (
        (rule.name, item) for rule in old.all_rules() if rule.name in lifted for item in _named_ids(rule)
    )
    return list(dict.fromkeys(item for name, item in named if (name, item) not in still))


def only_takes_items_down(old: Rules, new: Rules) -> bool:
    """Whether all that differs is in exclusions of ids."""
    scopes = [(surface, ()) for surface in (None, *old.surfaces, *new.surfaces)]
    return old.experiments == new.experiments and all(
        _without_takedowns(old.resolve(*scope)) == _without_takedowns(new.resolve(*scope)) for scope in scopes
    )


def _named_ids(rule: Rule) -> tuple[str, ...]:
    tests = (term for term in (rule.where if rule.is_exclusion else ()) if isinstance(term, Condition))
    return next((each.values for each in tests if (each.field, each.op) == ("id", "any_of")), ())


def _without_takedowns(policy: Policy) -> dict[str, object]:
    return {**vars(policy), "rules": [rule for rule in policy.rules if not _named_ids(rule)]}
