"""However a file is damaged, it loads and resolves, or it is refused with a RulesError."""

import copy
import os
import random

import pytest
from ruamel.yaml import YAML

from feedrank.rules import RulesError, parse_rules, rules_from_mapping
from tests.rules.reading import EVERYTHING

pytestmark = pytest.mark.slow

CLEAN = EVERYTHING.read_text()
ROUNDS = int(os.environ.get("FUZZ_ROUNDS", "100"))
SCRAPS = [*"{}[]:,-#&*!|>'\"%?\t\n \\", "<<: ", "null", "---\n", "&a ", "*a", "\u2028", "9" * 30, "\n  "]
VALUES = [None, "", "x", 0, -1, 1, 4, 1e30, True, [], [[]], [None], {}, {"": {}}, "9999-12-31", "0001-01-01"]
KEYS = ["rules", "name", "size", "set", "enabled", "surfaces", "experiments", "where", "type", "min", "x"]


def loads(read, damaged):
    try:
        rules = read(damaged)
    except RulesError as error:
        assert error.problems and all(each.cause and each.fix for each in error.problems)
        return False
    everyone = tuple(each.name for each in rules.experiments)
    assert all(1 <= rules.resolve(surface, everyone).size <= 500 for surface in (None, *rules.surfaces))
    return True


def slots(value):
    if isinstance(value, dict | list):
        for key in value if isinstance(value, dict) else range(len(value)):
            yield value, key
            yield from slots(value[key])


def damaged_text(chance):
    start = chance.randrange(len(CLEAN))
    return CLEAN[:start] + chance.choice(SCRAPS) + CLEAN[start + chance.choice([0, 1, 5, 50, 5000]) :]


def damaged_data(data, chance):
    data = copy.deepcopy(data)
    for _ in range(chance.randint(1, 4)):
        places = list(slots(data))
        (holder, key), (other, other_key) = chance.choice(places), chance.choice(places)
        if isinstance(holder, dict) and chance.random() < 0.3:
            key = chance.choice(KEYS)
        holder[key] = copy.deepcopy(chance.choice([other[other_key], chance.choice(VALUES)]))
    return data


def test_damaged_text():
    chance = random.Random(1)
    assert {loads(parse_rules, damaged_text(chance)) for _ in range(ROUNDS)} == {True, False}


def test_damaged_structure():
    chance, data = random.Random(2), YAML(typ="safe", pure=True).load(CLEAN)
    data["surfaces"]["search"]["rules"] = [{"name": "spacing", "enabled": False}]
    assert {loads(rules_from_mapping, damaged_data(data, chance)) for _ in range(5 * ROUNDS)} == {True, False}
