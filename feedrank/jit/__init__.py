"""The ways in which feedrank compiles a function with numba."""

from collections.abc import Callable
from typing import Any, cast

import numba
import numpy as np

from feedrank.jit.cache import KernelCache
from feedrank.jit.linking import Called, Copied

type Array = np.ndarray[Any, Any]

# Without reference counts, passing a tuple of arrays is free. Such code cannot allocate or return an array.
_NO_ALLOCATION = {"_nrt": False, "no_cpython_wrapper": True}


def _widened(argument: Any) -> Any:
    """Otherwise numba compiles a function again for each constant and each width of integer passed to it."""
    plain = numba.types.unliteral(argument)
    return numba.int64 if isinstance(plain, numba.types.Integer) and plain.bitwidth < 64 else plain


def _compiled[Function: Callable[..., Any]](function: Function, cached: bool, **options: Any) -> Function:
    defaults = {"error_model": "numpy", "no_cfunc_wrapper": True, "fastmath": False, "_nrt": True}
    defaults |= {"forceinline": False, "pipeline_class": Called if cached else Copied}
    dispatcher = numba.njit(**defaults | options)(function)
    resolve = dispatcher.get_call_template
    dispatcher.get_call_template = lambda args, keywords: resolve(tuple(map(_widened, args)), keywords)
    if cached:
        dispatcher._cache = KernelCache(function)
    return cast(Function, dispatcher)


def kernel[Function: Callable[..., Any]](function: Function) -> Function:
    """Callable from Python and from other kernels. May allocate."""
    return _compiled(function, cached=True)


def with_fixed_types[Function: Callable[..., Any]](compiled: Function) -> Function:
    """For Python to call a kernel whose arguments always have the types of the first call.

    numba would otherwise work out their types on every call, which for a tuple of records takes microseconds.
    """
    entry_point = None

    def call(*arguments: Any) -> Any:
        nonlocal entry_point
        entry_point = entry_point or cast(Any, compiled).compile(tuple(map(numba.typeof, arguments)))
        return entry_point(*arguments)

    return cast(Function, call)


def allocating[Function: Callable[..., Any]](function: Function) -> Function:
    """Callable from compiled code only. May allocate."""
    return _compiled(function, cached=True, no_cpython_wrapper=True)


def nonallocating[Function: Callable[..., Any]](function: Function) -> Function:
    """Callable from compiled code only. Cannot allocate."""
    return _compiled(function, cached=True, **_NO_ALLOCATION)


def inline[Function: Callable[..., Any]](function: Function) -> Function:
    """Like `nonallocating`, for a small function on a hot path."""
    return _compiled(function, cached=False, forceinline=True, **_NO_ALLOCATION)


def summation[Function: Callable[..., Any]](function: Function) -> Function:
    """An `inline` function whose additions may be reordered, so that its loop uses vector instructions."""
    return _compiled(
        function, cached=False, forceinline=True, fastmath={"reassoc", "contract"}, **_NO_ALLOCATION
    )


def view[Function: Callable[..., Any]](function: Function) -> Function:
    """Pasted into its caller: for a function that must return a slice, or glue not worth compiling apart."""
    return _compiled(function, cached=False, inline="always")
