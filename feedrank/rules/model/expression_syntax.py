"""An expression's text into Python's syntax tree. It is only ever parsed: nothing here or later runs it."""

import ast
import re
import warnings

from feedrank.rules.problems import Mistake, quoted

MAX_CHARACTERS = 4000
MAX_DEPTH = 50

# What people type for an operator or a value, where Python's parser would say only "invalid syntax".
_HABITS = (
    (r"[\u201c\u201d\u2018\u2019]", "retype the quotes as straight ones"),
    (r"&&", "write and"),
    (r"\|\|", "write or"),
    (r"\b(AND|OR|NOT|IN|IF|ELSE|And|Or|Not)\b", "write it in lower case"),
    (r"<>|!==|\u2260", "write !="),
    (r"=>|\u2265", "write >="),
    (r"=<|\u2264", "write <="),
    (r"===|(?<![=!<>])=(?!=)", "write == to compare"),
    (r"!(?!=)", "write not"),
    (r"\u00d7", "write *"),
    (r"\?", "write a if condition else b"),
    (r"(?<![\w.])\d+(\.\d+)?%(?!\s*[\w(]+\s*([=!<>]|$))", "write a fraction, like 0.3 for 30%"),
    (r"(?<![\w.])\d+ ?(h|d|w|hours?|days?)\b", "write hours(6) or days(2)"),
    (r"\d{4}-\d\d-\d\d|\d+\.\d+\.\d+|(?<![\w.])0\d+", "put it in quotes"),
    (r"\bcontains\b", "write a map, like {title: {contains: [word]}}, under all: or any:"),
    (r"\b\w+:\s", "put a map in braces, like {format: video}, or compare with =="),
)
_QUOTED = re.compile(r"'[^']*'|\"[^\"]*\"")


class Source:
    """Raises Mistake."""

    def __init__(self, typed: str) -> None:
        if len(typed) > MAX_CHARACTERS:
            fix = "put long lists under lists:, or split the rule"
            raise Mistake(f"the expression is over the limit of {MAX_CHARACTERS:,} characters", fix)
        spaced = re.sub(r"\s", " ", typed)
        self._text, self._indent = spaced.strip(), len(spaced) - len(spaced.lstrip())
        self._code = _QUOTED.sub(lambda text: "_" * len(text[0]), self._text)
        if (at := self._code.find("#")) >= 0:
            raise Mistake(
                "# would hide the rest of the expression", "move the comment out of it", self._indent + at
            )
        self.tree = self._parsed()
        if _depth(self.tree) > MAX_DEPTH:
            raise _too_deep()

    def text_of(self, node: ast.expr) -> str:
        return self._text.encode()[node.col_offset : node.end_col_offset].decode()

    def offset_of(self, node: ast.expr) -> int:
        return self._indent + len(self._text.encode()[: node.col_offset].decode())

    def mistake(self, node: ast.expr, problem: str, fix: str) -> Mistake:
        """`problem` follows the node's text."""
        return Mistake(f"{quoted(self.text_of(node))} {problem}", fix, self.offset_of(node))

    def _parsed(self) -> ast.expr:
        try:
            with warnings.catch_warnings(action="ignore"):
                return ast.parse(self._text, mode="eval").body
        except RecursionError, MemoryError:
            raise _too_deep() from None
        except (SyntaxError, ValueError) as error:
            raise self._syntax_mistake(error) from None

    def _syntax_mistake(self, error: Exception) -> Mistake:
        for pattern, fix in _HABITS:
            if habit := re.search(pattern, self._code):
                cause = f"{quoted(habit[0].strip())} is not understood in an expression"
                return Mistake(cause, fix, self._indent + habit.start())
        said, at = str(getattr(error, "msg", "")), (getattr(error, "offset", 0) or len(self._text) + 1) - 1
        if "too many" in said:
            return _too_deep()
        if (
            "never closed" in said
            or "unmatched" in said
            or "does not match" in said
            or "unterminated" in said
        ):
            return Mistake("a bracket or a quote here has no partner", "add it", self._indent + at)
        cause = (
            f"cannot be read from {quoted(self._text[at:])} on" if self._text[at:] else "it ends too early"
        )
        return Mistake(cause, "write it like views >= 100 and format == 'video'", self._indent + at)


def _too_deep() -> Mistake:
    return Mistake(f"the expression is nested deeper than the limit of {MAX_DEPTH}", "split the rule")


def _depth(tree: ast.AST) -> int:
    level, depth = [tree], 0
    while level:
        level, depth = [child for node in level for child in ast.iter_child_nodes(node)], depth + 1
    return depth
