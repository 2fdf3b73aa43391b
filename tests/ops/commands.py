from pathlib import Path

from typer.testing import CliRunner

from feedrank.cli import app


def feedrank(*arguments, **options):
    result = CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False, **options)
    result.words = " ".join(result.output.split())  # whatever the width of the terminal
    return result


def publish(text, *flags, author="ann", name="rules.yaml"):
    Path(name).write_text(text)
    return feedrank("rules", "publish", name, "--author", author, *flags)


def live():
    return feedrank("rules", "history", "--show", "live").stdout
