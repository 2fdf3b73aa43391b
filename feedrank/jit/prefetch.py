"""Asks for memory ahead of its use, so that many cache misses are waited for at once."""

from typing import TYPE_CHECKING, Any

from llvmlite import ir
from numba import types
from numba.extending import intrinsic

from feedrank.jit import Array
from feedrank.jit.lanes import call, unpacked

_FOR_READING, _KEEP_IN_ALL_CACHES, _DATA = (ir.IntType(32)(each) for each in (0, 3, 1))


def _prefetch(_: Any, array: Any, index: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        held, at = unpacked(context, builder, signature, arguments)
        address = builder.bitcast(builder.gep(held.data, [at]), ir.IntType(8).as_pointer())
        call(builder, "llvm.prefetch.p0", ir.VoidType(), address, _FOR_READING, _KEEP_IN_ALL_CACHES, _DATA)
        return context.get_dummy_value()

    return types.none(array, types.int64), generate


if TYPE_CHECKING:

    def prefetch(array: Array, index: int) -> None:
        """`index` counts the elements of a contiguous array, whatever its shape."""

else:
    prefetch = intrinsic(_prefetch)
