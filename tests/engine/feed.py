"""A short way to drive a Reranker from tests."""

from itertools import count

from feedrank import Reranker
from feedrank.messages.event_types import EVENT_TYPES
from feedrank.rules import parse_rules

NOW = 1_700_000_000
HOUR, DAY = 3600, 86400


def ranked(*items, **shared):
    """Candidates with falling scores, each an id or a dict of fields."""
    fields = [{"id": item} if isinstance(item, str) else item for item in items]
    return [{"score": 1 - rank / 100, **shared, **item} for rank, item in enumerate(fields)]


def ids(slate):
    return [item["id"] for item in slate["items"]]


class Feed:
    """`rules` is YAML, less its first line."""

    def __init__(self, rules="", items=()):
        self.reranker = Reranker(parse_rules(f"version: 1\n{rules}"), items)
        self._numbers = count()

    def slate(self, candidates, **fields):
        request = {"request_id": next(self._numbers), "user_id": "u", "time": NOW, "candidates": candidates}
        return self.reranker.rerank(request | fields)

    def ids(self, candidates, **fields):
        return ids(self.slate(candidates, **fields))

    def scores(self, candidates, **fields):
        """The breakdown of each eligible candidate, by id. Nothing is recorded."""
        slate = self.slate(candidates, explain=True, record=False, **fields)
        absent = {entry["id"]: entry for entry in slate["explain"]["absent"] if "relevance" in entry}
        return absent | {item["id"]: item["explain"] for item in slate["items"]}

    def relevance(self, candidates, **fields):
        return {item: scores["relevance"] for item, scores in self.scores(candidates, **fields).items()}

    def event(self, type, subject=None, **fields):
        name = (*EVENT_TYPES[type].subjects, "item_id")[0]
        self.reranker.add_events([{"type": type, "user_id": "u", name: subject, "time": NOW - 1} | fields])


def rules(*entries):
    """Entries are the insides of flow mappings, and are named r0, r1 and so on."""
    return "rules:\n" + "".join(f"  - {{name: r{n}, {entry}}}\n" for n, entry in enumerate(entries))
