"""Expressions into terms. Any form that is not listed here is refused."""

import ast
import math
from collections.abc import Callable
from dataclasses import replace
from itertools import pairwise

from feedrank.messages.event_types import EVENT_NAMES
from feedrank.messages.values import canonical, fold
from feedrank.rules.model.dates import read_period
from feedrank.rules.model.durations import DAY, HOUR
from feedrank.rules.model.expression_syntax import Source
from feedrank.rules.model.field_tests import FieldTests
from feedrank.rules.model.file_context import FileContext
from feedrank.rules.model.terms import (
    COUNT_FIELD,
    FLAG_FIELDS,
    Condition,
    Operation,
    Term,
    all_of,
    any_of,
    constant,
    negation,
)
from feedrank.rules.problems import KeyPath, Mistake, suggestion
from feedrank.rules.versions import version_number

_ARITHMETIC = {
    ast.Add: "add",
    ast.Sub: "subtract",
    ast.Mult: "multiply",
    ast.Div: "divide",
    ast.FloorDiv: "floor_divide",
    ast.Mod: "remainder",
    ast.Pow: "power",
}
_ORDERS = {ast.Lt: "lt", ast.LtE: "lte", ast.Gt: "gt", ast.GtE: "gte"}
_MIRRORED = {"lt": "gt", "lte": "gte", "gt": "lt", "gte": "lte"}
# Each with the least and the most arguments, and an example.
FUNCTIONS = {
    "min": (2, 100, "min(price, 20)"),
    "max": (2, 100, "max(views, 1)"),
    "abs": (1, 1, "abs(change)"),
    "log": (1, 1, "log(1 + views)"),
    "exp": (1, 1, "exp(-distance)"),
    "clip": (3, 3, "clip(margin, 0, 0.5)"),
    "default": (2, 2, "default(reports, 0)"),
    "hours": (1, 1, "age < hours(6)"),
    "days": (1, 1, "age < days(2)"),
    "distance_km": (4, 4, "distance_km(lat, lon, context.lat, context.lon)"),
    "version": (1, 1, "version(context.app) < version('2.9')"),
    "count": (1, 2, "count('click'), or count('click', 'q9') for one item"),
}
_NOW = Operation("now")
_FORMS = "use fields, numbers, text in quotes, + - * /, comparisons, and, or, not, in and a if c else b"


def read_test(text: str, file: FileContext, on_item: bool, path: KeyPath) -> Term:
    """Raises Mistake, like the next."""
    source = Source(text)
    return _Translator(source, file, on_item, path).truth(source.tree)


def read_formula(text: str, file: FileContext) -> Term:
    source = Source(text)
    return _Translator(source, file, True, ()).number(source.tree)


def _dotted(node: ast.expr) -> str | None:
    if isinstance(node, ast.Attribute):
        return (base := _dotted(node.value)) and f"{base}.{node.attr}"
    return node.id if isinstance(node, ast.Name) else None


def _call_of(node: ast.expr) -> str | None:
    return _dotted(node.func) if isinstance(node, ast.Call) else None


