"""What the vector intrinsics share. They spell out LLVM vector code, which compiles for any CPU."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils

INTEGER = ir.IntType(64)


def are_plain(*arrays_and_types: tuple[Any, Any]) -> bool:
    """Whether each array is contiguous and holds its type: intrinsics read memory as it lies."""
    return all(
        isinstance(array, types.Array) and array.layout == "C" and array.dtype == dtype
        for array, dtype in arrays_and_types
    )


def unpacked(context: Any, builder: Any, signature: Any, arguments: Any) -> list[Any]:
    return [
        context.make_array(value_type)(context, builder, value)
        if isinstance(value_type, types.Array)
        else value
        for value_type, value in zip(signature.args, arguments, strict=True)
    ]


def call(builder: Any, name: str, result: Any, *arguments: Any) -> Any:
    value_type = ir.FunctionType(result, [argument.type for argument in arguments])
    return builder.call(cgutils.get_or_insert_function(builder.module, value_type, name), arguments)


@contextmanager
def stepping(builder: Any, start: Any, stop: Any, step: int) -> Iterator[Any]:
    with cgutils.for_range_slice(builder, start, stop, INTEGER(step)) as (at, _):
        yield at


def shuffled(builder: Any, first: Any, second: Any, lanes: Iterable[int]) -> Any:
    order = list(lanes)
    return builder.shuffle_vector(first, second, ir.VectorType(ir.IntType(32), len(order))(order))


def repeated(builder: Any, value: Any, count: int) -> Any:
    lane = builder.insert_element(ir.VectorType(value.type, 1)(ir.Undefined), value, ir.IntType(32)(0))
    return shuffled(builder, lane, lane, [0] * count)


def address(builder: Any, data: Any, at: Any, value_type: Any) -> Any:
    return builder.bitcast(builder.gep(data, [at]), value_type.as_pointer())


def load(builder: Any, data: Any, at: Any, value_type: Any) -> Any:
    return builder.load(address(builder, data, at, value_type), align=1, typ=value_type)


def store(builder: Any, data: Any, at: Any, lanes: Any) -> None:
    builder.store(lanes, address(builder, data, at, lanes.type), align=1)
