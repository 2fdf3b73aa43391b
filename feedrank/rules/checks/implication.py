"""Whether one exclusion keeps out all that another does. Where that is not sure, the answer is no."""

import math

from feedrank.rules.checks.matches import Match
from feedrank.rules.model.operators import WORD_TESTS
from feedrank.rules.model.rule_types.rule import Rule
from feedrank.rules.model.terms import Condition, Operation, Term, Terms, conjuncts


def covers(new: Rule, old: Rule, now: float) -> bool:
    if not new.is_exclusion or new.fails_closed < old.fails_closed:
        return False
    starts = [max(now, -math.inf if rule.starts is None else rule.starts) for rule in (new, old)]
    ends = [math.inf if rule.ends is None else rule.ends for rule in (new, old)]
    is_weekly_alike = (new.days, new.hours) in ((None, None), (old.days, old.hours))
    in_schedule = starts[0] <= starts[1] and ends[1] <= ends[0] and is_weekly_alike
    return in_schedule and _implies(old.where, new.where) and _implies(old.when, new.when)


def _implies(given: Terms, wanted: Terms) -> bool:
    return all(_implies_one(given, term) for term in wanted)


def _implies_one(given: Terms, wanted: Term) -> bool:
    if wanted in given or any(_is_narrower(each, wanted) for each in given):
        return True
    if any(
        all(_implies_one(conjuncts(each), wanted) for each in _options(term))
        for term in given
        if _options(term)
    ):
        return True
    return any(_implies(given, conjuncts(option)) for option in _options(wanted))


def _options(term: Term) -> Terms:
    return term.operands if isinstance(term, Operation) and term.op == "or" else ()


def _is_narrower(narrow: Term, wide: Term) -> bool:
    if not (isinstance(narrow, Condition) and isinstance(wide, Condition)):
        return False
    if (narrow.field, narrow.is_of_request) != (
        wide.field,
        wide.is_of_request,
    ) or narrow.is_strict > wide.is_strict:
        return False
    if narrow.op == wide.op == WORD_TESTS[0]:
        return narrow.distinct_values() <= wide.distinct_values()
    return narrow.is_flag_test <= wide.is_flag_test and Match([narrow]).implies(Match([wide]))
