"""Dot products in 16 lanes, several at a time, so that one read of a vector serves more than one.

The order of the additions is spelled out, not left to the compiler. So a product has the same value whether
it is taken alone or among others, and equal vectors always tie.
"""

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from feedrank.jit import Array, lanes
from feedrank.jit.lanes import INTEGER, are_plain, shuffled, stepping, unpacked

_LANES = 16
_FLOATS, _INTEGERS = ir.VectorType(ir.FloatType(), _LANES), ir.VectorType(ir.IntType(32), _LANES)
ROUNDED_LANES = 2 * _LANES


def _sums_of_lanes(builder: Any, totals: list[Any], add: Callable[[Any, Any], Any]) -> Any:
    """One lane for each total. Each round halves every total, and packs two vectors into one."""
    width = _LANES
    while width > 1:
        pairs = list(zip(totals[::2], totals[1::2] or totals, strict=True))
        count, width = totals[0].type.count * min(2, len(totals)), width // 2
        halves = [[lane for lane in range(count) if lane // width % 2 == half] for half in (0, 1)]
        totals = [add(*(shuffled(builder, *pair, half) for half in halves)) for pair in pairs]
    return totals[0]


def _float_dots(builder: Any, pairs: Sequence[tuple[Any, Any]], length: Any) -> Any:
    totals = [cgutils.alloca_once_value(builder, _FLOATS(None)) for _ in pairs]

    def accumulate(read: Callable[[Any], Any]) -> None:
        values = {data: read(data) for data in dict.fromkeys(data for pair in pairs for data in pair)}
        for total, (left, right) in zip(totals, pairs, strict=True):
            terms = values[left], values[right], builder.load(total)
            builder.store(lanes.call(builder, "llvm.fmuladd.v16f32", _FLOATS, *terms), total)

    whole = builder.and_(length, INTEGER(-_LANES))
    with stepping(builder, INTEGER(0), whole, _LANES) as at:
        accumulate(lambda data: lanes.load(builder, data, at, _FLOATS))
    with builder.if_then(builder.icmp_signed("<", whole, length)):
        left_over = lanes.repeated(builder, builder.trunc(builder.sub(length, whole), ir.IntType(32)), _LANES)
        mask = builder.icmp_signed("<", _INTEGERS(list(range(_LANES))), left_over)

        def read_tail(data: Any) -> Any:
            tail = lanes.address(builder, data, whole, _FLOATS), ir.IntType(32)(4), mask, _FLOATS(None)
            return lanes.call(builder, "llvm.masked.load.v16f32.p0", _FLOATS, *tail)

        accumulate(read_tail)
    return _sums_of_lanes(builder, [builder.load(total) for total in totals], builder.fadd)


def _integer_dots(builder: Any, lefts: list[Any], right: Any, length: Any) -> Any:
    def read(data: Any, bits: int) -> Any:
        values = lanes.load(builder, data, at, ir.VectorType(ir.IntType(bits), ROUNDED_LANES))
        return builder.sext(values, ir.VectorType(ir.IntType(32), ROUNDED_LANES))

    totals = [cgutils.alloca_once_value(builder, _INTEGERS(None)) for _ in lefts]
    with stepping(builder, INTEGER(0), length, ROUNDED_LANES) as at:
        shared = read(right, 16)
        for total, left in zip(totals, lefts, strict=True):
            terms = builder.mul(read(left, 8), shared)
            # CPUs have one instruction that multiplies and adds neighbours.
            neighbours = (shuffled(builder, terms, terms, range(half, ROUNDED_LANES, 2)) for half in (0, 1))
            builder.store(builder.add(builder.load(total), builder.add(*neighbours)), total)
    return _sums_of_lanes(builder, [builder.load(total) for total in totals], builder.add)


def _four_rows(builder: Any, rows: Any) -> list[Any]:
    width = builder.extract_value(rows.shape, 1)
    return [builder.gep(rows.data, [builder.mul(width, INTEGER(row))]) for row in range(4)]


def totals_in_registers(context: Any) -> int:
    return 16 if "+avx512f" in context.codegen().magic_tuple()[2] else 4


def _tabulate(
    context: Any, builder: Any, arrays: Sequence[Any], columns: int, dots: Callable[[Any], Any]
) -> Any:
    """Take the chosen vectors through `dots`, as many at a time as the CPU's registers hold totals for."""
    values, starts, chosen, out = arrays
    tallest = min(8, totals_in_registers(context) // columns)

    def vector(slot: Any) -> Any:
        index = builder.zext(builder.load(builder.gep(chosen.data, [slot])), INTEGER)
        return builder.gep(values.data, [builder.load(builder.gep(starts.data, [index]))])

    done = INTEGER(0)
    for height in sorted({tallest, min(tallest, 2), 1}, reverse=True):
        end = builder.and_(chosen.nitems, INTEGER(-height))
        with stepping(builder, done, end, height) as slot:
            sums = dots([vector(builder.add(slot, INTEGER(offset))) for offset in range(height)])
            lanes.store(builder, out.data, builder.mul(slot, INTEGER(columns)), sums)
        done = end
    return context.get_dummy_value()


def _is_choice(values: Any, starts: Any, chosen: Any, dtype: Any) -> bool:
    return are_plain((values, dtype), (starts, types.int64), (chosen, types.uint32))


def _dot32(typing: Any, left: Any, right: Any) -> Any:
    def generate(context: Any, builder: Any, *call: Any) -> Any:
        first, second = unpacked(context, builder, *call)
        product = _float_dots(builder, [(first.data, second.data)], first.nitems)
        return builder.fpext(builder.extract_element(product, INTEGER(0)), ir.DoubleType())

    is_typed = are_plain((left, types.float32), (right, types.float32))
    return (types.float64(left, right), generate) if is_typed else None


def _four_dots(typing: Any, left: Any, rows: Any) -> Any:
    result = types.UniTuple(types.float32, 4)

    def generate(context: Any, builder: Any, *call: Any) -> Any:
        one, matrix = unpacked(context, builder, *call)
        shared = one.data
        products = _float_dots(builder, [(shared, row) for row in _four_rows(builder, matrix)], one.nitems)
        return context.make_tuple(
            builder, result, [builder.extract_element(products, INTEGER(row)) for row in range(4)]
        )

    is_typed = are_plain((left, types.float32), (rows, types.float32))
    return (result(left, rows), generate) if is_typed else None


def _dot_table(typing: Any, values: Any, starts: Any, chosen: Any, out: Any, rows: Any, length: Any) -> Any:
    def generate(context: Any, builder: Any, *call: Any) -> Any:
        *arrays, matrix, count = unpacked(context, builder, *call)
        rights = _four_rows(builder, matrix)

        def dots(lefts: list[Any]) -> Any:
            return _float_dots(builder, [(left, right) for left in lefts for right in rights], count)

        return _tabulate(context, builder, arrays, 4, dots)

    if _is_choice(values, starts, chosen, types.float32) and are_plain(
        (out, types.float32), (rows, types.float32)
    ):
        return types.void(values, starts, chosen, out, rows, types.int64), generate
    return None


def _squared_lengths(typing: Any, values: Any, starts: Any, chosen: Any, out: Any, length: Any) -> Any:
    def generate(context: Any, builder: Any, *call: Any) -> Any:
        *arrays, count = unpacked(context, builder, *call)
        return _tabulate(
            context, builder, arrays, 1, lambda rows: _float_dots(builder, [(r, r) for r in rows], count)
        )

    if _is_choice(values, starts, chosen, types.float32) and are_plain((out, types.float32)):
        return types.void(values, starts, chosen, out, types.int64), generate
    return None


def _rounded_dots(typing: Any, values: Any, starts: Any, chosen: Any, out: Any, right: Any) -> Any:
    def generate(context: Any, builder: Any, *call: Any) -> Any:
        *arrays, one = unpacked(context, builder, *call)
        return _tabulate(
            context, builder, arrays, 1, lambda rows: _integer_dots(builder, rows, one.data, one.nitems)
        )

    if _is_choice(values, starts, chosen, types.int8) and are_plain((out, types.int32), (right, types.int16)):
        return types.void(values, starts, chosen, out, right), generate
    return None


# In the last three, `out[slot]` is for the vector that begins at `values[starts[chosen[slot]]]`.
if TYPE_CHECKING:

    def dot32(left: Array, right: Array) -> float: ...

    def four_dots(left: Array, rows: Array) -> tuple[float, float, float, float]:
        """With the first four rows of a matrix, which must have that many."""

    def dot_table(values: Array, starts: Array, chosen: Array, out: Array, rows: Array, length: int) -> None:
        """`four_dots` for each, into the four columns of `out`."""

    def squared_lengths(values: Array, starts: Array, chosen: Array, out: Array, length: int) -> None: ...

    def rounded_dots(values: Array, starts: Array, chosen: Array, out: Array, right: Array) -> None:
        """Of int8 vectors with an int16 one, whose length is a multiple of ROUNDED_LANES."""

else:
    dot32, four_dots, dot_table, squared_lengths, rounded_dots = map(
        intrinsic, (_dot32, _four_dots, _dot_table, _squared_lengths, _rounded_dots)
    )
