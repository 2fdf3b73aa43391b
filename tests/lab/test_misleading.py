"""Each of these once gave a report that misled."""

import numpy as np
import pytest
from pytest import approx

from feedrank import sample
from tests.lab.running import NOW, SAMPLE, request, values
from tests.lab.simulated_users import coverage
from tests.workload import read

REQUESTS = read(sample.REQUESTS)
PLAIN, VARIED = "size: 10", "diversity: {method: mmr, strength: 0.9}"


def with_rule(rule):
    return f"rules: [{{name: it, {rule}}}]"


def test_rules_that_empty_every_slate_are_called_so_at_the_top(lab):
    rules = PLAIN, with_rule("type: exclude, where: {score: {gt: 0}}")
    opening = lab.run("compare", sample.REQUESTS, rules=rules, **SAMPLE).stdout.partition("Measures")[0]
    assert "Verdict: worse. The change in empty slates is +100.0 points." in opening
    assert lab.run("evaluate", sample.REQUESTS, rules=rules[1], **SAMPLE).stdout.startswith(
        "Empty slates: 100.0%"
    )


def test_two_item_slates_are_short_and_not_more_diverse(lab):
    report = lab.report("compare", sample.REQUESTS, "--first-pages", rules=(PLAIN, "size: 2"), **SAMPLE)
    changes = {name: each["value"] for name, each in report["differences"].items()}
    assert (changes["short_slates"], changes["least_distance"], changes["mean_distance"]) == (1, 0, 0)
    assert report["decision"]["outcome"] == "worse"


def test_emptying_one_countrys_slates_names_that_country(lab):
    countries = ["DE", "de", *["FR", "US"] * 14]
    requests = [r | {"context": {"country": c}} for r, c in zip(REQUESTS, countries, strict=True)]
    rules = PLAIN, with_rule("type: exclude, where: {score: {gt: 0}}, when: {country: DE}")
    report = lab.report("compare", requests, rules=rules, **SAMPLE)
    worst = report["worst_segment"]
    assert (worst["key"], worst["value"], worst["requests"]) == ("context.country", "DE", 2)
    assert worst["differences"]["empty_slates"]["value"] == 1 and report["decision"]["outcome"] == "worse"
    assert "Worst hit: context.country DE" in lab.run("compare", requests, rules=rules, **SAMPLE).stdout


def test_segments_go_by_surface_page_history_and_context_but_not_by_a_key_that_names_users(lab):
    requests = [
        request(
            n,
            "a",
            "b",
            user_id=n,
            surface="ab"[n % 2],
            page=1 + n % 3 // 2,
            context={"ip": n, "app": {"os": n < 9}},
        )
        for n in range(400)
    ]
    events = [{"type": "click", "user_id": 0, "item_id": "x", "time": NOW - 1}]
    found = {
        (s["key"], s["value"]): s["requests"]
        for s in lab.report("evaluate", requests, events=events)["segments"]
    }
    assert found == {
        ("surface", "a"): 200,
        ("surface", "b"): 200,
        ("page", "1"): 267,
        ("page", "2"): 133,
        ("history", "1-9 events"): 1,
        ("history", "no events"): 399,
        ("context.app.os", "true"): 9,
        ("context.app.os", "false"): 391,
    }


def test_a_small_experiment_costs_what_it_would_cost_on_all_users(lab):
    trial = f"experiments: [{{name: wild, share: 10%, set: {{{VARIED}}}}}]"
    whole = lab.report("compare", sample.REQUESTS, rules=(PLAIN, VARIED), **SAMPLE)["differences"]
    (variant,) = lab.report("compare", sample.REQUESTS, rules=(PLAIN, trial), **SAMPLE)["variants"]
    assert variant["differences"]["score_retained"] == whole["score_retained"]
    assert whole["score_retained"]["value"] < -0.2
    guarded = lab.run(
        "compare", sample.REQUESTS, "--require", "score_retained >= -15%", rules=(PLAIN, trial), **SAMPLE
    )
    assert guarded.exit_code == 1 and "for wild on all users: broken" in guarded.stdout


