import subprocess
import sys
from itertools import permutations

import pytest

from feedrank import Reranker
from feedrank.selection.methods import METHODS
from tests.guarantee import meaning
from tests.guarantee.cases import make_case
from tests.guarantee.trial import judge, serve


def test_against_an_exact_solver():
    counts, _, shares = judge(range(150), optimise_every=25)
    assert counts["found"] > 75 and counts["none exists"] > 30
    faults = ("missed", "hard rule broken", "unmet is wrong", "priority not followed")
    assert {fault: counts[fault] for fault in faults} == dict.fromkeys(faults, 0)
    assert 0.9 < min(shares) <= max(shares) < 1.001


def best_by_exhaustion(case):
    """Longest; then each wish kept if it can be; the others missed by least; the best scores first."""
    for length in range(case.size, -1, -1):
        hard = meaning.hard_counts(case, length)
        slates = permutations(range(len(case.candidates)), length)
        if slates := [slate for slate in slates if not any(count.missed_by(slate) for count in hard)]:
            break
    wishes, buried = meaning.wishes(case, length), meaning.buried(case)

    def order(slate):
        misses = [wish.missed_by(slate) for wish in wishes]
        gains = [(index in buried, -case.candidates[index]["score"]) for index in slate]
        return [miss > 0 for miss in misses], misses, gains

    return list(min(slates, key=order))


def test_small_cases_get_exactly_the_slate_that_exhaustion_finds():
    for seed in range(150):
        case = make_case(seed, candidates=(5, 7), sizes=(3, 4))
        # How nearly a rule about pairs is met has no one measure, so here they are hard.
        rules = [
            rule | {"soft": False} if rule["type"] in ("separate", "dedupe") else rule for rule in case.rules
        ]
        case = case._replace(rules=rules)
        assert serve(case)[0] == best_by_exhaustion(case), seed


@pytest.mark.parametrize("method", METHODS)
def test_the_method_does_not_change_which_rules_are_met(method):
    for seed in range(200, 225):
        case = make_case(seed)
        for candidate in case.candidates:
            candidate["topics"] = candidate["tags"]
        plain, _, _ = serve(case)
        slate, answer, _ = serve(case, diversity={"method": method, "strength": 0.7})
        assert len(slate) == len(plain) and not meaning.breaks_a_hard_rule(case, slate)
        assert {entry["rule"] for entry in answer["unmet"]} - {"size"} == meaning.unmet_rules(case, slate)
        assert meaning.unmet_rules(case, slate) == meaning.unmet_rules(case, plain)


def test_a_search_that_ran_out_of_steps_says_so():
    reasons = [entry["reason"] for seed in range(150) for entry in serve(make_case(seed))[1]["unmet"]]
    assert any(reason.startswith("the search budget ended") for reason in reasons)


SLATES = """
from tests.guarantee.cases import make_case
from tests.guarantee.trial import serve
blocks = {"diversity": {"similarity": "topics"}, "exploration": {"positions": [3]}}
slates = []
for seed in range(40):
    case = make_case(seed)
    rules = [rule for rule in case.rules if rule["type"] != "pin"]
    candidates = [candidate | {"topics": candidate["tags"]} for candidate in case.candidates]
    slates.append(serve(case._replace(rules=rules, candidates=candidates), **blocks)[1])
"""


def test_another_process_gives_the_same_slates(pytestconfig):
    here = {}
    exec(SLATES, here)
    command = [sys.executable, "-c", SLATES + "print(slates)"]
    other = subprocess.run(command, capture_output=True, text=True, check=True, cwd=pytestconfig.rootpath)
    assert other.stdout.strip() == str(here["slates"])


def test_hard_rules_hold_across_pages():
    for seed in range(60):
        case = make_case(seed, candidates=(30, 80), sizes=(3, 5, 8))
        caps = [
            rule for rule in case.rules if type(rule.get("max")) is int and not {"min", "top"} & set(rule)
        ]
        caps += [rule for rule in case.rules if rule["type"] == "dedupe" or type(rule.get("gap")) is int]
        caps = [rule | {"soft": False} for rule in caps]
        carried = {"quota": {"over": "session"}, "dedupe": {"against": "session"}, "separate": {}}
        across = [rule if "window" in rule else rule | carried[rule["type"]] for rule in caps]
        reranker, shown = Reranker(case._replace(rules=across).file(), case.candidates), []
        for page in range(4):
            answer = reranker.rerank({"request_id": page, "session_id": "s", "candidates": case.candidates})
            shown += [item["source_rank"] - 1 for item in answer["items"]]
        assert not meaning.breaks_a_hard_rule(case._replace(size=len(shown), rules=caps), shown), seed
