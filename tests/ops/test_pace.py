from pathlib import Path

from feedrank.rules import load_rules
from feedrank.state.settings import StoreSettings
from tests.engine.feed import DAY, NOW, ids, ranked
from tests.ops.commands import feedrank
from tests.state.scenario import Feed

RULES = """
size: 2
rules:
  - {name: small, type: pace, where: {small: true}, per: creator, min: 30, over: 1d}
  - {name: budget, type: pace, where: {ad: true}, max: 1000, over: 1d}
  - {name: typo, type: pace, where: {brand: huose}, min: 20%, over: 1d}
"""


def test_lists_each_goal_and_names_the_group_that_is_behind(namespace):
    Path("rules.yaml").write_text(RULES)
    feed, midnight = (
        Feed(StoreSettings().open_store(), namespace, load_rules(Path("rules.yaml"))),
        NOW // DAY * DAY,
    )
    feed.items(
        *({"id": name, "creator": f"[b]{name}", "small": True} for name in ("ann", "bo")),
        {"id": "ad", "ad": True},
    )
    ads = 0
    for number in range(300):
        candidates = ranked("ad", "a", "b", "ann", *["bo"] * (number == 0))
        ads += "ad" in ids(
            *feed.slates({"request_id": number, "time": midnight + number * 216, "candidates": candidates})
        )
    feed.service.pacer.close()
    shown = feedrank("rules", "pace", "--rules", "rules.yaml", "--at", midnight + 0.75 * DAY).words
    assert "small, until 2023-11-15 00:00:00 UTC: behind for 1 group" in shown
    assert "all 2 groups 60 -" in shown and "[b]bo 30 - " in shown
    assert f"on course owed allowed delivered forecast all - 1,000 {ads} " in shown and ads > 280
    assert "behind, since no candidate has matched" in shown
    assert "no pace" in feedrank("rules", "pace").words
