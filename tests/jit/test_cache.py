"""Each case is a new process, on a copy of the package whose source it may edit."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import feedrank
from feedrank.jit import cache

PROGRAM = """
{first}
import numpy as np
from feedrank.jit.keys import key_set
print(len(key_set(np.arange(1, 4))), "compiled" if key_set.stats.cache_misses else "loaded")
"""
PORTABLY = "from feedrank.jit.cpu import compile_portably; compile_portably()"


@pytest.fixture
def run(tmp_path):
    shutil.copytree(Path(feedrank.__file__).parent / "jit", tmp_path / "feedrank" / "jit")
    (tmp_path / "feedrank" / "__init__.py").touch()

    def in_new_process(first="", **variables):
        result = subprocess.run(
            [sys.executable, "-B", "-c", PROGRAM.format(first=first)],
            cwd=tmp_path,
            env=os.environ | {"NUMBA_CACHE_DIR": str(tmp_path / "cache")} | variables,
            capture_output=True,
            text=True,
            timeout=120,
        )
        assert result.stderr == ""
        return result.stdout.strip()

    return in_new_process


def changes_in(folder):
    return {path: path.stat().st_mtime_ns for path in folder.rglob("*")}


def test_a_second_run_loads_its_kernels_and_writes_nothing(run, tmp_path):
    assert run() == "32 compiled"
    before = changes_in(tmp_path)
    assert run() == "32 loaded"
    assert changes_in(tmp_path) == before


def test_kernels_run_where_nothing_can_be_written(run, tmp_path):
    (tmp_path / "cache").touch()  # unlike permissions, a file in the way stops root too
    assert run() == "32 compiled"


def test_a_change_to_the_source_is_compiled_afresh(run, tmp_path):
    run()
    source = tmp_path / "feedrank" / "jit" / "keys.py"
    source.write_text(source.read_text().replace("8 * capacity", "16 * capacity"))
    assert run() == "64 compiled"


def test_a_file_cut_short_is_replaced(run, tmp_path):
    run()
    for path in (tmp_path / "cache").rglob("feedrank.*"):
        path.write_bytes(path.read_bytes()[:100])
    assert [run(), run()] == ["32 compiled", "32 loaded"]


def test_only_portable_kernels_serve_another_cpu(run, tmp_path):
    elsewhere = {"NUMBA_CPU_NAME": "generic", "NUMBA_CPU_FEATURES": "-fma"}
    run()
    assert run(**elsewhere) == "32 compiled"
    shutil.rmtree(tmp_path / "cache")
    assert run(PORTABLY) == "32 compiled"
    assert [run(), run(**elsewhere)] == ["32 loaded", "32 loaded"]


@pytest.mark.parametrize("constants", ["messages/errors.py", "messages/times.py", "rules/model/scalars.py"])
def test_a_change_to_a_file_without_kernels_is_compiled_afresh(constants, tmp_path, monkeypatch):
    package = tmp_path / "feedrank"
    shutil.copytree(Path(feedrank.__file__).parent, package, ignore=shutil.ignore_patterns("sample", "*.pyc"))
    monkeypatch.setattr(cache, "_ROOT", package)
    digest = cache._source_digest.__wrapped__
    before = digest("engine"), digest("state")
    with (package / constants).open("a") as file:
        file.write("CHANGED = 1\n")
    assert {digest("engine"), digest("state")}.isdisjoint(before)


RAISING = """
from feedrank.jit import allocating, kernel

@allocating
def inner(number):
    raise ValueError(number)

@kernel
def outer(number):
    inner(number + 1)
"""
CATCHING = """
from feedrank.jit.raising import outer
try:
    outer(6)
except ValueError as error:
    print(error)
"""


def test_a_callee_that_was_loaded_raises_with_its_arguments(run, tmp_path):
    (tmp_path / "feedrank" / "jit" / "raising.py").write_text(RAISING)
    assert [run(CATCHING), run(CATCHING)] == ["7\n32 compiled", "7\n32 loaded"]