class _Translator:
    def __init__(self, source: Source, file: FileContext, on_item: bool, path: KeyPath) -> None:
        self._source, self._file, self._on_item, self._path = source, file, on_item, path

    def truth(self, node: ast.expr) -> Term:
        match node:
            case ast.BoolOp(op, values):
                return (all_of if isinstance(op, ast.And) else any_of)(map(self.truth, values))
            case ast.UnaryOp(ast.Not(), operand):
                return negation(self.truth(operand))
            case ast.Compare(left, ops, rest):
                sides = zip(pairwise([left, *rest]), ops, strict=True)
                return all_of(self._comparison(first, op, second) for (first, second), op in sides)
            case ast.IfExp(test, body, other):
                return Operation("choose", (self.truth(test), self.truth(body), self.truth(other)))
            case ast.Call() if _call_of(node) == "default":
                return Operation("default", tuple(map(self.truth, self._arguments(node))))
        if self._is_field(node):
            return self._test(node, None, "true")
        if (literal := self._literal(node)) in ("true", "false"):
            return constant(literal == "true")
        if _call_of(node) == "count":
            return Operation("lt", (constant(0), self.number(node)))
        if literal is None:
            self.number(node)  # a mistake within it is the likelier one
        fix = "compare it, like format == 'video', or format in ['video', 'live']"
        raise self._source.mistake(node, "is neither true nor false", fix)

    def number(self, node: ast.expr) -> Term:
        match node:
            case ast.Constant(int() | float() as value):
                if not abs(value) < 1e300:
                    raise self._source.mistake(node, "is too large", "write a smaller number")
                return constant(value)
            case ast.Constant(str(text)):
                return self._at(
                    node, lambda: constant(read_period(text, self._file.zone).start), _is_dated(text)
                )
            case ast.BoolOp() | ast.Compare() | ast.UnaryOp(ast.Not()):
                return self.truth(node)
            case ast.UnaryOp(ast.USub() | ast.UAdd() as sign, operand):
                factor = constant(-1 if isinstance(sign, ast.USub) else 1)
                return Operation("multiply", (factor, self.number(operand)))
            case ast.BinOp(left, op, right) if type(op) in _ARITHMETIC:
                return Operation(_ARITHMETIC[type(op)], self._operands(left, right, isinstance(op, ast.Sub)))
            case ast.IfExp(test, body, other):
                return Operation("choose", (self.truth(test), self.number(body), self.number(other)))
            case ast.Call():
                return self._call(node)
            case ast.Name("now"):
                return _NOW
        if self._literal(node) in ("true", "false") or (self._on_item and _dotted(node) in FLAG_FIELDS):
            return self.truth(node)
        if not self._is_field(node):
            raise self._source.mistake(node, "is not allowed in an expression", _advice(node))
        loaded = self._load(node, "number")
        return Operation("as_time", (loaded,)) if loaded.field == "published_at" else loaded

    def _operands(self, left: ast.expr, right: ast.expr, may_be_times: bool) -> tuple[Term, ...]:
        """A field that is held against a time is a time too, in whatever unit."""
        terms = [self.number(left), self.number(right)]
        for index, (own, other) in enumerate(((left, right), (right, left))):
            if may_be_times and self._is_field(own) and self._is_time(other):
                terms[index] = Operation("as_time", (terms[index],))
        return tuple(terms)

    def _is_time(self, node: ast.expr) -> bool:
        if isinstance(node, ast.BinOp) and isinstance(node.op, ast.Add | ast.Sub):
            return self._is_time(node.left) and not (self._is_time(node.right) or self._is_field(node.right))
        return _dotted(node) in ("now", "published_at") or _is_dated(getattr(node, "value", None))

    def _is_duration(self, node: ast.expr) -> bool:
        if isinstance(node, ast.BinOp) and isinstance(node.op, ast.Sub):
            return self._is_time(node.left) or self._is_time(node.right)
        return self._on_item and _dotted(node) == "age"

    def _comparison(self, left: ast.expr, op: ast.cmpop, right: ast.expr) -> Term:
        if isinstance(op, ast.Eq | ast.NotEq | ast.In | ast.NotIn):
            holds = (
                self._equality(left, right)
                if isinstance(op, ast.Eq | ast.NotEq)
                else self._membership(left, right)
            )
            if isinstance(op, ast.Eq | ast.In):
                return holds
            is_lookup = isinstance(holds, Condition) and holds.field not in FLAG_FIELDS
            return replace(holds, op="none_of") if is_lookup else negation(holds)
        if type(op) not in _ORDERS:
            raise self._source.mistake(
                right, "cannot follow is", "write ==, or default(field, 0) for a missing field"
            )
        order = _ORDERS[type(op)]
        if self._is_duration(left) != self._is_duration(right):
            for side in (left, right):
                if isinstance(side, ast.Constant) and side.value and not isinstance(side.value, str):
                    raise self._source.mistake(
                        side, "has no unit", f"write hours({side.value!r}) or days({side.value!r})"
                    )
        for field, bound, its_order in ((left, right, order), (right, left, _MIRRORED[order])):
            # Such a test is exact for 64-bit numbers, takes a date as a whole day, and sees all of a list.
            if (
                self._is_field(field)
                and (typed := self._literal(bound))
                and _dotted(field) not in FLAG_FIELDS
            ):
                return self._test(field, its_order, typed, blamed=bound)
        first, second = self._operands(left, right, may_be_times=True)
        return (
            Operation(order, (first, second))
            if order[0] == "l"
            else Operation(_MIRRORED[order], (second, first))
        )

    def _equality(self, left: ast.expr, right: ast.expr) -> Term:
        for field, other in ((left, right), (right, left)):
            typed = self._literal(other)
            if typed is not None and self._is_field(field):
                return self._test(field, None, typed)
            if typed is not None and isinstance(field, ast.Call) and _call_of(field) == "default":
                return Operation(
                    "default", tuple(self._equality(each, other) for each in self._arguments(field))
                )
            if typed is not None and (own := self._literal(field)) is not None:
                return constant(canonical(own) == canonical(typed))
            if (
                self._is_field(field)
                and self._is_field(other)
                and self._is_of_request(other) > self._is_of_request(field)
            ):
                return self._test(field, "context", self._name(other))
        if self._is_field(left) and self._is_field(right):
            return Operation("equal", (self._load(left, "key"), self._load(right, "key")))
        return Operation("equal", self._operands(left, right, may_be_times=True))

    def _membership(self, member: ast.expr, among: ast.expr) -> Term:
        if isinstance(among, ast.List | ast.Tuple | ast.Set):
            typed = [self._literal(each) for each in among.elts]
            if self._is_field(member) and None not in typed:
                return self._test(member, None, typed)
            for each in among.elts if self._is_field(member) else ():
                if isinstance(each, ast.Name) and self._literal(each) is None:
                    raise self._source.mistake(
                        each, "is read as a field", f"put it in quotes, like '{each.id}'"
                    )
            return any_of(self._equality(member, each) for each in among.elts)
        if self._is_field(member) and isinstance(among, ast.Name) and among.id in self._file.lists:
            return self._test(member, "in_list", among.id)
        is_constant_or_key = self._literal(member) is not None or self._is_of_request(
            member
        ) != self._is_of_request(among)
        if (
            self._is_field(among)
            and (self._is_field(member) or self._literal(member) is not None)
            and is_constant_or_key
        ):
            return self._equality(among, member)  # a list equals each of its values
        fix = "write values in brackets, like ['a', 'b'], or the name of one of the lists"
        raise self._source.mistake(
            among,
            "is not a list",
            suggestion(self._source.text_of(among), self._file.lists) if self._file.lists else fix,
        )

    def _call(self, call: ast.Call) -> Term:
        arguments, name = self._arguments(call), _call_of(call) or ""
        if name == "version":
            return self._version(arguments[0])
        if name == "count":
            return self._count(*arguments)
        if name == "default" and self._literal(arguments[1]) in ("true", "false"):
            return self.truth(call)
        terms = tuple(map(self.number, arguments))
        if name in ("hours", "days"):
            unit = constant(HOUR if name == "hours" else DAY)
            return Operation("divide" if self._is_duration(arguments[0]) else "multiply", (terms[0], unit))
        if name == "clip":
            return Operation("min", (Operation("max", terms[:2]), terms[2]))
        return Operation(name, terms)

    def _arguments(self, call: ast.Call) -> list[ast.expr]:
        name = _call_of(call) or ""
        if name not in FUNCTIONS:
            raise self._source.mistake(call.func, "is not a function", suggestion(name, FUNCTIONS))
        least, most, example = FUNCTIONS[name]
        if call.keywords or not least <= len(call.args) <= most:
            raise self._source.mistake(call, "has the wrong arguments", f"write it like {example}")
        return call.args

    def _version(self, node: ast.expr) -> Term:
        if isinstance(node, ast.Call) and _call_of(node) == "default":
            return Operation("default", tuple(map(self._version, self._arguments(node))))
        if self._is_field(node):
            return self._load(node, "version")
        if math.isnan(number := version_number(self._literal(node) or "")):
            raise self._source.mistake(
                node, "is not a version", "give a field, or one in quotes like '2.9.1'"
            )
        return constant(number)

    def _count(self, event: ast.expr, item: ast.expr | None = None) -> Condition:
        if (name := fold(self._literal(event) or "")) not in EVENT_NAMES.values():
            fix = suggestion(
                name or self._source.text_of(event), (f"'{each}'" for each in EVENT_NAMES.values())
            )
            raise self._source.mistake(event, "is not an event that is counted", fix)
        if self._on_item and (item is None or _dotted(item) == "id"):
            return Condition(COUNT_FIELD + name, "number", is_strict=True, path=self._path)
        if item is None or (item_id := self._literal(item)) is None:
            raise self._source.mistake(
                item or event, "names no item", f"give its id, like count('{name}', 'q9')"
            )
        field = f"{COUNT_FIELD}{name} {item_id}"
        return Condition(field, "number", is_strict=True, is_of_request=self._on_item, path=self._path)

    def _literal(self, node: ast.expr) -> str | None:
        """As it would be typed in a map."""
        match node:
            case ast.Constant(str(text)):
                return text
            case ast.Constant(bool(flag)):
                return str(flag).lower()
            case ast.Name(word) if word.lower() in ("true", "false"):
                return word.lower()
            case ast.Constant(int() | float()) | ast.UnaryOp(ast.USub(), ast.Constant(int() | float())):
                return self._source.text_of(node).replace("_", "").replace(" ", "")
        return None

    def _is_field(self, node: ast.expr) -> bool:
        name = _dotted(node)
        return (
            name not in (None, "now", "context") and self._literal(node) is None and ".__" not in f".{name}"
        )

    def _is_of_request(self, node: ast.expr) -> bool:
        return (_dotted(node) or "").startswith("context.")

    def _name(self, node: ast.expr) -> str:
        return (_dotted(node) or "").removeprefix("context.")

    def _load(self, node: ast.expr, op: str) -> Condition:
        if op != "number" and self._on_item and _dotted(node) in ("age", "score", *FLAG_FIELDS):
            raise self._source.mistake(
                node, "cannot be used here", "compare it with a number, or with true or false"
            )
        if op == "number" and self._on_item and _dotted(node) == "id":
            raise self._source.mistake(node, "is not a number", "write id == 'q9', or id in ['q1', 'q2']")
        return self._marked(Condition(self._name(node), op), node)

    def _test(
        self, field: ast.expr, operator: str | None, value: object, blamed: ast.expr | None = None
    ) -> Condition:
        tests = FieldTests(self._name(field), self._on_item and not self._is_of_request(field), self._file)
        return self._marked(self._at(blamed or field, lambda: tests.read(operator, value)), field)

    def _marked(self, condition: Condition, node: ast.expr) -> Condition:
        is_of_request = self._on_item and self._is_of_request(node)
        return replace(condition, is_strict=True, is_of_request=is_of_request, path=self._path)

    def _at[Read](self, node: ast.expr, read: Callable[[], Read], is_possible: bool = True) -> Read:
        """Gives a mistake the node's place."""
        if not is_possible:
            raise self._source.mistake(
                node, "is text, where a number is needed", "remove the quotes, or use =="
            )
        try:
            return read()
        except Mistake as mistake:
            raise Mistake(mistake.cause, mistake.fix, self._source.offset_of(node)) from None


def _is_dated(value: object) -> bool:
    return isinstance(value, str) and value.count("-") >= 2


def _advice(node: ast.expr) -> str:
    match node:
        case ast.BinOp(op=ast.BitAnd() | ast.BitOr()):
            return "write and, or or"
        case ast.BinOp(op=ast.BitXor()):
            return "write ** for a power"
        case ast.Constant(None):
            return "write default(field, 0) for a missing field"
        case ast.Subscript():
            return "name a nested field with a dot, like review.nsfw or context.country"
        case ast.Tuple():
            return "write decimals with a point, and join tests with and"
    return _FORMS
