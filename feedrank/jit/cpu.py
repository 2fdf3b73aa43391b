"""The CPU that kernels are compiled for: this very one, unless they are to be carried to other machines."""

import os
from functools import cache

import numba
from llvmlite import binding

_X86_64_V3 = ("avx2", "bmi", "bmi2", "f16c", "fma", "lzcnt", "movbe")


@cache
def portable_cpu() -> str:
    """A baseline that this machine meets, as do most others of its architecture."""
    features = binding.get_host_cpu_features()
    return "x86-64-v3" if all(features.get(name) for name in _X86_64_V3) else "generic"


def compile_portably() -> None:
    """numba fixes its target when the first kernel is defined, so this must come before any is imported."""
    os.environ.update(NUMBA_CPU_NAME=portable_cpu(), NUMBA_CPU_FEATURES="")
    numba.config.reload_config()
