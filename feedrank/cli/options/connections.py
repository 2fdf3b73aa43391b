"""How a command reaches Redis and Kafka: shared options, their variables, and one line when it cannot.

An option that is None leaves the choice to its FEEDRANK_* variable. Certificates, passwords and lifetimes
have variables only.
"""

from collections.abc import Iterator
from contextlib import closing, contextmanager
from typing import Annotated, Any

import typer
lazy from pydantic import ValidationError

from feedrank.cli.views.terminal import fail
lazy from feedrank.connecting.variables import Variables
lazy from feedrank.formats.registry.errors import RegistryError
lazy from feedrank.rules import load_rules
lazy from feedrank.service import Options, Service
lazy from feedrank.state.format_version import FormatCheck, OtherFormat, refuse_other_format
lazy from feedrank.state.keys import Keys
lazy from feedrank.state.redis import RedisStore
lazy from feedrank.state.settings import StoreSettings
lazy from feedrank.state.store import StoreUnavailable
lazy from feedrank.state.users.users import Users
lazy from feedrank.worker import WorkerError, WorkerSettings
lazy from feedrank.worker.kafka.cluster import Cluster, connected

RedisUrl = Annotated[
    str | None, typer.Option(help="Where state is kept.", show_default="redis://localhost:6379/0")
]
Namespace = Annotated[
    str | None, typer.Option(help="The start of every key in Redis.", show_default="feedrank")
]
Brokers = Annotated[
    str | None, typer.Option(help="Kafka's host:port, or several with commas.", show_default="localhost:9092")
]
SchemaRegistry = Annotated[
    str | None, typer.Option(help="The registry of Avro and Protobuf schemas.", metavar="URL")
]
TopicPrefix = Annotated[
    str | None, typer.Option(help="The topics are PREFIX.candidates and so on.", show_default="feed")
]


def setting(help: str, default: str | None = None) -> Any:
    # The defaults belong to the settings, where a FEEDRANK_* variable comes before them.
    return typer.Option(help=help, show_default=default or False)


def read_settings[Settings: Variables](model: type[Settings], /, **flags: Any) -> Settings:
    """The flags that are not None, else the variables. A wrong one ends the command with status 2."""
    given = {name: value for name, value in flags.items() if value is not None}
    try:
        return model(**given)
    except ValidationError as error:
        problem = error.errors()[0]
        text = problem["msg"].removeprefix("Value error, ")
        if not problem["loc"]:  # several settings disagree, and the text names them
            fail(text, status=2)
        name = str(problem["loc"][0])
        source = f"--{name.replace('_', '-')}" if name in given else f"FEEDRANK_{name.upper()}"
        fail(f"{source}: {text}", status=2)


def store_settings(redis_url: str | None, namespace: str | None) -> StoreSettings:
    return read_settings(StoreSettings, redis_url=redis_url, namespace=namespace)


def kafka_settings(brokers: str | None, topic_prefix: str | None) -> WorkerSettings:
    return read_settings(WorkerSettings, brokers=brokers, topic_prefix=topic_prefix)


def service_options(settings: StoreSettings) -> Options:
    return Options(
        cache_bytes=settings.cache_mb * 2**20, namespace=settings.namespace, retention=settings.retention
    )


@contextmanager
def connected_store(settings: StoreSettings, *, writes: bool = True) -> Iterator[RedisStore]:
    """Ends the command with one line if Redis holds another format, or fails now or within the block."""
    try:
        with closing(settings.open_store()) as store:
            if writes:
                FormatCheck(store, settings.namespace).check()
            else:
                refuse_other_format(store, settings.namespace)
            yield store
    except (OtherFormat, StoreUnavailable) as error:
        fail(str(error))


@contextmanager
def connected_users(settings: StoreSettings, *, writes: bool = True) -> Iterator[Users]:
    with connected_store(settings, writes=writes) as store:
        yield Users(store, Keys(settings.namespace), settings.retention)


@contextmanager
def connected_service(settings: StoreSettings) -> Iterator[Service]:
    """For applying items and events, which no rule has a say in."""
    with connected_store(settings) as store:
        yield Service(store, load_rules(None), service_options(settings))


@contextmanager
def connected_kafka(settings: WorkerSettings) -> Iterator[Cluster]:
    """Ends the command with one line if Kafka fails now or within the block."""
    try:
        with connected(settings) as cluster:
            yield cluster
    except (RegistryError, WorkerError) as error:
        fail(str(error))
