"""Fields, values, pinned ids and surfaces that rules name and real data does not have."""

from collections import Counter
from collections.abc import Iterator
from itertools import islice

from feedrank.messages.values import as_flag, fold
from feedrank.ops.review.census import Census, Tally
from feedrank.rules import Problem, Rules
from feedrank.rules.fields import context_lacking, fields_lacking
from feedrank.rules.model.operators import WORD_TESTS
from feedrank.rules.model.terms import FLAG_FIELDS, ID_FIELDS, Condition
from feedrank.rules.problems import Finding, KeyPath, closest, quoted, shortened
from feedrank.rules.readings import readings_of
from feedrank.rules.words import words_of

# Comparing spellings is slow, so it is done for the first few values, and with the commonest real ones.
_MOST_ADVISED, _MOST_COMPARED, _EXAMPLES = 20, 20_000, 5


def lacking_in_items(rules: Rules, census: Census) -> Iterator[Problem]:
    if census.items.count or census.requests.count:
        yield from fields_lacking(rules, rules.document, sorted(census.items.fields))
        yield from map(
            rules.document.locate, (*_values(rules, census.items, False), *_pins(rules, census.items))
        )


def lacking_in_requests(rules: Rules, census: Census) -> Iterator[Problem]:
    tally = census.requests
    if tally.count:
        yield from context_lacking(rules, rules.document, sorted(tally.fields))
        yield from map(rules.document.locate, _values(rules, tally, True))
        for name in (each for each in rules.surfaces if not tally.has("surface", each)):
            cause = f"no request has the surface {quoted(name)}"
            yield rules.document.locate(
                Finding(("surfaces", name), cause, _advice(name, tally.values["surface"]), on_key=True)
            )


def _values(rules: Rules, tally: Tally, are_requests: bool) -> Iterator[Finding]:
    noun = "request" if are_requests else "item"
    for path, layer in rules.layers:
        for keys, condition, is_of_request, _ in readings_of(layer):
            is_given = condition.field in tally.fields or (condition.field == "id" and not are_requests)
            is_derived = not are_requests and condition.field in ("score", *FLAG_FIELDS)
            if is_of_request == are_requests and is_given and condition.values and not is_derived:
                yield from _unmatched(condition, tally, (*path, *keys), noun)


def _unmatched(condition: Condition, tally: Tally, path: KeyPath, noun: str) -> Iterator[Finding]:
    field = condition.field
    if condition.op in WORD_TESTS:
        found = {tuple(words_of(each)) for each in tally.phrases[condition]}
        missing = [each for each in condition.values if tuple(words_of(each)) not in found]
    else:
        lacking = (each for each in condition.values if not tally.has(field, each))
        missing = [each for each in lacking if not _is_passing_state(each, field, tally)]
    # A long list from elsewhere may well name what this feed does not have, but hardly in another case.
    if condition.list_name is not None and len(condition.values) > _MOST_ADVISED:
        if len(missing) == len(condition.values):
            cause = (
                f"no {noun}'s {shortened(field)} matches any value of the list {quoted(condition.list_name)}"
            )
            yield Finding(path, cause, f"check its column, which starts with {quoted(condition.values[0])}")
        real = set(map(str.casefold, tally.values.get(field, ())))
        missing = [each for each in missing if each.casefold() in real][:_MOST_ADVISED]
    for number, value in enumerate(missing):
        if condition.op in WORD_TESTS:
            yield Finding(
                path, f"no {noun}'s {shortened(field)} has the words {quoted(value)}", "check the spelling"
            )
        else:
            fix = _advice(value, tally.values[field]) if number < _MOST_ADVISED else "check the spelling"
            yield Finding(path, f"no {noun} has {shortened(field)} {quoted(value)}", fix)


def _is_passing_state(value: str, field: str, tally: Tally) -> bool:
    """`nsfw: true` and `stock: 0` are sound, though at the moment nothing is flagged or sold out."""
    if field in ID_FIELDS or as_flag(value) is None:
        return False
    return any(not isinstance(each, str) or as_flag(each) is not None for each in tally.meanings(field))


def _pins(rules: Rules, tally: Tally) -> Iterator[Finding]:
    for path, layer in rules.layers:
        for index, rule in layer.own_rules():
            key = "item" if getattr(rule, "item", None) else "items"
            for item in (each for each in rule.pinned_items if not tally.has("id", each)):
                cause = f"the pinned item {quoted(item)} does not exist"
                yield Finding((*path, "rules", index, key), cause, _advice(item, tally.values["id"]))


def _advice(typed: str, real: Counter[str]) -> str:
    """Another case or swapped characters come first, as those are the commonest slips."""
    folded = fold(typed)
    alike = [
        each for each in real if abs(len(each) - len(folded)) <= 1 and sorted(fold(each)) == sorted(folded)
    ]
    commonest = [each for each, _ in real.most_common(_MOST_COMPARED)]
    if nearest := min(alike, key=lambda each: fold(each) != folded, default=None) or closest(
        typed, commonest
    ):
        return f"did you mean {shortened(nearest)}?"
    examples = ", ".join(map(shortened, islice(commonest, _EXAMPLES)))
    return f"the data has values such as {examples}" if examples else "check the spelling"
