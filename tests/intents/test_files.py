"""Damaged models, and a model that changes while it is served."""

import pickle
import random
import shutil
import subprocess
import sys
from itertools import count

import numpy as np
import pytest

from feedrank.intents.errors import IntentsError
from feedrank.intents.storage import VERSION_NAME, load_model
from feedrank.intents.watching import POLL_SECONDS, WatchedModel
from feedrank.service import Options
from tests.intents.shop import clicks, trained

SWAPPED = clicks("apple", garden=90, music=10)


def test_a_cut_or_flipped_file_is_refused_unless_it_means_the_same(model_file, model, tmp_path):
    whole, draw, refused = model_file.read_bytes(), random.Random(0), 0
    for trial in range(400):
        at = draw.randrange(len(whole) - 1500 if trial % 2 else 0, len(whole))  # its directory is at the end
        flipped = whole[:at] + bytes([whole[at] ^ 1 << draw.randrange(8)]) + whole[at + 1 :]
        (tmp_path / "bad").write_bytes(flipped if trial % 5 else whole[:at])
        try:
            assert load_model(tmp_path / "bad").intents("apples") == model.intents("apples")
        except IntentsError as error:
            refused += "bad" in str(error)
    assert refused > 150


@pytest.mark.parametrize(
    ("name", "change", "cause"),
    [
        (VERSION_NAME, lambda array: array + 1, "has format 2"),
        ("prior", lambda array: array[1:], "prior has the wrong type or shape"),
        ("prior", lambda array: array.astype(object), "allow_pickle=False"),
        ("classifier.weights", lambda array: array * np.nan, "weights has a value out of range"),
        ("classifier.topics", lambda array: array + 1, "topics has a value out of range"),
        ("calibration", lambda array: array * 0, "calibration has a value out of range"),
    ],
)
def test_wrong_arrays_are_named(model_file, tmp_path, name, change, cause):
    with np.load(model_file) as arrays:
        np.savez(tmp_path / "bad.npz", **{**arrays, name: change(arrays[name])})
    with pytest.raises(IntentsError, match=cause):
        load_model(tmp_path / "bad.npz")


def test_a_new_file_is_used_and_a_bad_one_leaves_the_last_good(model_file, tmp_path, caplog):
    file, ticks = shutil.copy(model_file, tmp_path / "model"), count(step=2 * POLL_SECONDS)
    watched = WatchedModel(file, lambda: next(ticks))
    before = watched("apple")
    for damage in (lambda: file.write_bytes(model_file.read_bytes()[:-9]), file.unlink):
        damage()
        assert watched("apple") == watched("apple") == before and watched.problem
    assert len(caplog.records) == 2
    trained(tmp_path, SWAPPED)
    assert watched("apple")["garden"] > 0.8 and watched.problem is None


def test_a_child_process_gets_the_model_and_follows_its_file(model_file, tmp_path, monkeypatch):
    monkeypatch.setattr("feedrank.intents.watching.POLL_SECONDS", 0)
    file = shutil.copy(model_file, tmp_path / "model")
    sent = pickle.dumps(Options(intents=WatchedModel(file)))
    file.write_text("half")
    received = pickle.loads(sent).intents
    assert "technology" in received("apple")
    trained(tmp_path, SWAPPED)
    assert "technology" not in received("apple")


@pytest.mark.slow
def test_serving_and_evaluating_need_no_extra(model_file):
    code = "import sys; sys.modules['sklearn'] = None; from feedrank.cli import main; main()"
    command = [
        sys.executable,
        "-c",
        code,
        "intents",
        "evaluate",
        model_file,
        model_file.with_name("clicks.jsonl"),
    ]
    assert "580" in subprocess.check_output(command, text=True)
