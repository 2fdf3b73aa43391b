"""Text that is not YAML, explained by the typo that most likely caused it."""

import re
from collections.abc import Iterator
from typing import Any

from ruamel.yaml import YAML
from ruamel.yaml.error import MarkedYAMLError, YAMLError
from ruamel.yaml.reader import ReaderError

from feedrank.rules.parse.typos import CURLY_QUOTES, INVISIBLE
from feedrank.rules.problems import Problem, RulesError

# What word processors, chat tools and keyboards put in place of YAML's punctuation.
_LOOKALIKES = (
    (r"\t", "a tab is used for spacing", "replace it with spaces"),
    (f"[{INVISIBLE}]", "a non-breaking or invisible space is used", "retype the spaces on this line"),
    (f"(?<!\\w)[{CURLY_QUOTES}]", "curly quotes are used", 'retype them as straight quotes (")'),
    (
        r"^ *[\u2013\u2014\u2212\u2022]",
        "a long dash or a bullet starts the line",
        "retype it as a hyphen (-)",
    ),
    (r"[\uff1a\uff0c]", "a full-width colon or comma is used", "retype it as : or , and a space"),
    (r"^(<{7}|={7}|>{7})", "a merge conflict is left in the file", "keep one side and remove the markers"),
    (r"^```", "a Markdown fence is left in the file", "remove this line"),
)

# A phrase from the parser's message, and what it means to someone who has never heard of a token.
_EXPLANATIONS = (
    (
        "flow sequence",
        "the [ here is not closed, or a comma is missing",
        "check the commas and the closing ]",
    ),
    ("flow mapping", "the { here is not closed, or a comma is missing", "check the commas and the closing }"),
    (
        "flow node",
        "a value is missing, or a bracket is not closed",
        "check the commas and the closing brackets",
    ),
    ("escape", "a backslash in double quotes starts an escape", "use single quotes"),
    ("quoted scalar", "the quote here is never closed", "add the closing quote"),
    ("simple key", "this line has no key", "write key: value, with a space after the colon"),
    (
        "mapping values",
        "a colon is out of place",
        "line the key up with its neighbours, check that the line above has a colon and a space, "
        "or put text that holds a colon in quotes",
    ),
    ("cannot start any token", "a value cannot start with this character", "put the value in quotes"),
    ("block scalar", "a value cannot start with > or |", "compare with {gt: 5}, or put the value in quotes"),
    ("alias", "a value cannot start with *", "put the value in quotes"),
    ("block", "this does not line up with the lines above", "check the indentation, and for stray brackets"),
)
_BLAME_THE_OPENING = ("flow sequence", "flow mapping", "quoted scalar", "simple key")


def parse_events(text: str, source: str) -> Iterator[Any]:
    """Raises RulesError at the first syntax error."""
    # The C parser knows only YAML 1.1, and refuses [12:30] and [urn:a:1].
    yaml = YAML(typ="safe", pure=True)
    try:
        yield from yaml.parse(text)
    except YAMLError as error:
        raise RulesError([_syntax_problem(error, text, source)]) from None
    except AssertionError, OverflowError, ValueError:
        # ruamel trips over these two with no error of its own, and so with no place.
        culprit = re.search(r"^%YAML 1\.(?![12]\b)|\\U(?!000|0010)", text, re.MULTILINE)
        cause = "a %YAML line or a backslash escape is not valid"
        line, column = _place_at(text, culprit.start()) if culprit else (None, None)
        raise RulesError([Problem(source, line, column, None, cause, "remove it")]) from None


def _place_at(text: str, offset: int) -> tuple[int, int]:
    return text.count("\n", 0, offset) + 1, offset - text.rfind("\n", 0, offset)


def _syntax_problem(error: YAMLError, text: str, source: str) -> Problem:
    if isinstance(error, ReaderError):
        line, column = _place_at(text, error.position)
        return Problem(source, line, column, None, "a control character", "remove it, and save as UTF-8 text")
    if not isinstance(error, MarkedYAMLError) or error.problem_mark is None:
        return Problem(source, None, None, None, "this is not YAML", str(error))
    message = f"{error.context or ''} {error.problem}".strip()
    phrase, cause, fix = next(
        (each for each in _EXPLANATIONS if each[0] in message), ("", "bad YAML", message)
    )
    mark = error.context_mark if phrase in _BLAME_THE_OPENING and error.context_mark else error.problem_mark
    # The parser often trips one line after the typo.
    suspects = (error.problem_mark.line, mark.line, error.problem_mark.line - 1)
    return _lookalike(text, suspects, source) or Problem(
        source, mark.line + 1, mark.column + 1, None, cause, fix
    )


def _lookalike(text: str, suspects: tuple[int, ...], source: str) -> Problem | None:
    lines = re.split(r"\r\n|\r|\n", text)
    for index in suspects:
        code = lines[index].partition("#")[0] if 0 <= index < len(lines) else ""
        for pattern, cause, fix in _LOOKALIKES:
            if match := re.search(pattern, code):
                return Problem(source, index + 1, match.end(), None, cause, fix)
    return None
