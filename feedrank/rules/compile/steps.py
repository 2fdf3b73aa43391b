"""Formulas as steps on registers. A register has a number for each candidate, and NaN where it is unknown."""

from collections.abc import Callable

import numpy as np

from feedrank.jit import Array
from feedrank.rules.model.terms import Condition, Operation, Term, conditions_in, parts_of

OPERATIONS = (
    *("constant", "now", "as_time", "not", "abs", "log", "exp"),
    *("and", "or", "lt", "lte", "equal", "default", "min", "max"),
    *("add", "subtract", "multiply", "divide", "floor_divide", "remainder", "power"),
    *("choose", "distance_km"),
    "require",  # `target` is a predicate, which the first operand narrows. The next two are a `Clause`'s
    "output",  # `target` is a row of the program's numbers
)
(
    CONSTANT, NOW, AS_TIME, NOT, ABS, LOG, EXP,
    AND, OR, LT, LTE, EQUAL, DEFAULT, MIN, MAX,
    ADD, SUBTRACT, MULTIPLY, DIVIDE, FLOOR_DIVIDE, REMAINDER, POWER,
    CHOOSE, DISTANCE_KM,
    REQUIRE,
    OUTPUT,
) = range(len(OPERATIONS))  # fmt: skip
_TAKING_ANY_NUMBER = ("and", "or", "min", "max")

STEP = np.dtype(
    [(name, np.int64) for name in ("operation", "target", "first", "second", "third", "fourth")]
    + [("constant", np.float64)]
)


class Steps:
    """`of_request` has, by index, the constant steps whose value depends on the request and on no item."""

    def __init__(self, on_items: bool) -> None:
        self._on_items, self._steps = on_items, list[tuple[float, ...]]()
        self._free, self._temporary = list[int](), set[int]()
        self.registers = 0
        self.of_request: dict[int, Term] = {}

    def array(self) -> Array:
        return np.array(self._steps, STEP)

    def new_register(self) -> int:
        self.registers += 1
        return self.registers - 1

    def finish(
        self, operation: int, target: int, term: Term, load: Callable[[Condition], int], *flags: bool
    ) -> None:
        """`load` gives the register that a test fills before any step runs."""
        register = self._compute(term, load)
        self._add(operation, target, [register, *flags])
        self._release([register])

    def _compute(self, term: Term, load: Callable[[Condition], int]) -> int:
        if self._on_items and _is_of_request(term):
            self.of_request[len(self._steps)] = term
            return self._step(CONSTANT, [])
        if isinstance(term, Condition):
            return load(term)
        operation = OPERATIONS.index(term.op)
        if term.op not in _TAKING_ANY_NUMBER:
            return self._step(operation, [self._compute(each, load) for each in term.operands], term.constant)
        result = self._compute(term.operands[0], load)
        for operand in term.operands[1:]:
            result = self._step(operation, [result, self._compute(operand, load)])
        return result

    def _step(self, operation: int, operands: list[int], constant: float = 0.0) -> int:
        """Its target is none of its operands, so that its loop can use vector instructions."""
        target = self._free.pop() if self._free else self.new_register()
        self._temporary.add(target)
        self._add(operation, target, operands, constant)
        self._release(operands)
        return target

    def _add(self, operation: int, target: int, operands: list[int], constant: float = 0.0) -> None:
        self._steps.append((operation, target, *[*operands, 0, 0, 0, 0][:4], constant))

    def _release(self, registers: list[int]) -> None:
        self._free += self._temporary.intersection(registers)


def reads_now(term: Term) -> bool:
    return any(
        each.op == "now" if isinstance(each, Operation) else each.is_from_now for each in parts_of([term])
    )


def _is_of_request(term: Term) -> bool:
    return {each.is_of_request for each in conditions_in([term])} == {True} and not reads_now(term)
