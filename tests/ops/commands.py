from typer.testing import CliRunner

from feedrank.cli import app


def feedrank(*arguments, **options):
    result = CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False, **options)
    result.words = " ".join(result.output.split())  # whatever the width of the terminal
    return result
