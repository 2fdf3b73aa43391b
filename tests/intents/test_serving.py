import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor

import pytest
import typer
from typer.testing import CliRunner

from feedrank import Reranker
from feedrank.cli.options.intents import IntentsOption
from feedrank.intents.errors import IntentsError
from feedrank.intents.watching import WatchedModel
from feedrank.messages import decode_item, decode_request, pack
from feedrank.ops.replay import Replay
from feedrank.rules import rules_from_mapping
from feedrank.service import Options, Service
from feedrank.service.options import default_intents
from feedrank.state.memory import MemoryStore
from tests.intents.shop import CANDIDATES, ITEMS, RULES, write_lines

REQUEST = {"request_id": 1, "query": "Apple", "candidates": CANDIDATES}
SEVEN_AND_THREE = {"technology": 7, "food": 3}


def mix(ids):
    return Counter(id.rstrip("0123456789") for id in ids)


def served(reranker, **fields):
    return mix(item["id"] for item in reranker.rerank(REQUEST | fields)["items"])


@pytest.mark.parametrize("method", ["proportional", "calibrated"])
def test_70_percent_of_the_clicks_get_7_of_10_positions(model_file, method):
    rules = {"diversity": {"method": method, "strength": 1}}
    assert served(Reranker(rules, ITEMS, intents=str(model_file))) == SEVEN_AND_THREE


def test_a_requests_own_intents_win(model_file):
    assert served(Reranker(RULES, ITEMS, intents=model_file), intents={"music": 1}) == {"music": 10}


@pytest.mark.parametrize("query", [None, "", "zzzz"])
def test_without_a_known_query_the_users_clicks_count(model_file, query):
    events = [{"type": "click", "user_id": "u", "item_id": f"garden{n}"} for n in range(12)]
    plain, modelled = (Reranker(RULES, ITEMS, events, intents) for intents in (None, model_file))
    assert served(modelled, query=query, user_id="u") == served(plain, user_id="u")


def test_a_missing_model_is_an_error_at_once(tmp_path):
    with pytest.raises(IntentsError, match="absent cannot be read"):
        Reranker(intents=tmp_path / "absent")


def test_previews_and_degraded_answers_have_the_intents_and_a_repeat_is_known(model_file):
    service = Service(MemoryStore(), rules_from_mapping(RULES), Options(intents=WatchedModel(model_file)))
    service.apply_items([decode_item(pack(item), "msgpack", 0) for item in ITEMS])
    request = decode_request(pack(REQUEST), "msgpack", time.time())
    first, repeat = service.rerank([request, request])
    for result in (first.result, service.preview(request), service.rerank_degraded([request])[0].result):
        assert mix(item.id for item in result.slate.items) == SEVEN_AND_THREE
    assert repeat.result is None and request.intents == {}


def test_a_replay_serves_the_intents_and_shows_them(model_file, tmp_path):
    items, requests = write_lines(tmp_path / "items", ITEMS), write_lines(tmp_path / "requests", [REQUEST])
    with default_intents(WatchedModel(model_file)):
        replay = Replay(rules_from_mapping(RULES), items, None, pytest.fail)
    ((turn, answer),) = replay.answers(requests)
    assert mix(item.id for item in answer.result.slate.items) == SEVEN_AND_THREE
    assert turn.request.intents.keys() == SEVEN_AND_THREE.keys()


def test_the_option_holds_on_every_thread_until_its_command_ends(model_file):
    app = typer.Typer()

    @app.command()
    def ask(context: typer.Context, intents: IntentsOption = None):
        with ThreadPoolExecutor() as pool:
            print(*pool.submit(Options).result().intents("apple"), *context.params)

    for arguments, variables in (
        (["--intents", str(model_file)], {}),
        ([], {"FEEDRANK_INTENTS": str(model_file)}),
    ):
        assert CliRunner().invoke(app, arguments, env=variables).output == "technology food\n"
        assert Options().intents is None
    refused = CliRunner().invoke(app, ["--intents", __file__])
    assert refused.exit_code == 1 and "not from `feedrank intents train`" in refused.stderr
