import os
import sys
import time

import pytest

from feedrank.service import other_methods
from feedrank.service.other_methods import compiling_other_methods
from tests.worker.client import wait_until


@pytest.fixture
def starts(tmp_path, monkeypatch):
    """The ids of the compilers that were started, each of which would run for a minute."""
    log = tmp_path / "starts"
    log.touch()
    script = f"import os, time; print(os.getpid(), file=open({str(log)!r}, 'a'), flush=True); time.sleep(60)"
    monkeypatch.setattr(other_methods, "COMMAND", [sys.executable, "-c", script])
    monkeypatch.setattr(other_methods, "DELAY_SECONDS", 0)
    monkeypatch.setattr(other_methods, "folder_of", lambda _: tmp_path)
    return lambda: list(map(int, log.read_text().split()))


def test_one_compiler_runs_on_a_machine_at_the_lowest_priority_and_ends_with_its_parent(starts):
    with compiling_other_methods(), compiling_other_methods():
        wait_until(starts)
        time.sleep(0.3)
        [compiler] = starts()
        assert os.getpriority(os.PRIO_PROCESS, compiler) == 19
    with pytest.raises(ProcessLookupError):
        os.kill(compiler, 0)


def test_none_runs_once_all_methods_are_compiled(starts):
    other_methods.mark_of_all_methods().touch()
    with compiling_other_methods():
        time.sleep(0.5)
    assert starts() == []
