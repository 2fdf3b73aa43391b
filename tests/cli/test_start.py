"""The commands that operators run all day start without the heavy libraries."""

import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
HEAVY = {"numpy", "numba", "faust", "aiokafka", "redis", "pyarrow", "torch"}
SCRIPT = f"""
import atexit, sys
atexit.register(lambda: print("loaded:", *{HEAVY} & sys.modules.keys()))
from feedrank.cli import main
main()
"""


@pytest.mark.parametrize("arguments", [["--help"], ["rules", "check", "rules/news.yaml"]])
def test_no_heavy_library_is_loaded(arguments):
    output = subprocess.check_output([sys.executable, "-c", SCRIPT, *arguments], cwd=ROOT, text=True)
    assert output.splitlines()[-1] == "loaded:"
