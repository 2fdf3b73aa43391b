"""Slips that load, and can be told by their form alone."""

import re
from collections.abc import Callable, Iterable, Iterator

from feedrank.messages.values import canonical, fold
from feedrank.rules import Problem, Rules
from feedrank.rules.model.rule_types.quota import Quota
from feedrank.rules.model.rule_types.rule import Rule
from feedrank.rules.model.terms import COUNT_FIELD, ID_FIELDS, Condition
from feedrank.rules.problems import Finding, KeyPath, quoted, shortened, within
from feedrank.rules.readings import readings_of

# Whether real data has this value in this field, or with None this key. It is then no slip.
type IsReal = Callable[[str, bool, str | None], bool]

_NUMBER = r"[$\u20ac\u00a3]?(\d+(?:\.\d+)?)"
_RANGE = re.compile(rf"{_NUMBER}\s*(?:[-\u2013\u2014]|\.\.|to)\s*{_NUMBER}")
_BOUND = re.compile(rf"(<=?|>=?|\u2264|\u2265|under|below|over|above|less than|more than)\s*(-?){_NUMBER}")
_BOUND_KEYS = {"<=": "lte", "\u2264": "lte", ">=": "gte", "\u2265": "gte"}
_BOUND_KEYS |= dict.fromkeys(("<", "under", "below", "less than"), "lt")
# Fields whose values are often named for a range, like 18-24.
_BANDS = re.compile(r"band|group|range|bracket|bucket|segment|tier|season|size|code|sku|zip|(^|_)id$")
_FILE = re.compile(r".+\.(csv|tsv|txt|xlsx?|json|ya?ml)", re.IGNORECASE)
_ALTERNATIVES = re.compile(r"\s+(?:or|OR)\s+|\s*\|\|?\s*")
_MISSPELT_FLAGS = {
    "tru": "true",
    "trye": "true",
    "truw": "true",
    "fals": "false",
    "flse": "false",
    "fase": "false",
}
_USUAL_KEYS = ("country", "region", "language", "locale", "platform", "surface", "device", "market")
_OTHER_WORDS = ("county", "count", "local", "marker", "religion", "legion")


def suspects(rules: Rules, now: float, is_real: IsReal = lambda *_: False) -> Iterator[Problem]:
    return map(rules.document.locate, _findings(rules, now, is_real))


def _findings(rules: Rules, now: float, is_real: IsReal) -> Iterator[Finding]:
    for path, layer in rules.layers:
        for keys, condition, is_of_request, rule in readings_of(layer):
            for value in _typed_values(condition):
                if (slip := _slip(condition.field, value)) and not is_real(
                    condition.field, is_of_request, value
                ):
                    yield Finding((*path, *keys), *slip)
            if (
                is_of_request
                and not is_real(condition.field, True, None)
                and (key := _meant_key(condition.field))
            ):
                cause = f"{shortened(condition.field)} looks misspelt"
                cause += ", and a key that requests lack makes it apply to all" * bool(
                    rule and rule.fails_closed
                )
                yield Finding((*path, *keys), cause, f"did you mean {key}?", on_key=True)
        for index, rule in layer.own_rules():
            yield from within((*path, "rules", index), _of_rule(rule, rules, now, is_real))
    yield from _whole_shares(rules)


def _typed_values(condition: Condition) -> tuple[str, ...]:
    return condition.values if condition.list_name is None else ()


def _slip(field: str, value: str) -> tuple[str, str] | None:
    """(what is suspect, the right form)"""
    text, as_text = fold(value), f"{quoted(value)} is read as one value"
    if _FILE.fullmatch(value) and not re.search("file|url|path|name", field):
        return (
            f"{as_text}, not as a file",
            f"add lists: {{blocked: {{file: {shortened(value)}}}}}, and write {{in_list: blocked}}",
        )
    separator = r"[\s;,|]+" if field == "id" else r"\s*[\n\t;]\s*"
    parts = _ALTERNATIVES.split(value) if _ALTERNATIVES.search(value) else re.split(separator, value.strip())
    if len(parts := [part.strip() for part in parts if part.strip()]) > 1:
        return as_text, f"write a list, like [{shortened(', '.join(parts))}]"
    if field in ID_FIELDS:
        is_padded = value != value.strip()
        return (
            (f"{quoted(value)} has a space or a line break at one end", f"write {shortened(value.strip())}")
            if is_padded
            else None
        )
    if (span := _RANGE.fullmatch(text)) and float(span[1]) < float(span[2]) and not _BANDS.search(field):
        return f"{as_text}, not as a range", f"write {{gte: {span[1]}, lte: {span[2]}}}"
    if (bound := _BOUND.fullmatch(text)) and not _BANDS.search(field):
        return (
            f"{as_text}, not as a bound",
            f"write {{{_BOUND_KEYS.get(bound[1], 'gt')}: {bound[2]}{bound[3]}}}",
        )
    if text.startswith(("not ", "!")) and len(text.split()) <= 2 and not text.endswith("!"):
        return (
            f"{as_text}, not as its opposite",
            f"write {{not: {shortened(text.removeprefix('not').lstrip(' !='))}}}",
        )
    flag = _MISSPELT_FLAGS.get(text) or next(
        (each for each in ("true", "false") if sorted(each) == sorted(text)), None
    )
    if flag and canonical(value) not in (0, 1) and text != "leafs":
        return f"{quoted(value)} is neither true nor false", f"did you mean {flag}?"
    return None


def _meant_key(key: str) -> str | None:
    """A usual key that is one keystroke away."""
    if key in (*_USUAL_KEYS, *_OTHER_WORDS) or key.startswith(COUNT_FIELD):
        return None
    typed = key.lower()
    for usual in _USUAL_KEYS:
        shorter = [
            {word, *(word[:at] + word[at + 1 :] for at in range(len(word)))} for word in (typed, usual)
        ]
        if shorter[0] & shorter[1] and typed != f"{usual}s":
            return usual
    return None


def _of_rule(rule: Rule, rules: Rules, now: float, is_real: IsReal) -> Iterator[Finding]:
    if rule.is_exclusion and rule.ends is not None and rule.ends <= now:
        yield Finding(("until",), "this exclusion has already expired", "check the date, or remove the rule")
    for item in rule.pinned_items:
        if (slip := _slip("id", item)) and not is_real("id", False, item):
            yield Finding(("item" if getattr(rule, "item", None) else "items",), *slip)
    if isinstance(rule, Quota) and not (rule.where or rule.per or rule.when or rule.over):
        size = rules.resolve().size
        if (most := rule.most(size)) is not None and most < rule.span(size):
            cause = f"with no per and no where, this allows {most} items in all"
            yield Finding(("max",), cause, "add per, like per: creator, or set size")


def _whole_shares(rules: Rules) -> Iterator[Finding]:
    for index, experiment in enumerate(rules.experiments):
        paths: list[KeyPath] = [("experiments", index, "share")]
        paths += [
            ("experiments", index, "variants", number, "share") for number in range(len(experiment.variants))
        ]
        for path in paths:
            if str(rules.document.typed(path)).strip() == "1":
                yield Finding(path, "share: 1 means every user, not one in a hundred", "write 1% or 100%")


def in_file_order(problems: Iterable[Problem]) -> list[Problem]:
    return sorted(dict.fromkeys(problems), key=lambda problem: (problem.line or 0, problem.column or 0))
