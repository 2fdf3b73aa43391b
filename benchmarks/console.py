"""Milliseconds from a keystroke in the console's editor until its preview shows the new slate."""

import argparse
import gzip
import json
import statistics
from itertools import islice
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks.report import print_heading, print_table, workload_name
from feedrank import sample
from tests import workload
from tests.console.serving import PATIENCE_SECONDS, chromium, command
from tests.console.window import Window

TARGET_MS = 500
_PAUSE_MS = 500  # between edits, so that each finds the console idle

# On the page's own clock, from the key to the frame after the one that draws the slate.
_STOPWATCH = """size => {
  window.delay = new Promise((resolve) => addEventListener("keydown", ({ timeStamp }) => {
    const look = () => document.querySelectorAll("[aria-label=Draft] li").length === size
      ? requestAnimationFrame(() => resolve(performance.now() - timeStamp))
      : requestAnimationFrame(look);
    look();
  }, { once: true, capture: true }));
}"""


def delays(window: Window, edits: int) -> list[float]:
    """Each edit types another `size`, and is of a text that the server has not seen."""
    page, times = window.page, []
    window.rows("Draft").first.wait_for(timeout=1000 * PATIENCE_SECONDS)
    for number in range(edits):
        size = 11 + number % 2
        rules = sample.RULES.read_text().replace("size: 10\n", "")
        window.write(f"{rules}# edit {number}\nsize: 1")
        window.rows("Draft").nth(1).wait_for(state="detached")
        page.wait_for_timeout(_PAUSE_MS)
        page.evaluate(_STOPWATCH, size)
        page.keyboard.press(str(size % 10))
        times.append(page.evaluate("window.delay"))
    return times


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--edits", type=int, default=40)
    edits = parser.parse_args().edits
    print_heading(f"The console's preview: {workload_name()}")
    with TemporaryDirectory() as folder, chromium() as browser:
        rules, requests = Path(folder, "rules.yaml"), Path(folder, "requests.jsonl")
        rules.write_text(sample.RULES.read_text())
        with gzip.open(workload.REQUESTS) as lines:
            requests.write_bytes(b"".join(kept := list(islice(lines, 200))))
        files = "--requests", requests, "--items", workload.ITEMS, "--events", workload.EVENTS
        with command("--rules", rules, *files) as console:
            page = browser.new_page(viewport={"width": 1366, "height": 768})
            page.goto(console.address)
            times = delays(Window(page), edits)
    candidates = statistics.median(len(json.loads(line)["candidates"]) for line in kept)
    figures = statistics.median(times), max(times), TARGET_MS
    print_table(
        ["edits", "candidates", "median, ms", "slowest, ms", "target, ms"],
        [[str(edits), f"{candidates:.0f}", *(f"{each:.0f}" for each in figures)]],
    )


if __name__ == "__main__":
    main()
