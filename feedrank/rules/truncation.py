"""Tells a half-saved rules file from an edit, though both may be valid YAML."""

from difflib import SequenceMatcher

from feedrank.rules.kinds import Exclude
from feedrank.rules.ruleset import Rules

END_MARK = "..."  # YAML's own end of a document
_LINES_COMPARED = 2000


def _code_lines(text: str) -> list[str]:
    lines = (line.rstrip() for line in text.split("\n"))
    return [line for line in lines if line and not line.lstrip().startswith("#")]


def has_end_mark(text: str) -> bool:
    return any(line.partition("#")[0].rstrip() == END_MARK for line in _code_lines(text)[-1:])


def stops_mid_line(old: str, new: str) -> bool:
    """Whether `new` ends with only the start of a line of `old`, as `max: 1` is of `max: 10`."""
    last, lines = new.rpartition("\n")[2].rstrip(), _code_lines(old)
    return bool(last) and last not in lines and any(line.startswith(last) for line in lines)


def has_lost_its_end(old: str, new: str) -> bool:
    """Whether more lines are gone from the end of `old` than `new` has in their place."""
    before, after = _code_lines(old), _code_lines(new)
    if len(after) < len(before) and after == before[: len(after)]:
        return True
    first = max(0, len(after) - _LINES_COMPARED)
    changes = SequenceMatcher(None, before[first:], after[first:]).get_opcodes()
    return any(old_end - old_start > end - start for _, old_start, old_end, start, end in changes[-1:])


def lost_exclusions(old: Rules, new: Rules) -> list[str]:
    """The names of those that `new` lacks or has changed, on any surface or in any experiment."""
    scopes = [(surface, ()) for surface in (None, *old.surfaces)]
    names = [
        rule.name
        for scope in (*scopes, *((None, (each.label,)) for each in old.variants))
        for rule in old.resolve(*scope).rules
        if isinstance(rule, Exclude) and rule not in new.resolve(*scope).rules
    ]
    return list(dict.fromkeys(names))
