"""The HTML report, opened in a real browser."""

import os
import re
import shutil
import subprocess
import sys
from html import unescape

import pytest

from feedrank import sample
from tests.lab import test_experiments
from tests.lab.running import SAMPLE, request

pytestmark = pytest.mark.slow

MARKUP = "</script><img src=x onerror=alert(1)><a href='x'>b</a>&amp;"
_QUIET = ["--disable-background-networking", "--disable-component-update", "--disable-sync", "--disable-quic"]


def opened(path):
    """(the page's elements once its scripts have run, what it wrote to the console)"""
    if not (browser := shutil.which("chromium")):
        pytest.skip("chromium is not on the PATH")
    flags = [
        "--headless",
        "--disable-gpu",
        "--no-first-run",
        f"--user-data-dir={path.parent / 'profile'}",
        *_QUIET,
    ]
    flags += ["--no-sandbox"] if hasattr(os, "geteuid") and os.geteuid() == 0 else []
    command = [browser, *flags, "--enable-logging=stderr", "--dump-dom", path.as_uri()]
    result = subprocess.run(command, capture_output=True, text=True, timeout=300, check=True)
    return result.stdout.partition("<main>")[2].partition("</main>")[0], re.findall(
        "CONSOLE.*", result.stderr
    )


def texts(page, pattern):
    return [unescape(text) for text in re.findall(pattern + r"[^<]*?>([^<]*)<", page)]


def test_the_charts_are_drawn_and_nothing_is_fetched(lab):
    report = lab.report("evaluate", sample.REQUESTS, "--html", "report.html", rules=sample.RULES, **SAMPLE)
    page, console = opened(lab.folder / "report.html")
    assert console == []  # the page's policy turns any fetch into an error there
    assert page.count("js-plotly-plot") == 3
    assert {"mmr", "threshold", "ranker", "reranked", "equal exposure"} <= set(
        texts(page, 'class="legendtext"')
    )
    assert page.count('class="point"') == len(report["frontier"]["points"]) + 2 + len(report["rules"])
    assert f"{report['sides'][0]['measures']['ndcg']['value']:.4f}" in page and page.count("<li>") == 100


def test_users_text_stays_text(lab):
    items = [{"id": MARKUP + i, "title": MARKUP, "creator": MARKUP + i, "topics": [MARKUP + i]} for i in "ab"]
    rules = f'size: 1\nrules: [{{name: "{MARKUP}", type: boost, where: {{id: "{MARKUP}b"}}, factor: 9}}]'
    requests = [request(MARKUP, MARKUP + "a", MARKUP + "b")]
    lab.report("compare", requests, "--html", "report.html", rules=("size: 1", rules), items=items)
    page, console = opened(lab.folder / "report.html")
    elements = re.sub(r'="[^"]*"', "", page)
    assert console == [] and not re.search(r"<(img|a|script)\b", elements)
    assert MARKUP in texts(elements, "<text") and MARKUP in texts(elements, "<ins><bdi")


def test_the_page_on_experiments_draws_each_variants_days_and_keeps_its_name_as_text(lab):
    files = test_experiments.trial((200, 200), (2, 3), ("x/control", f"x/{MARKUP}"))
    assert test_experiments.run(lab, "--html", "report.html", **files).exit_code == 0
    page, console = opened(lab.folder / "report.html")
    assert console == [] and page.count('class="point"') == 4
    assert f"Verdict on x/{MARKUP} against x/control: better." in unescape(page) and "<img" not in page


def test_without_the_extra_json_works_and_html_says_what_to_install(lab):
    program = (
        "import sys; sys.modules.update(plotly=None, jinja2=None); from feedrank.cli import main; main()"
    )
    command = [sys.executable, "-c", program, "evaluate", lab.file([request(1, "a")])]
    assert b'"score_retained"' in subprocess.run([*command, "--json"], capture_output=True, check=True).stdout
    refused = subprocess.run([*command, "--html", "report.html"], capture_output=True)
    assert refused.returncode == 2 and b".[report]" in refused.stderr
