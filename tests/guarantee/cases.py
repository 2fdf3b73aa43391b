"""Seeded random requests with rules that pull against each other."""

import math
import random
from typing import NamedTuple

from feedrank.rules import RulesError, rules_from_mapping

FLAGS = ("local", "video", "ad")
DIMENSIONS = 32


class Case(NamedTuple):
    size: int
    candidates: list
    rules: list

    def file(self, **blocks):
        return {"version": 1, "size": self.size, "rules": self.rules, **blocks}


def make_case(seed, candidates=(15, 200), sizes=(5, 8, 10, 10, 10, 12, 15, 20)):
    """Files that are refused as contradictory are drawn again."""
    rng = random.Random(seed)
    size, count = rng.choice(sizes), round(candidates[0] * (candidates[1] / candidates[0]) ** rng.random())
    size = min(size, count)
    pool = _candidates(rng, count, size)
    while True:
        makers = rng.choices(list(_WEIGHTS), list(_WEIGHTS.values()), k=rng.randint(2, 7))
        rules = [{"name": f"rule-{n}", **make(rng, size, pool)} for n, make in enumerate(makers)]
        try:
            rules_from_mapping(Case(size, pool, rules).file())
        except RulesError:
            continue
        return Case(size, pool, rules)


def _candidates(rng, count, size):
    creators, tags = rng.randint(max(2, size // 2), 2 * size), rng.randint(max(3, size // 2), 2 * size)
    rates = {flag: rng.choice((0.05, 0.1, 0.2, 0.4)) for flag in FLAGS}
    skew = rng.choice((1, 1, 2))
    pool = []
    for number in range(count):
        creator = int(creators * rng.random() ** skew)
        item = {"id": f"i{number}", "score": rng.random(), "format": rng.choice("abc")}
        item["tags"] = [f"t{tag}" for tag in rng.sample(range(tags), rng.choice((0, 1, 1, 2, 2, 3)))]
        if rng.random() < 0.97:
            item["creator"] = f"c{creator}"
        # Flags go with creators, so that minimums and caps want the same few candidates.
        item |= {
            flag: rng.random() < rate * (2.5 if creator % 3 == 0 else 0.5) for flag, rate in rates.items()
        }
        pool.append(item)
    for item, embedding in zip(pool, _embeddings(rng, count, size), strict=True):
        item["embedding"] = embedding
    return pool


def _embeddings(rng, count, size):
    """Stories, each told at a few angles 15° apart: copies of copies need not be copies of each other."""
    planes = [_plane(rng) for _ in range(rng.randint(max(2, size // 2), 2 * size))]
    for _ in range(count):
        (first, second), angle = rng.choice(planes), math.radians(15 * rng.randint(0, 4))
        yield [math.cos(angle) * a + math.sin(angle) * b for a, b in zip(first, second, strict=True)]


def _plane(rng):
    """Two unit vectors at right angles."""
    half = [rng.choice((-1, 1)) / math.sqrt(DIMENSIONS // 2) for _ in range(DIMENSIONS)]
    return [[value * (at % 2 == side) for at, value in enumerate(half)] for side in (0, 1)]


def _where(rng):
    first, second = rng.sample(FLAGS, 2)
    plain = [{first: True}] * 4 + [{"tags": f"t{rng.randint(0, 2)}"}, {"format": "a"}]
    return rng.choice([*plain, {"any": [{first: True}, {second: True}]}, f"{first} and not {second}"])


def _top(rng, size):
    return {"top": rng.randint(2, size)} if rng.random() < 0.5 else {}


def _subject(rng):
    return rng.choice([{"per": "creator"}, {"per": "creator"}, {"per": "tags"}, {"where": _where(rng)}])


def _cap(rng, size, pool):
    limit = {"max": rng.choice((1, 2, 2, 3, 4)), "soft": rng.random() < 0.3}
    return {"type": "quota", **_subject(rng), **limit, **_top(rng, size)}


def _spacing(rng, size, pool):
    limit = {"max": rng.choice((1, 1, 2)), "window": rng.randint(2, 5), "soft": rng.random() < 0.5}
    return {"type": "quota", **rng.choice([_subject(rng)] * 4 + [{"per": "format"}]), **limit}


def _minimum(rng, size, pool):
    if rng.random() < 0.15:
        return {"type": "quota", "per": "format", "min": rng.randint(1, 2), **_top(rng, size)}
    least = rng.randint(1, 4)
    most = {"max": least + rng.randint(0, 1), "soft": rng.random() < 0.5} if rng.random() < 0.2 else {}
    return {"type": "quota", "where": _where(rng), "min": least, **most, **_top(rng, size)}


def _rhythm(rng, size, pool):
    return {"type": "quota", "where": _where(rng), "min": 1, "window": rng.randint(3, 5)}


def _pin(rng, size, pool):
    if rng.random() < 0.5:
        return {"type": "pin", "item": rng.choice(pool)["id"], "position": rng.randint(1, size)}
    positions = sorted(rng.sample(range(1, size + 1), rng.randint(1, 2)))
    return {"type": "pin", "where": _where(rng), "position": positions, "only": rng.random() < 0.4}


def _share(rng, size, pool):
    bound = {rng.choice(("min", "max")): f"{rng.choice((10, 25, 30, 50))}%"}
    span = rng.choice((_top(rng, size), {"window": rng.randint(4, 6)}))
    return {"type": "quota", "where": _where(rng), **bound, **span}


def _ordered_pin(rng, size, pool):
    items = rng.sample([item["id"] for item in pool] + ["unknown"], rng.randint(2, 3))
    return {"type": "pin", "items": items, "position": rng.randint(1, size), "only": rng.random() < 0.2}


def _repeating_pin(rng, size, pool):
    return {"type": "pin", "where": _where(rng), "every": rng.randint(2, 6), "only": rng.random() < 0.6}


def _separate(rng, size, pool):
    kinds = {"keep": _where(rng), "away_from": _where(rng)}
    return {"type": "separate", **kinds, "gap": rng.choice((1, 1, 2, 3, "slate")), "soft": rng.random() < 0.3}


def _dedupe(rng, size, pool):
    where = {"where": _where(rng)} if rng.random() < 0.2 else {}
    return {
        "type": "dedupe",
        "similarity": rng.choice((0.99, 0.95, 0.8)),
        **where,
        "soft": rng.random() < 0.4,
    }


def _bury(rng, size, pool):
    return {"type": "bury", "where": _where(rng)}


_WEIGHTS = {_cap: 4, _spacing: 3, _minimum: 4, _rhythm: 1, _share: 2, _pin: 2}
_WEIGHTS |= {_ordered_pin: 1, _repeating_pin: 1, _separate: 3, _dedupe: 2, _bury: 1}
