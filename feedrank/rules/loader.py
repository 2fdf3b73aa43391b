"""From a file, text or mapping to checked rules. Each way raises RulesError with every problem found."""

from collections.abc import Mapping
from importlib.resources import files
from pathlib import Path
from typing import Any

from feedrank.rules.lists import ListSource, files_in
from feedrank.rules.parse.document import MAX_BYTES, ParsedFile
from feedrank.rules.parse.mapping_reader import read_mapping
from feedrank.rules.parse.yaml_reader import read_yaml
from feedrank.rules.problems import Problem, RulesError
from feedrank.rules.ruleset import Rules
from feedrank.rules.validation import validate


def load_rules(path: Path | None = None) -> Rules:
    """None gives the packaged default. A file that cannot be read is a RulesError too."""
    if path is None:
        return parse_rules(default_text(), "default.yaml")
    return parse_rules(read_text(path), str(path))


def default_text() -> str:
    return files("feedrank.rules").joinpath("default.yaml").read_text("utf-8")


def read_text(path: Path) -> str:
    """A YAML file's text, cut just past the limit on its size. Raises RulesError."""
    try:
        with Path(path).open(encoding="utf-8-sig") as file:
            return file.read(MAX_BYTES + 1)
    except OSError as error:
        raise _unreadable(str(path), f"cannot be read ({error.strerror})", "check the path") from None
    except UnicodeDecodeError:
        raise _unreadable(
            str(path), "the file is not UTF-8 text", "save it with the UTF-8 encoding"
        ) from None


def parse_rules(text: str, source: str = "rules", lists: ListSource | None = None) -> Rules:
    """`source` names the text in problems. Unless `lists` reads them, list files are looked for beside it."""
    return _checked(parse_document(text, source), lists or files_in(Path(source).parent))


def _checked(document: ParsedFile, lists: ListSource) -> Rules:
    return Rules(*validate(document, lists), document)


def parse_document(text: str, source: str) -> ParsedFile:
    if len(text.encode(errors="replace")) > MAX_BYTES:
        raise _unreadable(source, "over the limit of 1 MB", "move long lists to files, under lists:")
    return read_yaml(text, source)


def rules_from_mapping(mapping: Mapping[str, Any]) -> Rules:
    """Takes the file's keys. Dates, datetimes and timedeltas may stand in for their text."""
    return _checked(read_mapping(mapping, "rules"), files_in(Path()))


def _unreadable(source: str, cause: str, fix: str) -> RulesError:
    return RulesError([Problem(source, None, None, None, cause, fix)])
