"""The rules language: YAML into validated models. Importing this loads neither NumPy nor numba."""

from feedrank.rules.loader import load_rules, parse_rules, rules_from_mapping
from feedrank.rules.model.policy import Policy
from feedrank.rules.problems import Problem, RulesError
from feedrank.rules.ruleset import Rules

__all__ = ["Policy", "Problem", "Rules", "RulesError", "load_rules", "parse_rules", "rules_from_mapping"]
