"""The rules language: YAML into validated models. Importing this loads neither NumPy nor numba."""

from feedrank.rules.loader import load_rules, parse_rules, rules_from_mapping
from feedrank.rules.model.blocks import Diversity, Exploration, Fading, Freshness, Novelty, Scores, Similar
from feedrank.rules.model.layers import Experiment
from feedrank.rules.model.policy import Policy
from feedrank.rules.model.rule_types.boost import Boost
from feedrank.rules.model.rule_types.exclude import Exclude
from feedrank.rules.model.rule_types.pin import Pin
from feedrank.rules.model.rule_types.quota import Quota
from feedrank.rules.model.rule_types.rule import Rule
from feedrank.rules.model.where import Condition
from feedrank.rules.problems import Problem, RulesError
from feedrank.rules.ruleset import Rules

__all__ = [
    "Boost",
    "Condition",
    "Diversity",
    "Exclude",
    "Experiment",
    "Exploration",
    "Fading",
    "Freshness",
    "Novelty",
    "Pin",
    "Policy",
    "Problem",
    "Quota",
    "Rule",
    "Rules",
    "RulesError",
    "Scores",
    "Similar",
    "load_rules",
    "parse_rules",
    "rules_from_mapping",
]
