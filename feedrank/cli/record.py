"""`feedrank record`."""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Annotated
lazy import tempfile

import typer

from feedrank.cli.options import connections
from feedrank.cli.options.connections import Brokers, Namespace, RedisUrl, SchemaRegistry, TopicPrefix
from feedrank.cli.options.inputs import MappingOption, reading
from feedrank.cli.options.intents import IntentsOption
from feedrank.cli.views.progress import show_progress
from feedrank.cli.views.terminal import fail, printable
from feedrank.ops.wording import counted
lazy from feedrank.messages.owner import owner_of
lazy from feedrank.ops.recording.fidelity import Fidelity, fidelity_of
lazy from feedrank.ops.recording.recording import TRUTH, Recording, Sample
lazy from feedrank.ops.releases.publishing import Publisher
lazy from feedrank.rules import parse_rules
lazy from feedrank.rules.lists import write_lists
lazy from feedrank.rules.loader import read_text
lazy from feedrank.rules.model.durations import read_duration
lazy from feedrank.rules.model.scalars import proportion
lazy from feedrank.rules.problems import Mistake
lazy from feedrank.state.keys import Keys
lazy from feedrank.state.releases import Releases
lazy from feedrank.state.users.users import Users
lazy from feedrank.worker import WorkerSettings
lazy from feedrank.worker.kafka.recorder import Extent, record_topics

_DEFAULT_SECONDS = 60


def record(
    folder: Annotated[Path, typer.Argument(help="A new or empty folder for the files.", file_okay=False)],
    duration: Annotated[
        str | None, typer.Option("--for", help="How long to listen.", show_default="60s, or 0 with --since")
    ] = None,
    since: Annotated[str | None, typer.Option(help="Start this far back, like 2h.")] = None,
    limit: Annotated[int, typer.Option(help="Stop at this many requests.", min=1)] = 1000,
    sample: Annotated[str, typer.Option(help="The share of users, like 5%.", show_default="all")] = "1",
    user: Annotated[
        list[str] | None, typer.Option(help="Only this user. May be repeated.", metavar="ID")
    ] = None,
    rules: Annotated[
        Path | None,
        typer.Option(
            help="The workers' rules file.", envvar="FEEDRANK_RULES", show_default="the published rules"
        ),
    ] = None,
    format: Annotated[
        str | None, typer.Option(help="msgpack or json, where no header says.", show_default="msgpack")
    ] = None,
    mapping: MappingOption = None,
    brokers: Brokers = None,
    schema_registry: SchemaRegistry = None,
    topic_prefix: TopicPrefix = None,
    redis_url: RedisUrl = None,
    namespace: Namespace = None,
    intents: IntentsOption = None,
) -> None:
    """Save live requests, with their items and events, as files to replay. No worker is disturbed."""
    ahead = _read("--for", read_duration, duration or f"{0 if since else _DEFAULT_SECONDS}s")
    extent = Extent(_read("--since", read_duration, since or "0"), ahead, limit)
    owners = frozenset(filter(None, (owner_of(each, None) for each in user or ())))
    chosen = Sample(_read("--sample", proportion(1).read, sample), owners)
    flags = {"brokers": brokers, "topic_prefix": topic_prefix, "redis_url": redis_url, "namespace": namespace}
    settings = connections.read_settings(
        WorkerSettings, format=format, mapping=mapping, schema_registry=schema_registry, **flags
    )
    keys = Keys(settings.namespace)
    with (
        reading(),
        connections.connected_store(settings, writes=False) as store,
        tempfile.TemporaryFile() as spool,
    ):
        publisher = Publisher(Releases(store, keys))
        text = publisher.live_text if rules is None else read_text(rules)
        loaded = publisher.rules_of(publisher.live) if rules is None else parse_rules(text, str(rules))
        _make_empty(folder)
        recording = Recording(Users(store, keys, settings.retention), chosen, spool)
        notice = partial(
            typer.echo, f"recording {settings.topics.candidates}; Ctrl-C ends it early", err=True
        )
        with connections.connected_kafka(settings) as cluster:
            record_topics(cluster, recording, extent, notice)
        if not len(recording):
            unread = f" ({recording.unusable:,} could not be read)" if recording.unusable else ""
            fail(f"no request was recorded{unread}: try --since 1h, or a longer --for")
        saved = recording.save(folder, (item for rule in loaded.all_rules() for item in rule.pinned_items))
        (folder / "rules.yaml").write_text(text, "utf-8")
        write_lists(loaded.list_files, folder)
    counts = {"request": len(saved.slates), "user": saved.users, "event": saved.events, "item": saved.items}
    typer.echo(printable(f"{folder}: {', '.join(counted(count, noun) for noun, count in counts.items())}"))
    if saved.clicked:
        typer.echo(f"{TRUTH}: the clicks that followed {counted(saved.clicked, 'slate')}")
    if recording.unusable:
        typer.echo(f"left out {counted(recording.unusable, 'message')} that could not be read or written")
    with reading() as refusals:
        _report(fidelity_of(folder, loaded, saved.slates, refusals, show_progress), loaded.digest)


def _report(fidelity: Fidelity, version: str) -> None:
    alike, compared, unanswered, others = fidelity
    if compared:
        typer.echo(f"a replay gives {alike:,} of {counted(compared, 'slate')} exactly as served")
    if unanswered:
        typer.echo(f"not compared: {counted(unanswered, 'request')} with no slate on the slates topic")
    if others:
        typer.echo(f"not compared: {counted(others, 'slate')} of other rules than {version}; see --rules")


def _read(option: str, read: Callable[[str], float], typed: str) -> float:
    try:
        return read(typed)
    except Mistake as mistake:
        fail(f"{option}: {mistake.cause}: {mistake.fix}", status=2)


def _make_empty(folder: Path) -> None:
    try:
        folder.mkdir(0o700, parents=True, exist_ok=True)  # it will hold users' histories
        if any(folder.iterdir()):
            fail(f"{folder}: is not empty; name a new folder", status=2)
    except OSError as error:
        fail(f"{folder}: {error.strerror}")
