"""Searches of a float64 array with vector instructions. Its length must be a multiple of BLOCK."""

from typing import TYPE_CHECKING, Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from feedrank.jit import Array, lanes
from feedrank.jit.lanes import INTEGER, are_plain, stepping, unpacked

LANES, BLOCK = 8, 32
_DOUBLES = ir.VectorType(ir.DoubleType(), LANES)


def _highest_in_lanes(typing: Any, values: Any, out: Any) -> Any:
    def generate(context: Any, builder: Any, *call: Any) -> Any:
        array, result = unpacked(context, builder, *call)
        places = ir.VectorType(INTEGER, LANES)

        def later_if_higher(earlier: Any, later: Any) -> list[Any]:
            is_higher = builder.fcmp_ordered(">", later[0], earlier[0])
            return [builder.select(is_higher, *choices) for choices in zip(later, earlier, strict=True)]

        best = [cgutils.alloca_once_value(builder, v) for v in (_DOUBLES(float("-inf")), places(None))]
        with stepping(builder, INTEGER(0), array.nitems, BLOCK) as block:
            # In pairs, so that the comparisons do not all wait for each other.
            starts = [builder.add(block, INTEGER(offset)) for offset in range(0, BLOCK, LANES)]
            rivals = [
                [lanes.load(builder, array.data, at, _DOUBLES), lanes.repeated(builder, at, LANES)]
                for at in starts
            ]
            while len(rivals) > 1:
                rivals = list(map(later_if_higher, rivals[::2], rivals[1::2], strict=False))
            winner = later_if_higher(list(map(builder.load, best)), rivals[0])
            for variable, value in zip(best, winner, strict=True):
                builder.store(value, variable)
        indices = builder.add(builder.load(best[1]), places(list(range(LANES))))
        lanes.store(
            builder, result.data, INTEGER(0), builder.trunc(indices, ir.VectorType(ir.IntType(32), LANES))
        )
        return context.get_dummy_value()

    is_typed = are_plain((values, types.float64), (out, types.uint32))
    return (types.void(values, out), generate) if is_typed else None


def _reaching(typing: Any, values: Any, start: Any, floor: Any) -> Any:
    def generate(context: Any, builder: Any, *call: Any) -> Any:
        array, at, least = unpacked(context, builder, *call)
        block = lanes.load(builder, array.data, at, ir.VectorType(ir.DoubleType(), BLOCK))
        reaches = builder.fcmp_ordered(">=", block, lanes.repeated(builder, least, BLOCK))
        return builder.zext(builder.bitcast(reaches, ir.IntType(BLOCK)), INTEGER)

    is_typed = are_plain((values, types.float64))
    return (types.int64(values, types.int64, types.float64), generate) if is_typed else None


def _lowest_bit(typing: Any, bits: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.cttz(arguments[0], cgutils.true_bit)

    return types.int64(types.int64), generate


if TYPE_CHECKING:

    def highest_in_lanes(values: Array, out: Array) -> None:
        """`out[lane]` becomes the index of the first highest of `values[lane::LANES]`."""

    def reaching(values: Array, start: int, floor: float) -> int:
        """A bit for each of the BLOCK values from `start` on: whether it is at least `floor`."""

    def lowest_bit(bits: int) -> int:
        """Its place. Some bit must be set."""

else:
    highest_in_lanes, reaching, lowest_bit = map(intrinsic, (_highest_in_lanes, _reaching, _lowest_bit))
