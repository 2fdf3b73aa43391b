"""`feedrank console`."""

import os
from contextlib import ExitStack
from pathlib import Path
from typing import Annotated
lazy import secrets
lazy import socket
lazy from urllib.parse import quote

import typer

from feedrank.cli.options.connections import (
    Brokers,
    Namespace,
    RedisUrl,
    SchemaRegistry,
    TopicPrefix,
    connected_store,
    read_settings,
    service_options,
    store_settings,
)
from feedrank.cli.options.inputs import Events, Items, MappingOption, reading
from feedrank.cli.options.intents import IntentsOption
from feedrank.cli.rules.guard import SampleRequests
from feedrank.cli.views.progress import show_progress
from feedrank.cli.views.terminal import fail
lazy from feedrank.console.access import Access
lazy from feedrank.console.kernels import await_kernels
lazy from feedrank.console.server import serve
lazy from feedrank.console.sources.demo import demo_environment
lazy from feedrank.console.sources.environment import Connection, Environment, Files
lazy from feedrank.rules import load_rules
lazy from feedrank.worker.settings import WorkerSettings

_SHORTEST_TOKEN = 16


def console(
    demo: Annotated[
        bool, typer.Option("--demo", help="Run on the packaged sample, with no servers.")
    ] = False,
    rules: Annotated[
        Path | None,
        typer.Option(
            help="A rules file. Publishing then saves it.",
            envvar="FEEDRANK_RULES",
            show_default="the published rules",
            dir_okay=False,
        ),
    ] = None,
    requests: SampleRequests = None,
    items: Items = None,
    events: Events = None,
    slates: Annotated[
        Path | None,
        typer.Option(help="Served slates, for experiments.", exists=True, show_default="the topics"),
    ] = None,
    mapping: MappingOption = None,
    brokers: Brokers = None,
    schema_registry: SchemaRegistry = None,
    topic_prefix: TopicPrefix = None,
    redis_url: RedisUrl = None,
    namespace: Namespace = None,
    name: Annotated[
        str | None,
        typer.Option(help="What to call this environment, like Production.", show_default="the namespace"),
    ] = None,
    host: Annotated[str, typer.Option(help="The address to listen on.")] = "127.0.0.1",
    port: Annotated[int, typer.Option(help="0 takes any free port.", min=0, max=65535)] = 8765,
    allow_host: Annotated[
        list[str] | None,
        typer.Option(help="A host name that browsers use for it. May be repeated.", metavar="NAME"),
    ] = None,
    author: Annotated[
        str, typer.Option(help="The name to offer for the history.", envvar="FEEDRANK_AUTHOR")
    ] = "",
    author_header: Annotated[
        str | None, typer.Option(help="The header in which your login proxy names the user.", metavar="NAME")
    ] = None,
    read_only: Annotated[
        bool, typer.Option("--read-only", help="Allow drafts and previews, but no publishing.")
    ] = False,
    intents: IntentsOption = None,
) -> None:
    """Edit, preview and publish rules in a browser. To try it: feedrank console --demo"""
    has_own_rules = rules and rules != Path(os.environ.get("FEEDRANK_RULES", ""))
    if demo and any((has_own_rules, requests, items, events, slates, redis_url, namespace)):
        fail("--demo brings its own data, so it takes no files and no Redis", status=2)
    if Path("-") in (requests, items, events, slates):
        fail("the console reads its files more than once, so none can be standard input", status=2)
    if events and not requests:
        fail("--events needs --requests", status=2)
    if slates and not events:
        fail("--slates needs --events", status=2)
    hosts = frozenset(map(_host_name, [host, *(allow_host or ())]))
    access = Access(_token(), hosts, author, author_header, read_only)
    with ExitStack() as stack:
        listener = stack.enter_context(_listener(host, port))
        is_connected = not demo and (
            not rules or redis_url or namespace or os.environ.get("FEEDRANK_REDIS_URL")
        )
        connection = _connection(stack, redis_url, namespace) if is_connected else None
        with reading() as refusals:
            if demo:
                environment = stack.enter_context(demo_environment(refusals, show_progress))
            else:
                title = name or (connection.options.namespace if connection else str(rules))
                files = Files(rules, requests, items, events, slates)
                environment = Environment(title, files, connection, refusals, show_progress)
                if connection:
                    topics = {"brokers": brokers, "topic_prefix": topic_prefix}
                    environment.kafka = read_settings(
                        WorkerSettings, mapping=mapping, schema_registry=schema_registry, **topics
                    )
            await_kernels([load_rules(None)], lambda methods: None)
            refusals.count = 0  # they are listed, and the rest of the sample is still of use
        shown = {"0.0.0.0": "127.0.0.1", "::": "[::1]"}.get(host, f"[{host}]" if ":" in host else host)
        address = f"http://{shown}:{listener.getsockname()[1]}/?token={quote(access.token, safe='')}"
        typer.echo(f"The console is at {address}\nCtrl-C stops it.")
        serve(environment, access, listener)


def _token() -> str:
    """A variable and no option, since other users of the machine can read a command line."""
    if not (token := os.environ.get("FEEDRANK_CONSOLE_TOKEN")):
        return secrets.token_urlsafe(24)
    if len(token) < _SHORTEST_TOKEN or not (token.isascii() and token.isprintable()) or " " in token:
        fail(
            f"FEEDRANK_CONSOLE_TOKEN: expected at least {_SHORTEST_TOKEN} ASCII characters, with no space",
            status=2,
        )
    return token


def _host_name(typed: str) -> str:
    if "/" in typed or typed.count(":") == 1:
        fail(f"{typed}: expected a host name alone, like console.example.com", status=2)
    return typed.strip("[]").lower()


def _listener(host: str, port: int) -> socket.socket:
    try:
        return socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET)
    except OSError as error:
        fail(f"cannot listen on {host}:{port}: {error.strerror}. Choose another --port or --host")


def _connection(stack: ExitStack, redis_url: str | None, namespace: str | None) -> Connection:
    settings = store_settings(redis_url, namespace)
    try:
        store = stack.enter_context(connected_store(settings, writes=False))
    except typer.Exit:
        typer.echo("With no Redis, run feedrank console --demo, or give --rules FILE.", err=True)
        raise
    nodes = ", ".join(f"{node[0]}:{node[1]}" for node in settings.redis_address.nodes)
    return Connection(
        store, service_options(settings), f"{nodes}, database {settings.redis_address.database}"
    )
