"""`feedrank dead-letters`: see what the worker could not use, and give it another try."""

import re
from enum import StrEnum
from typing import Annotated
lazy import json

import typer

from feedrank.cli.options.connections import Brokers, TopicPrefix, connected_kafka, kafka_settings
from feedrank.cli.views.terminal import fail, printable
lazy from feedrank.messages import BadInput
lazy from feedrank.messages.times import read_time
lazy from feedrank.ops.dead_letters import DeadLetter, LetterFilter, NotReplayable
lazy from feedrank.worker.kafka.dead_letter_topic import read_letters, replay_letters

app = typer.Typer(help="List the messages that were set aside, or send them back.", no_args_is_help=True)


class Cause(StrEnum):
    UNDECODABLE = "undecodable"
    INVALID = "invalid"
    LIMIT = "limit"
    INTERNAL = "internal"


Ids = Annotated[list[str] | None, typer.Argument(help="Only these letters, each as PARTITION:OFFSET.")]
OnlyCause = Annotated[Cause | None, typer.Option(help="Only letters with this cause.")]
Since = Annotated[str | None, typer.Option(help="Only letters written from this time on, in RFC 3339.")]


@app.command("list")
def list_letters(
    ids: Ids = None,
    cause: OnlyCause = None,
    since: Since = None,
    as_json: Annotated[
        bool, typer.Option("--json", help="JSON Lines, with key and value in base64.")
    ] = False,
    brokers: Brokers = None,
    topic_prefix: TopicPrefix = None,
) -> None:
    """Print each letter's id, time, cause, origin and error."""
    wanted, settings = _filter(ids, cause, since), kafka_settings(brokers, topic_prefix)
    with connected_kafka(settings) as cluster:
        for letter in read_letters(cluster, wanted):
            typer.echo(json.dumps(letter.as_json()) if as_json else _as_line(letter))


@app.command()
def replay(
    ids: Ids = None,
    cause: OnlyCause = None,
    since: Since = None,
    everything: Annotated[bool, typer.Option("--all", help="Every letter in the topic.")] = False,
    brokers: Brokers = None,
    topic_prefix: TopicPrefix = None,
) -> None:
    """Send letters back to the topics that they came from. They also stay where they are."""
    if not (ids or cause or since or everything):
        fail("say which letters to replay: give their ids, --cause, --since or --all", status=2)
    wanted, settings = _filter(ids, cause, since), kafka_settings(brokers, topic_prefix)
    is_sent: list[bool] = []

    def report(letter: DeadLetter, refusal: NotReplayable | None) -> None:
        is_sent.append(refusal is None)
        if refusal:
            typer.echo(printable(f"{letter.id}: {refusal}"), err=True)

    try:
        with connected_kafka(settings) as cluster:
            replay_letters(cluster, wanted, report)
    finally:
        typer.echo(f"replayed {sum(is_sent):,}")
    if not all(is_sent):
        fail(f"{is_sent.count(False):,} could not be replayed")


def _filter(ids: list[str] | None, cause: Cause | None, since: str | None) -> LetterFilter:
    if not all(re.fullmatch(r"[0-9]+:[0-9]+", each) for each in ids or ()):
        fail("a letter's id is PARTITION:OFFSET, as `feedrank dead-letters list` prints it", status=2)
    try:
        return LetterFilter(
            frozenset(ids or ()), cause, None if since is None else read_time(since, "--since")
        )
    except BadInput as error:
        fail(str(error), status=2)


def _as_line(letter: DeadLetter) -> str:
    cause, topic, partition, offset, error = (
        letter.notes.get(name, "?") for name in ("cause", "topic", "partition", "offset", "error")
    )
    cut = "  (cut)" if "cut" in letter.notes else ""
    return printable(f"{letter.id}  {letter.time}  {cause}  {topic} {partition}:{offset}  {error}{cut}")
