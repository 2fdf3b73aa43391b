"""Which fields and values real items and requests have, among those that some rules name."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

import msgspec

from feedrank.engine.eligibility.context import context_of
from feedrank.messages import Request
from feedrank.messages.values import canonical, field_names
from feedrank.rules import Rules
from feedrank.rules.model.operators import WORD_TESTS
from feedrank.rules.model.terms import ID_FIELDS, Condition
from feedrank.rules.readings import readings_of
from feedrank.rules.words import Phrases


class Tally:
    """Of items, or of the contexts of requests."""

    def __init__(self, conditions: list[Condition], *also: str) -> None:
        self.count, self.fields = 0, set[str]()
        tested = [each.field for each in conditions if each.op in ("any_of", "none_of") and each.values]
        self.values = {field: Counter[str]() for field in (*tested, *also)}  # as text
        self._searches = {each: Phrases(each.values) for each in conditions if each.op in WORD_TESTS}
        self.phrases = {each: set[str]() for each in self._searches}  # those that were found
        self._meanings: dict[str, tuple[int, set[object]]] = {}

    def add(self, fields: Mapping[str, Any]) -> None:
        self.count += 1
        self.fields.update(field_names(fields))
        for field, counts in self.values.items():
            counts.update(texts_at(fields, field))
        for condition, phrases in self._searches.items():
            for text in texts_at(fields, condition.field, with_values=True):
                self.phrases[condition].update(phrases.found_in(text))

    def has(self, field: str, value: str) -> bool:
        found = self.values.get(field, Counter[str]())
        if value in found or field in ID_FIELDS:
            return value in found
        return canonical(value) in self.meanings(field)

    def meanings(self, field: str) -> set[object]:
        found = self.values.get(field, Counter[str]())
        if self._meanings.get(field, (-1,))[0] != len(found):
            self._meanings[field] = len(found), set(map(canonical, found))
        return self._meanings[field][1]


class Census:
    def __init__(self, versions: Iterable[Rules]) -> None:
        readings = [each for rules in versions for _, layer in rules.layers for each in readings_of(layer)]
        self.items = Tally([each.condition for each in readings if not each.is_of_request], "id")
        self.requests = Tally([each.condition for each in readings if each.is_of_request], "surface")

    def add_request(self, request: Request) -> None:
        self.requests.add(context_of(request))
        candidates = request.candidates
        self.items.values["id"].update(str(each) for each in candidates.ids() if each is not None)
        for index in candidates.inline.tolist():
            self.items.add(msgspec.msgpack.decode(candidates.map_of(index)))

    def is_real(self, field: str, is_of_request: bool, value: str | None) -> bool:
        tally = self.requests if is_of_request else self.items
        return field in tally.fields if value is None else tally.has(field, value)


def texts_at(value: Any, path: str, with_values: bool = False) -> Iterator[str]:
    """What a rule finds at a field's path."""
    if isinstance(value, list):
        for each in value:
            yield from texts_at(each, path, with_values)
    elif path and isinstance(value, Mapping):
        if path in value:
            yield from texts_at(value[path], "", with_values)
            return
        for key, inner in value.items():
            if path.startswith(f"{key}."):
                yield from texts_at(inner, path.removeprefix(f"{key}."), with_values)
    elif isinstance(value, Mapping):
        yield from texts_at([*value, *(value.values() if with_values else ())], "", with_values)
    elif not path and isinstance(value, str | int | float):
        yield str(value).lower() if isinstance(value, bool) else str(value)
