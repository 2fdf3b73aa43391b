import json
import re

import pytest
from jsonschema import Draft202012Validator
from ruamel.yaml import YAML
from typer.testing import CliRunner

from feedrank.cli.rules import app
from feedrank.cli.views.terminal import printable
from feedrank.rules import load_rules, parse_rules
from tests.rules.reading import EVERYTHING, ROOT, problems

SCHEMA = json.loads((ROOT / "rules/schema.json").read_text())
REFERENCE = (ROOT / "docs/rules.md").read_text("utf-8")
EXAMPLES = re.findall(r"```yaml\n(.*?)```", REFERENCE, re.DOTALL)


def run(*arguments):
    return CliRunner().invoke(app, list(map(str, arguments)))


def fits_schema(text):
    data = json.loads(json.dumps(YAML(typ="safe", pure=True).load(text), default=str))
    return Draft202012Validator(SCHEMA).is_valid(data)


def test_check_sums_up_a_good_file():
    result = run("check", EVERYTHING)
    assert result.exit_code == 0
    assert f"ok, version {load_rules(EVERYTHING).digest}" in result.stdout
    assert "surface search: size 20, xquad 0.5" in result.stdout
    assert "experiment dpp-trial (10%): size 10, dpp 0.7" in result.stdout


def test_check_prints_every_problem_of_every_file(tmp_path):
    (tmp_path / "a.yaml").write_text("diversty: mmr\nsize: 0")
    result = run("check", tmp_path / "a.yaml", tmp_path / "absent.yaml")
    assert (result.exit_code, result.stdout) == (1, "")
    assert "a.yaml:1:1: unknown key diversty: did you mean diversity?" in result.stderr
    assert result.stderr.endswith("3 problems\n")


@pytest.mark.parametrize("size", [5, 0])
def test_text_from_rules_stays_text(size, tmp_path):
    name = r"[red]\x1b[2J\n\u202e"
    (tmp_path / "a.yaml").write_text(
        f'surfaces: {{"{name}": {{}}}}\nsize: {size or chr(34) + name + chr(34)}'
    )
    assert name in run("check", tmp_path / "a.yaml").output


def test_printable_keeps_scripts_and_emoji():
    assert printable("東京 👩\u200d💻\u00a0é\x9b\t") == "東京 👩\u200d💻\u00a0é\\x9b\\t"


def test_the_schema_in_the_repository_is_current():
    assert json.loads(run("schema").stdout) == SCHEMA, "run: feedrank rules schema > rules/schema.json"
    Draft202012Validator.check_schema(SCHEMA)


def test_the_schema_describes_every_key_of_every_block():
    blocks = [SCHEMA, *(each.get("anyOf", [each])[0] for each in SCHEMA["$defs"].values())]
    keys = [(name, key) for block in blocks for name, key in block.get("properties", {}).items()]
    assert len(keys) > 60
    assert [name for name, key in keys if "description" not in key] == []


@pytest.mark.parametrize(
    "text",
    [
        *EXAMPLES,
        EVERYTHING.read_text(),
        "size: '5'\nscores: RANK\ndiversity: {method: Dpp, strength: 30%}\nnovelty: off",
        "rules:\nsurfaces: {a: }",
    ],
    ids=lambda text: text[:30],
)
def test_examples_load_and_fit_the_schema(text):
    assert parse_rules(text).resolve().size > 0
    assert fits_schema(text)


@pytest.mark.parametrize(
    "text",
    [
        "diversty: mmr",
        "diversity: {strength: 2}",
        "freshness: {half_life: 6}",
        "rules: [{name: a, type: pin, item: x, position: 1, max: 2}]",
        "rules: [{name: a, type: exclude, where: {a: {below: 1}}}]",
        "rules: [{name: a, type: exclude, where: {age: 1d}}]",
    ],
)
def test_the_schema_refuses_what_the_loader_does(text):
    assert problems(text)
    assert not fits_schema(text)
