"""The `feedrank` command. The subcommands import lazily what they run on, so that --help is quick."""

import gc

import typer

from feedrank.cli import dead_letters, dsi, experiments, intents, rules, state, user
from feedrank.cli.compare import compare
from feedrank.cli.compile import compile_all
from feedrank.cli.console import console
from feedrank.cli.demo import demo
from feedrank.cli.evaluate import evaluate
from feedrank.cli.explain import explain
from feedrank.cli.load import load
from feedrank.cli.record import record
from feedrank.cli.rerank import rerank
from feedrank.cli.serve import serve
from feedrank.cli.tune import tune
from feedrank.cli.worker import worker

app = typer.Typer(
    help="Rerank a feed: diversity, novelty and business rules, solved together.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)
for command in (demo, worker, serve, console, load, rerank, explain, record, evaluate, compare, tune):
    app.command()(command)
app.command("compile")(compile_all)
app.add_typer(rules.app, name="rules")
app.add_typer(dead_letters.app, name="dead-letters")
app.add_typer(user.app, name="user")
app.add_typer(state.app, name="state")
app.add_typer(experiments.app, name="experiments")
app.add_typer(intents.app, name="intents")
app.add_typer(dsi.app, name="dsi")


def main() -> None:
    # Messages hold no cycles, and at the default the collector takes a tenth of a command's time.
    gc.set_threshold(50_000)
    app(prog_name="feedrank")
