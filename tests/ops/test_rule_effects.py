from feedrank.ops.rule_effects import Effect, RuleEffects, RuleProbe
from feedrank.rules import parse_rules
from feedrank.service import Service
from feedrank.state.memory import MemoryStore
from tests.ops.messages import candidates, request

RULES = parse_rules("""
size: 2
rules:
  - {name: nsfw, type: exclude, where: {nsfw: true}, if_missing: skip}
  - {name: cap, type: quota, per: creator, max: 1}
  - {name: typo, type: quota, per: clutser, max: 1}
  - {name: local, type: quota, where: {local: true}, min: 1, when: {country: NO}}
  - {name: video, type: boost, where: {format: video}, factor: 1.001}
  - {name: launch, type: pin, item: z, position: 1}
surfaces:
  search: {rules: [{name: CAP, type: quota, per: creator, max: 2}]}
""")
FIELD = candidates(a={"creator": "x"}, b={"creator": "x"}, c={"format": "video"}, d={"nsfw": True}, e={})


def ids(slate):
    return "".join(item.id for item in slate.items)


def probed(on_trial, requests):
    service, probe = Service(MemoryStore(), RULES), RuleProbe(on_trial)
    return [probe.serve(service, each) for each in requests]


def test_counts_the_requests_where_each_rule_applies_matches_binds_and_is_unmet():
    effects = RuleEffects(RULES)
    probed(
        lambda trial: effects.add(trial.rules),
        [
            request(FIELD, 1),
            request(FIELD, 2, context={"country": "NO"}, page=2),
            request(FIELD, 3, surface="search"),
            request(candidates(d={"nsfw": True}, e={}, z={}), 4),
        ],
    )
    assert effects.requests == 4
    assert effects.by_rule == {
        "nsfw": Effect("exclude", applies=4, matches=4, binds=1, unmet=0),
        "cap": Effect("quota", applies=4, matches=3, binds=2, unmet=0),
        "typo": Effect("quota", applies=4, matches=0, binds=0, unmet=0),
        "local": Effect("quota", applies=1, matches=0, binds=0, unmet=1),
        "video": Effect("boost", applies=4, matches=3, binds=0, unmet=0),
        "launch": Effect("pin", applies=3, matches=1, binds=1, unmet=2),
    }


def test_the_slate_without_a_rule_has_the_same_history_and_leaves_none():
    trials = []
    pages = [request(FIELD, number, user_id="u", session_id="s") for number in (1, 2, 2)]
    answers = probed(trials.append, pages)
    plain = Service(MemoryStore(), RULES).rerank(pages)
    assert [answer.packed for answer in answers] == [answer.packed for answer in plain]
    assert [(ids(t.slate), ids(t.rules["cap"].without), ids(t.rules["nsfw"].without)) for t in trials] == [
        ("ac", "ab", "ac"),
        ("be", "be", "bd"),
    ]
