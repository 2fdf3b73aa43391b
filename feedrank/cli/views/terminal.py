"""Writing to the terminal. Text from rules, items and requests must stay text there."""

import unicodedata
from typing import NoReturn

import typer

_UNSAFE_CATEGORIES = {"Cc", "Cs", "Zl", "Zp"}
# These reorder the text around them. Other format characters, such as joiners, belong to scripts and emoji.
_DIRECTION_CONTROLS = set("\u202a\u202b\u202c\u202d\u202e\u2066\u2067\u2068\u2069")


def printable(text: str) -> str:
    """The text on one line, with control characters spelled out as escapes.

    Brackets are left alone, so give Rich `Text(printable(text))`, never the bare string.
    """
    return text if text.isprintable() else "".join(map(_visible, text))


def _visible(character: str) -> str:
    if character in _DIRECTION_CONTROLS or unicodedata.category(character) in _UNSAFE_CATEGORIES:
        return character.encode("unicode_escape").decode()
    return character


def fail(message: str, status: int = 1) -> NoReturn:
    """End the command with the message on stderr. Its line breaks are kept."""
    for line in message.split("\n"):
        typer.echo(printable(line), err=True)
    raise typer.Exit(status)
