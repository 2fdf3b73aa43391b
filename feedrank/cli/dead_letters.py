"""`feedrank dead-letters`: see what the worker could not use, and give it another try."""

import re
from collections.abc import AsyncGenerator
from contextlib import aclosing
from enum import StrEnum
from typing import Annotated, Any, NamedTuple
lazy import base64
lazy import json

import typer

from feedrank.cli.connections import Brokers, TopicPrefix, kafka_settings, run_on_kafka
from feedrank.cli.terminal import fail, printable
lazy from feedrank.cli.dead_letter_topic import DeadLetter, NotReplayable, read_letters, replayer
lazy from feedrank.messages import BadInput
lazy from feedrank.messages.times import read_time
lazy from feedrank.state.user_report import time_text
lazy from feedrank.worker import WorkerError, WorkerSettings

app = typer.Typer(help="List the messages that were set aside, or send them back.", no_args_is_help=True)


class Cause(StrEnum):
    UNDECODABLE = "undecodable"
    INVALID = "invalid"
    LIMIT = "limit"
    INTERNAL = "internal"


Ids = Annotated[list[str] | None, typer.Argument(help="Only these letters, each as PARTITION:OFFSET.")]
OnlyCause = Annotated[Cause | None, typer.Option(help="Only letters with this cause.")]
Since = Annotated[str | None, typer.Option(help="Only letters written from this time on, in RFC 3339.")]


class Choice(NamedTuple):
    ids: frozenset[str]
    cause: Cause | None
    since: float | None

    def takes(self, letter: DeadLetter) -> bool:
        return (
            (not self.ids or letter.id in self.ids)
            and self.cause in (None, letter.notes.get("cause"))
            and (self.since is None or letter.record.timestamp >= self.since * 1000)
        )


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
    choice, settings = _choice(ids, cause, since), kafka_settings(brokers, topic_prefix)

    async def print_all() -> None:
        async with aclosing(_chosen(settings, choice)) as letters:
            async for letter in letters:
                typer.echo(json.dumps(_as_json(letter)) if as_json else _as_line(letter))

    run_on_kafka(settings, print_all())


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
    choice, settings = _choice(ids, cause, since), kafka_settings(brokers, topic_prefix)
    if refused := run_on_kafka(settings, _replay(settings, choice)):
        fail(f"{refused:,} could not be replayed")


async def _replay(settings: WorkerSettings, choice: Choice) -> int:
    sent = refused = 0
    async with replayer(settings) as sender, aclosing(_chosen(settings, choice)) as letters:
        try:
            async for letter in letters:
                try:
                    await sender.send_back(letter)
                    sent += 1
                except NotReplayable as reason:
                    typer.echo(printable(f"{letter.id}: {reason}"), err=True)
                    refused += 1
        finally:
            typer.echo(f"replayed {sent:,}")
    return refused


async def _chosen(settings: WorkerSettings, choice: Choice) -> AsyncGenerator[DeadLetter]:
    missing = set(choice.ids)
    async with aclosing(read_letters(settings)) as letters:
        async for letter in letters:
            missing.discard(letter.id)
            if choice.takes(letter):
                yield letter
    if missing:
        raise WorkerError(f"{settings.topics.dead_letter} has no letter {', '.join(sorted(missing))}")


def _choice(ids: list[str] | None, cause: Cause | None, since: str | None) -> Choice:
    if not all(re.fullmatch(r"[0-9]+:[0-9]+", each) for each in ids or ()):
        fail("a letter's id is PARTITION:OFFSET, as `feedrank dead-letters list` prints it", status=2)
    try:
        return Choice(frozenset(ids or ()), cause, None if since is None else read_time(since, "--since"))
    except BadInput as error:
        fail(str(error), status=2)


def _as_line(letter: DeadLetter) -> str:
    cause, topic, partition, offset, error = (
        letter.notes.get(name, "?") for name in ("cause", "topic", "partition", "offset", "error")
    )
    cut = "  (cut)" if "cut" in letter.notes else ""
    return printable(f"{letter.id}  {_time(letter)}  {cause}  {topic} {partition}:{offset}  {error}{cut}")


def _as_json(letter: DeadLetter) -> dict[str, Any]:
    key, value = (
        None if data is None else base64.b64encode(data).decode()
        for data in (letter.record.key, letter.record.value)
    )
    texts = {name: letter.notes.get(name) for name in ("cause", "error", "format", "topic")}
    numbers = {name: letter.number(name) for name in ("partition", "offset", "timestamp", "cut")}
    return {"id": letter.id, "time": _time(letter), **texts, **numbers, "key": key, "value": value}


def _time(letter: DeadLetter) -> str:
    return time_text(letter.record.timestamp / 1000)
