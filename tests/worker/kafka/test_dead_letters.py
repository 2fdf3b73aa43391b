import base64
import json
import time

import pytest

from feedrank.state.memory import MemoryStore
from feedrank.worker import running
from tests.state.scenario import Feed, feedrank, ids_in, one_line, request
from tests.worker.client import kcat

AN_HOUR_AGO = int(time.time() - 3600) * 1000


@pytest.fixture
def command(client, settings):
    place = {"brokers": settings.brokers, "topic_prefix": settings.topic_prefix}
    return lambda *arguments: feedrank("dead-letters", *arguments, **place)


def write_letter(client, value=b"x", timestamp=0, **changes):
    notes = {"cause": "invalid", "topic": client.topics.events, "partition": 1, "offset": 7, **changes}
    headers = [(f"feedrank-dead-{name}", str(text).encode()) for name, text in notes.items()]
    client.send(client.topics.dead_letter, value, headers=headers, partition=0, timestamp=timestamp)


def test_a_request_that_was_misread_is_served_after_a_replay(command, client, settings):
    topic, value = settings.topics.candidates, json.dumps(request("u", "r1")).encode()
    envelope = {"key": b"u", "headers": [("trace", b"\xff"), ("empty", None)], "partition": 1}
    with running(Feed(MemoryStore()).service, settings):
        client.send(topic, value, timestamp=AN_HOUR_AGO, **envelope)
        client.dead_letters(1)
    letter = json.loads(command("list", "--json").stdout)
    assert (letter["cause"], letter["topic"], letter["partition"]) == ("undecodable", topic, 1)
    assert base64.b64decode(letter["value"]) == value

    assert command("replay", letter["id"]).stdout == "replayed 1\n"
    original, again = client.receive(topic, 2)
    assert again == original._replace(headers=[*original.headers, ("feedrank-first-offset", b"0")])
    stamps = kcat(["-C", "-b", settings.brokers, "-t", topic, "-e", "-f", "%T\n"])
    assert stamps.split() == [b"%d" % AN_HOUR_AGO] * 2
    with running(Feed(MemoryStore()).service, settings.model_copy(update={"format": "json"})):
        assert ids_in(json.loads(client.slates(1)[0].value))[0] == "i0"


def test_letters_are_chosen_by_id_cause_and_time(command, client):
    assert (command("list").exit_code, command("list").stdout) == (0, "")
    write_letter(client, timestamp=AN_HOUR_AGO)
    write_letter(client, cause="internal")
    write_letter(client)

    def listed(*arguments):
        return [line.split()[0] for line in command("list", *arguments).stdout.splitlines()]

    assert listed() == ["0:0", "0:1", "0:2"]
    assert listed("0:2", "0:0") == ["0:0", "0:2"]
    assert listed("--cause", "invalid", "--since", AN_HOUR_AGO + 1) == ["0:2"]
    assert command("replay", "--cause", "internal").stdout == "replayed 1\n"
    assert client.count(client.topics.events) == 1


def test_what_is_not_a_whole_message_of_this_feed_is_not_replayed(command, client):
    write_letter(client, cut=9000)
    write_letter(client, topic=client.topics.slates)
    write_letter(client, partition=2)
    client.send(client.topics.dead_letter, b"no notes", partition=0)
    write_letter(client, value=None)
    write_letter(client, value=bytes(3 * 2**20))
    result = command("replay", "--all")
    assert (result.exit_code, result.stdout) == (1, "replayed 2\n")
    assert [line[:4] for line in result.stderr.splitlines()] == ["0:0:", "0:1:", "0:2:", "0:3:", "4 co"]
    assert [each.value for each in client.receive(client.topics.events, 2)] == [None, bytes(3 * 2**20)]
    assert client.count(client.topics.slates) == 0


def test_an_error_stays_one_line_of_text(command, client):
    write_letter(client, error="\x1b[2J\n0:9 \u202e")
    assert command("list").stdout.endswith("  \\x1b[2J\\n0:9 \\u202e\n")
    assert command("list", "--json").stdout.rstrip().isprintable()


def test_mistakes_give_one_line(command):
    assert "say which letters" in one_line(command("replay"), status=2)
    assert "PARTITION:OFFSET" in one_line(command("replay", "7"), status=2)
    assert "no time zone" in one_line(command("list", "--since", "2027-01-01"), status=2)
    assert "has no letter 1:5" in one_line(command("replay", "1:5"))
    assert "no topic other.dead-letter" in one_line(command("list", "--topic-prefix", "other"))
