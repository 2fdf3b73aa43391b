"""All that is suspect in rules, by their form and by the data."""

import time
from collections.abc import Iterator

from feedrank.ops.review.census import Census
from feedrank.ops.review.suspects import in_file_order, suspects
from feedrank.ops.review.unmatched import lacking_in_items, lacking_in_requests
from feedrank.rules import Problem, Rules
from feedrank.rules.readings import readings_of

_IDS_LOOKED_UP = 1000  # of each list, before the catalogue is gone through


def warnings_about(rules: Rules, census: Census, has_all_items: bool = True) -> list[Problem]:
    """A census of only some of the items cannot say that none has a value."""
    by_form = list(suspects(rules, time.time(), census.is_real))
    by_data = [
        *(lacking_in_items(rules, census) if has_all_items else ()),
        *lacking_in_requests(rules, census),
    ]
    # One warning for each slip: the data knows best about a key, and the form about a value.
    keys = {(each.line, each.column) for each in by_data if each.cause.startswith("no request gives")}
    by_form = [each for each in by_form if (each.line, each.column) not in keys]
    named = {(each.rule, each.line, each.cause.split('"')[1]) for each in by_form if '"' in each.cause}
    by_data = [
        each for each in by_data if (each.rule, each.line, [*each.cause.split('"'), ""][1]) not in named
    ]
    return in_file_order([*by_form, *by_data])


def named_ids(rules: Rules) -> Iterator[str]:
    for _, layer in rules.layers:
        yield from (item for _, rule in layer.own_rules() for item in rule.pinned_items)
        for reading in readings_of(layer):
            if (condition := reading.condition).field == "id":
                yield from condition.values[: _IDS_LOOKED_UP if condition.list_name else None]
