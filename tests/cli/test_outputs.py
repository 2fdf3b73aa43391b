"""No command writes over a file that it reads."""

import pytest
from typer.testing import CliRunner

from feedrank.cli import app


@pytest.mark.parametrize(
    "command",
    [
        "evaluate requests --html requests",
        "evaluate requests --truth other --html symlink",
        "compare requests --rules requests --rules other --html hardlink",
        "tune requests --rules other --output ./other",
        "tune requests --items other --html other",
        "tune requests --output new --html new",
        "tune requests --rules tuned.yaml",
    ],
)
def test_an_output_that_is_an_input_is_refused(command, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    files = [tmp_path / name for name in ("requests", "other", "tuned.yaml")]
    for file in files:
        file.write_text("precious")
    (tmp_path / "symlink").symlink_to("other")
    (tmp_path / "hardlink").hardlink_to("other")
    result = CliRunner().invoke(app, command.split())
    assert result.exit_code == 2 and "would be overwritten" in result.stderr
    assert {file.read_text() for file in files} == {"precious"}


def test_items_is_never_an_output(tmp_path):
    (documents := tmp_path / "documents.jsonl").write_text("precious")
    result = CliRunner().invoke(app, ["dsi", "search", __file__, __file__, "--items", str(documents)])
    assert result.exit_code == 2 and "--items-out" in result.stderr and documents.read_text() == "precious"
