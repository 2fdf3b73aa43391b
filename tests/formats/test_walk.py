"""Does what docs/your-data.md says."""

import re
import shlex
from pathlib import Path

from feedrank.formats.mapping import load_mapping
from tests.ops.commands import feedrank
from tests.rules.reading import ROOT

BLOCKS = re.findall(r"```(\w+)\n(.*?)```", (ROOT / "docs/your-data.md").read_text("utf-8"), re.DOTALL)


def test_from_an_export_to_a_report():
    names = iter(("ranked.csv", "videos.csv", "mapping.yaml", "watched.csv", "reference.yaml"))
    for kind, text in BLOCKS:
        if kind != "console":
            Path(next(names)).write_text(text)
        for step in text.split("$ ")[1:] if kind == "console" else ():
            command, _, shown = step.partition("\n")
            program, *arguments = shlex.split(command)
            output = Path(arguments[0]).read_text() if program == "cat" else feedrank(*arguments).output
            assert output == shown or (shown == "...\n" and "nDCG" in output)
    assert Path("report.html").exists() and not load_mapping(Path("reference.yaml")).items.changes_nothing
