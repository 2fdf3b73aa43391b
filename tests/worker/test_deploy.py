"""The files in deploy/, against promtool and against the worker's own settings and metrics."""

import json
import re
import shutil
import subprocess

import pytest
from ruamel.yaml import YAML

from feedrank.worker import WorkerSettings
from feedrank.worker.health.metrics import Metrics
from feedrank.worker.health.watchdog import STOP_SECONDS
from tests.worker.process import ROOT

DEPLOY = ROOT / "deploy"
SUFFIXES = {"counter": ["_total"], "histogram": ["_bucket", "_sum", "_count"], "gauge": [""]}


def promtool(*arguments, text=None):
    if shutil.which("promtool") is None:
        pytest.skip("promtool is not installed")
    run = subprocess.run(["promtool", *arguments], input=text, capture_output=True, text=True)
    assert run.returncode == 0, run.stdout + run.stderr


def read(name):
    return list(YAML(typ="safe").load_all(DEPLOY / name))


def alerts():
    return read("alerts.yaml")[0]["groups"][0]["rules"]


def panel_queries():
    panels = json.loads((DEPLOY / "dashboard.json").read_text())["panels"]
    return [
        target["expr"].replace("$__rate_interval", "5m") for panel in panels for target in panel["targets"]
    ]


def test_each_alert_fires_when_it_should_and_not_otherwise():
    promtool("check", "rules", DEPLOY / "alerts.yaml")
    promtool("test", "rules", DEPLOY / "alerts.test.yaml")
    cases = [case for test in read("alerts.test.yaml")[0]["tests"] for case in test["alert_rule_test"]]
    assert {(case["alertname"], "exp_alerts" in case) for case in cases} == {
        (alert["alert"], fires) for alert in alerts() for fires in (True, False)
    }


def test_the_dashboard_is_valid_promql(tmp_path):
    rules = [{"record": f"panel{number}", "expr": query} for number, query in enumerate(panel_queries())]
    (path := tmp_path / "panels.yaml").write_text(
        json.dumps({"groups": [{"name": "panels", "rules": rules}]})
    )
    promtool("check", "rules", path)


def test_alerts_panels_and_the_manual_name_the_metrics_that_exist():
    families = [each for each in Metrics().registry.collect() if each.name.startswith("feedrank_")]
    exposed = {family.name + suffix for family in families for suffix in SUFFIXES[family.type]}
    queries = " ".join([*panel_queries(), *(alert["expr"] for alert in alerts())])
    assert set() < set(re.findall(r"feedrank_\w+", queries)) <= exposed
    manual = (ROOT / "docs" / "operations.md").read_text()
    assert [each.name for each in families if f"`{each.name.removeprefix('feedrank_')}" not in manual] == []


def test_the_manual_says_what_to_do_about_each_alert():
    manual = (ROOT / "docs" / "operations.md").read_text()
    assert [alert["alert"] for alert in alerts() if f"`{alert['alert']}`" not in manual] == []


def test_the_manifest_fits_the_worker():
    config, deployment, _ = read("kubernetes.yaml")
    settings = WorkerSettings(
        **{name.removeprefix("FEEDRANK_").lower(): v for name, v in config["data"].items()}
    )
    pod = deployment["spec"]["template"]["spec"]
    [container] = pod["containers"]
    assert container["ports"] == [{"name": "http", "containerPort": settings.http_port}]
    assert pod["terminationGracePeriodSeconds"] > STOP_SECONDS
