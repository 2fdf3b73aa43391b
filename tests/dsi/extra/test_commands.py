import json
import re
import subprocess
import sys

import pytest
from typer.testing import CliRunner

from feedrank.cli import app
from feedrank.dsi.encoder import device_named
from feedrank.dsi.evaluation import top_lists
from feedrank.dsi.index import best_rows
from feedrank.dsi.storage import load_index
from tests.dsi.corpus import DOCUMENTS, PAIRS, TEXTS, write_lines


def run(*arguments, status=0, input=None):
    result = CliRunner().invoke(app, list(map(str, arguments)), input=input, catch_exceptions=False)
    assert result.exit_code == status, result.output
    return result


def slates(requests, *options):
    answers = run("rerank", "-", *options, input=requests).stdout.splitlines()
    return [[item["id"] for item in json.loads(answer)["items"]] for answer in answers]


@pytest.fixture(autouse=True)
def trained(encoder_folder, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_lines(tmp_path / "documents", DOCUMENTS)
    write_lines(tmp_path / "pairs", PAIRS)
    options = "--pairs pairs --out index --alpha 0.9 --top-k 3 --epochs 60 --learning-rate 0.03"
    return run("dsi", "train", "documents", "--encoder", encoder_folder, *options.split())


def test_train_search_and_rerank(trained):
    assert "training: 100%" in trained.stderr and not trained.stdout
    inline = slates(run("dsi", "search", "index", "pairs").stdout)
    assert [slate[0] for slate in inline] == list(TEXTS)
    assert {len(slate) for slate in inline} == {6}  # the packaged rules allow two of creator c5's four

    requests = run("dsi", "search", "index", "pairs", "--items-out", "items.jsonl.gz").stdout
    assert "embedding" not in requests
    assert slates(requests, "--items", "items.jsonl.gz") == inline


@pytest.mark.parametrize("method", ["mmr", "dpp"])
def test_evaluation_reranks_as_the_service_does(method, tmp_path):
    (tmp_path / "rules.yaml").write_text(f"version: 1\ndiversity: {{method: {method}, strength: 0.8}}")
    index = load_index(tmp_path / "index", device_named("cpu"))
    found = best_rows(index.encoder.encode([pair["query"] for pair in PAIRS]), index.rows, 100)
    lists = top_lists(found, index.embeddings.numpy(), method, 0.8)
    assert lists != found.rows.tolist()
    served = slates(run("dsi", "search", "index", "pairs").stdout, "--rules", "rules.yaml")
    assert served == [[index.documents[row].id for row in rows] for rows in lists]


def test_search_passes_request_fields_on_and_goes_past_a_bad_line():
    queries = '{"query": "red", "request_id": "r", "user_id": 7}\n{"text": "red"}\n{"query": "blue"}\n'
    result = run("dsi", "search", "index", "-", "--candidates", 2, input=queries, status=1)
    first, last = map(json.loads, result.stdout.splitlines())
    assert (first["request_id"], first["user_id"], len(first["candidates"])) == ("r", 7, 2)
    assert last["request_id"] == 3
    assert "standard input:2" in result.stderr and "`query`" in result.stderr


def test_evaluate(tmp_path):
    write_lines(tmp_path / "half", [*PAIRS[:2], *(pair | {"document_id": "bake"} for pair in PAIRS[2:4])])
    report = json.loads(run("dsi", "evaluate", "index", "half", "--json").stdout)
    assert (report["queries"], report["documents"]) == (4, 8)
    assert [report["measures"][name]["value"] for name in ("hits_at_1", "hits_at_10")] == [0.5, 1]
    assert "compression ratio" in run("dsi", "evaluate", "index", "half", "--method", "mmr").stdout


@pytest.mark.parametrize(
    ("candidates", "shown"),
    [(1, "Hits@1 MRR@1"), (3, "Hits@1 Hits@3 MRR@3"), (7, "Hits@1 Hits@5 Hits@7 MRR@7")],
)
def test_evaluate_measures_no_deeper_than_its_candidates(candidates, shown):
    command = "dsi", "evaluate", "index", "pairs", "--candidates", candidates
    assert re.findall(r"\w+@\d+", run(*command).stdout) == shown.split()
    names = json.loads(run(*command, "--json").stdout)["measures"]
    assert [name for name in names if "_at_" in name] == shown.lower().replace("@", "_at_").split()


def test_add_takes_pairs_for_old_and_new_documents(tmp_path):
    write_lines(tmp_path / "new", [{"id": 9, "text": "oars in the oven"}])
    taught = [{"query": "hot wind", "document_id": 9}, {"query": "spring knife", "document_id": "anchor"}]
    write_lines(tmp_path / "more", [*PAIRS, *taught])
    run("dsi", "add", "index", "new", "--pairs", "more", "--out", "larger")
    report = json.loads(run("dsi", "evaluate", "larger", "more", "--json").stdout)
    assert (report["queries"], report["measures"]["hits_at_1"]["value"]) == (10, 1)


def test_the_default_encoder_by_name_finds_an_added_document_by_meaning(tmp_path):
    run("dsi", "train", "documents", "--out", "index")
    write_lines(tmp_path / "new", [{"id": 9, "text": "the moon circles the earth"}])
    run("dsi", "add", "index", "new", "--out", "larger")
    queries = '{"query": "lunar orbit"}\n{"query": "trimming branches"}'
    requests = run("dsi", "search", "larger", "-", input=queries).stdout.splitlines()
    assert [json.loads(request)["candidates"][0]["id"] for request in requests] == [9, "prune"]


@pytest.mark.parametrize(
    ("arguments", "status", "cause"),
    [
        ("train documents --out documents", 2, "would be overwritten"),
        ("train documents --out new --device abacus", 1, "device abacus"),
        ("train documents --out new --encoder .", 1, "encoder . cannot be loaded"),
        ("train pairs --out new", 1, "no new documents"),
        ("add index documents --out new", 1, "already a document"),
        ("search documents pairs", 1, "not an index"),
        ("evaluate index pairs --strength 0.5", 2, "needs --method"),
    ],
)
def test_a_mistake_is_named(arguments, status, cause, tmp_path):
    assert cause in run("dsi", *arguments.split(), status=status).stderr
    assert not (tmp_path / "new").exists()


def test_neither_the_command_nor_the_worker_imports_pytorch():
    code = "import sys, feedrank.cli, feedrank.worker.process; print('torch' in sys.modules)"
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "False\n"
