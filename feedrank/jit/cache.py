"""Keeps compiled kernels on disk.

numba's own cache checks only the file that defines a function, so it serves stale code after a callee
changes, and it refuses to start where nothing is writable. This one is keyed by all the source that a kernel
can reach, and a read-only folder is still read.
"""

import contextlib
import hashlib
import os
import pickle
import sys
import uuid
from functools import cache
from pathlib import Path
from typing import Any

import llvmlite
import numba
import numpy as np
from numba.core import caching, compiler, serialize
from numba.core.runtime import rtsys

from feedrank.jit import linking
from feedrank.jit.cpu import portable_cpu

_ROOT = Path(__file__).parent.parent
# The layers that hold kernels, from the bottom. A kernel reaches only its own and those below.
_LAYERS = ("jit", "messages", "selection", "rules", "engine", "state", "intents")


def cache_folder() -> Path:
    user_cache = os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache")  # noqa: PTH111 (may have no home)
    return Path(os.environ.get("NUMBA_CACHE_DIR") or user_cache) / "feedrank" / "kernels"


def folder_of(package: str) -> Path:
    return cache_folder() / f"{package}-{_source_digest(package)}"


@cache
def _source_digest(package: str) -> str:
    """Also of the files that hold no kernel, since their constants are compiled in."""
    versions = sys.version_info[:2], numba.__version__, llvmlite.__version__, np.__version__
    digest = hashlib.sha256(str(versions).encode())
    for layer in _LAYERS[: _LAYERS.index(package) + 1]:
        for path in sorted((_ROOT / layer).rglob("*.py")):
            digest.update(hashlib.sha256(path.read_bytes()).digest())
    return digest.hexdigest()[:16]


class KernelCache(caching.NullCache):  # type: ignore[misc]
    """One file for each signature, with all that it calls. Writes are atomic, so workers can share them."""

    def __init__(self, function: Any) -> None:
        package = function.__module__.split(".")[1]
        self._name = f"{function.__module__}.{function.__qualname__}"
        self._folder = folder_of(package)

    def load_overload(self, signature: Any, target: Any) -> Any:
        rtsys.initialize(target)  # numba would also load its compiler, which takes half a second
        own = target.codegen().magic_tuple()
        for machine in (own, (own[0], portable_cpu(), "")):
            try:
                called, payload = pickle.loads(self._path(signature, machine).read_bytes())
            except OSError, EOFError, pickle.UnpicklingError:
                continue
            (_, _, (code, _)), description, *_, environments = payload
            linking.load_callees(target.codegen(), called)
            engine = target.codegen()._engine
            engine._defined_symbols.add(description.llvm_cpython_wrapper_name)  # numba looks for it in the IR
            compiled = compiler.CompileResult._rebuild(target, *payload)
            linking.keep_apart(compiled.library, called, code, environments)
            return compiled
        return None

    def save_overload(self, signature: Any, compiled: Any) -> None:
        called = linking.callees_of(compiled.library)
        payload = compiled._reduce()
        linking.keep_apart(compiled.library, called, compiled.library._get_compiled_object(), payload[-1])
        draft = self._folder / f"{uuid.uuid4().hex}.draft"
        with contextlib.suppress(OSError):
            self._folder.mkdir(parents=True, exist_ok=True)
            draft.write_bytes(serialize.dumps((called, payload)))
            draft.replace(self._path(signature, compiled.codegen.magic_tuple()))

    def _path(self, signature: Any, machine: tuple[str, str, str]) -> Path:
        variant = hashlib.sha256(f"{signature} {machine}".encode()).hexdigest()[:16]
        return self._folder / f"{self._name}-{variant}"
