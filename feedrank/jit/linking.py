"""How compiled functions reach each other.

numba copies each callee into its caller, and so optimises and translates it again at every level above. Here
a function is either translated once and then called, or only ever copied and never translated by itself.
"""

import hashlib
from typing import Any, ClassVar, NamedTuple

from llvmlite import binding
from numba.core import codegen, compiler


class Code(NamedTuple):
    machine_code: bytes
    # numba's objects that it needs in order to raise an exception whose arguments are not constants.
    environments: tuple[Any, ...]


type Objects = dict[bytes, Code]  # by digest, callees first

_in_memory: Objects = {}


class _Library(codegen.JITCodeLibrary):  # type: ignore[misc]
    def _optimize_functions(self, module: Any) -> None:
        """numba would also set the passes up for each function that is only declared."""
        module.data_layout = self._codegen._data_layout
        for function in module.functions:
            if not function.is_declaration:
                passes, builder = self._codegen._function_pass_manager()
                passes.run(function, builder)


class _CopiedLibrary(_Library):
    def _optimize_final_module(self) -> None:
        """Its callers do that."""

    def _finalize_final_module(self) -> None:
        """numba stores a pointer in each function's variable, so that much must be in memory."""
        names = (each.name for each in self._final_module.global_variables if "NumbaEnv" in each.name)
        variables = "".join(f'@"{name}" = common global ptr null\n' for name in names)
        self._codegen._add_module(binding.parse_assembly(variables))
        self._codegen._engine.finalize_object()
        self._finalized = True

    def get_pointer_to_function(self, name: str) -> int:
        self._ensure_finalized()
        return 0


class Called(compiler.Compiler):  # type: ignore[misc]
    library_class: ClassVar[type] = _Library

    def compile_extra(self, function: Any) -> Any:
        self.state.library = self.library_class(self.state.targetctx.codegen(), function.__qualname__)
        self.state.library.enable_object_caching()
        return super().compile_extra(function)


class Copied(Called):
    library_class = _CopiedLibrary


def callees_of(library: Any) -> Objects:
    """Of a library that has just been compiled, at any depth."""
    called: Objects = {}
    for callee in dict.fromkeys(library._linking_libraries):
        if not hasattr(callee, "objects"):
            callee.objects = callees_of(callee)
        called |= callee.objects
    return called


def keep_apart(library: Any, called: Objects, own: bytes, environments: tuple[Any, ...]) -> None:
    """From now on, its callers copy nothing of it."""
    digest = hashlib.sha256(own).digest()
    _in_memory[digest] = code = Code(own, environments if b"__excinfo_unwrap_args" in own else ())
    library.objects, library._shared_module = called | {digest: code}, binding.parse_assembly("")


def load_callees(generator: Any, called: Objects) -> None:
    new = {digest: code for digest, code in called.items() if digest not in _in_memory}
    for code in new.values():
        generator._engine._ee.add_object_file(binding.ObjectFileRef.from_data(code.machine_code))
    for code in new.values():
        for environment in code.environments:
            generator.set_env(environment.env_name, environment)
    _in_memory.update(new)