def test_a_longer_slate_wins_nothing_at_the_same_cutoff(lab):
    def compared(*flags):
        return lab.report(
            "compare", sample.REQUESTS, "--first-pages", *flags, rules=(PLAIN, "size: 20"), **SAMPLE
        )

    report = compared()
    assert values(report) == values(report, 1) and values(report)["score_retained"] == 1
    assert report["decision"]["outcome"] == "the same" and "more items than the cutoff" in report["notes"][0]
    deep = compared("--k", "20")
    assert (values(deep)["score_retained"], values(deep, 1)["short_slates"], deep["cutoffs"]) == (1, 1, [20])


@pytest.mark.parametrize(
    ("new", "files", "cause"),
    [
        (VARIED, {}, "diversity changes, and reads `embedding`, which no item has: see --items"),
        (VARIED, {"items": [{"id": "60713", "embedding": [1]}]}, "holds none of the candidates"),
        (
            VARIED,
            SAMPLE | {"truth": [{"request_id": r["request_id"], "relevant": [7]} for r in REQUESTS]},
            "ids like '7'",
        ),
        ("novelty: {seen: {}}", {"items": sample.ITEMS}, "novelty.seen changes, and reads events"),
        (with_rule("type: exclude, where: {nswf: true}"), SAMPLE, "the rule it changes, and reads `nswf`"),
        (
            with_rule("type: bury, where: {id: a}, when: {country: DE}"),
            SAMPLE,
            "`country`, which no request's",
        ),
        ("surfaces: {search: {size: 3}}", SAMPLE, "the surface search, which no request has"),
    ],
)
def test_a_missing_or_mismatched_input_is_an_error_that_names_it(lab, new, files, cause):
    result = lab.run("compare", sample.REQUESTS, rules=(PLAIN, new), **files)
    assert result.exit_code == 1 and cause in result.stderr and not result.stdout


def test_an_input_that_the_change_does_not_read_may_be_missing(lab):
    rules = VARIED, f"{VARIED}\n{with_rule('type: bury, where: {id: a}')}"
    printed = lab.run("compare", [request(1, "a", "b")], rules=rules)
    assert (
        printed.exit_code == 0 and "Not measured, for lack of --truth: nDCG; recall; MRR." in printed.stdout
    )
    assert "Not put to the test: diversity" in printed.stdout


@pytest.mark.parametrize(
    "rule",
    [
        "type: exclude, where: {score: {gt: 0}}",
        "type: exclude, where: {score: {gt: 0.02}}",
        "type: pace, where: {topics: uk}, min: 40%, over: 30d",
    ],
)
@pytest.mark.parametrize("base", ["", "diversity: {max_loss: 1%}\n"])
def test_a_rules_cost_is_what_the_same_report_measures(lab, rule, base):
    report = lab.report("compare", sample.REQUESTS, rules=(base + PLAIN, base + with_rule(rule)), **SAMPLE)
    (cost,) = (each["cost"]["score_retained"]["value"] for each in report["rules"])
    assert cost == approx(-report["differences"]["score_retained"]["value"]) and 0 < cost <= 1


@pytest.mark.slow
def test_intervals_cover_93_percent_of_the_time_or_are_not_given():
    random = np.random.default_rng(0)
    visits = random.geometric(0.4, 5000).astype(float)
    hits = random.binomial(visits.astype(int), random.beta(1, 3, 5000))
    before = np.column_stack((hits * random.random(5000), visits))
    after = before + np.column_stack((random.standard_t(3, 5000) * (random.random(5000) < 0.3), 0 * visits))
    skewed = np.column_stack((visits * random.lognormal(0, 1, 5000), visits))
    for population in ([before], [after, before], [skewed]):
        assert coverage(population, 10, 20) is coverage(population, 20, 20) is None
        few, many = (coverage(population, users, 1500) for users in (30, 300))
        assert few >= 0.93 and 0.93 <= many < 0.99
