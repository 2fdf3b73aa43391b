"""`feedrank experiments report`."""

from contextlib import ExitStack
from datetime import UTC
from pathlib import Path
from typing import Annotated

import typer

from feedrank.cli.options import connections
from feedrank.cli.options.connections import Brokers, Namespace, RedisUrl, SchemaRegistry, TopicPrefix
from feedrank.cli.options.inputs import Events, Items, MappingOption, Refusals, reading
from feedrank.cli.options.lab import AsJson, Html, input_file
from feedrank.cli.options.outputs import refuse_overwriting
from feedrank.cli.views.progress import show_progress
from feedrank.cli.views.terminal import fail
lazy from feedrank.cli.views.lab import present_experiments
lazy from feedrank.lab.experiments.analysis import DECIDERS, report_experiments
lazy from feedrank.lab.experiments.log import Log, log_in_files, log_in_topics
lazy from feedrank.lab.replay.catalogue import Catalogue
lazy from feedrank.lab.replay.traffic import NO_RULES, CannotMeasure
lazy from feedrank.ops.releases.publishing import Publisher
lazy from feedrank.ops.replay import Replay
lazy from feedrank.rules import Rules, load_rules
lazy from feedrank.rules.model.dates import read_period
lazy from feedrank.rules.problems import Mistake
lazy from feedrank.state.keys import Keys
lazy from feedrank.state.releases import Releases
lazy from feedrank.worker import WorkerSettings
lazy from feedrank.worker.kafka.past import slates_and_events

app = typer.Typer(help="See how live experiments are doing.", no_args_is_help=True)

Slates = Annotated[Path | None, input_file("The slates that were served. Without it, the topics are read.")]
Requests = Annotated[Path | None, input_file("With --slates: the requests, which say when each was served.")]
LiveRules = Annotated[
    Path | None,
    typer.Option(
        help="For the shares and the controls.",
        envvar="FEEDRANK_RULES",
        show_default="with topics, the published rules",
    ),
]
By = Annotated[str, typer.Option(help="The type of event that decides, or return_visit.", metavar="EVENT")]
Start = Annotated[
    str | None, typer.Option("--from", help="Leave out slates before this date or time.", metavar="TIME")
]
Controls = Annotated[
    list[str] | None,
    typer.Option(help="The variant to compare with. Repeatable.", metavar="NAME", show_default="control"),
]
Encoding = Annotated[
    str | None, typer.Option(help="msgpack or json, where no header says.", show_default="msgpack")
]


@app.command()
def report(
    slates: Slates = None,
    events: Events = None,
    requests: Requests = None,
    items: Items = None,
    rules: LiveRules = None,
    by: By = "click",
    start: Start = None,
    control: Controls = None,
    mapping: MappingOption = None,
    as_json: AsJson = False,
    html: Html = None,
    format: Encoding = None,
    brokers: Brokers = None,
    schema_registry: SchemaRegistry = None,
    topic_prefix: TopicPrefix = None,
    redis_url: RedisUrl = None,
    namespace: Namespace = None,
) -> None:
    """Compare each variant with its control, by what users did. It is safe to look every day."""
    if bool(slates) != bool(events) or (requests and not slates):
        fail("give both --slates and --events to read files, or neither to read the topics", status=2)
    if by not in DECIDERS:
        fail(f"--by: {by!r} is not one of {', '.join(DECIDERS)}", status=2)
    refuse_overwriting([slates, events, requests, items, rules], [html])
    with reading(slates, events, requests, items) as refusals, ExitStack() as opened:
        loaded, catalogue = (
            load_rules(rules) if rules else None,
            _catalogue_in(items, refusals) if items else None,
        )
        if slates and events:
            since, log = _moment(start, loaded), log_in_files(slates, events, requests, refusals)
        else:
            flags = {
                "brokers": brokers,
                "topic_prefix": topic_prefix,
                "redis_url": redis_url,
                "namespace": namespace,
            }
            settings = connections.read_settings(
                WorkerSettings, format=format, mapping=mapping, schema_registry=schema_registry, **flags
            )
            if not (loaded and catalogue):
                store, keys = (
                    opened.enter_context(connections.connected_store(settings, writes=False)),
                    Keys(settings.namespace),
                )
                publisher = Publisher(Releases(store, keys))
                loaded, catalogue = (
                    loaded or publisher.rules_of(publisher.live),
                    catalogue or Catalogue(store, keys, None),
                )
            since, cluster = (
                _moment(start, loaded),
                opened.enter_context(connections.connected_kafka(settings)),
            )
            log = log_in_topics(*slates_and_events(cluster, since or 0))
        try:
            shown = Log(show_progress(log.slates, "slates"), show_progress(log.events, "events"))
            found = report_experiments(shown, loaded, catalogue, by, since, control or ())
        except CannotMeasure as error:
            fail(str(error))
        present_experiments(found, as_json, html)


def _catalogue_in(items: Path, refusals: Refusals) -> Catalogue:
    service = Replay(NO_RULES, items, None, refusals, show_progress).service
    return Catalogue(service.store, service.keys, None)


def _moment(typed: str | None, rules: Rules | None) -> float | None:
    try:
        return None if typed is None else read_period(typed, (rules and rules.timezone) or UTC).start
    except Mistake as mistake:
        fail(f"--from: {mistake.cause}: {mistake.fix}", status=2)
