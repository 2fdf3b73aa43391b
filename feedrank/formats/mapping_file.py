"""A mapping as it is typed. It is checked like a rules file, and raises the same error."""

from collections.abc import Iterator
from datetime import tzinfo
from pathlib import Path
from typing import Annotated, Literal

from pydantic import BeforeValidator, ValidationError

from feedrank.messages.event import EVENT_FIELDS
from feedrank.messages.event_types import EVENT_TYPES
from feedrank.messages.request import REQUEST_FIELDS
from feedrank.rules.loader import parse_document, read_text
from feedrank.rules.model.base import Model, findings_of
from feedrank.rules.model.dates import read_zone
from feedrank.rules.model.layers import null_is_no_keys
from feedrank.rules.model.scalars import Reader, Text, choice
from feedrank.rules.problems import Finding, Mistake, RulesError, closest, quoted, suggestion

IGNORED = "ignore"
TRUTH_FIELDS = ("request_id", "relevant", "id", "grade", "subtopic")
ITEM_FIELDS = ("id", "creator", "topics", "embedding", "published_at", "updated_at", "expires_at", "deleted")
_MAY_BE_EMPTY = BeforeValidator(null_is_no_keys)


def _read_separator(value: object) -> str:
    if not isinstance(value, str) or not value:
        raise Mistake(f"expected a separator, not {quoted(value)}", 'put it in quotes, like "|"')
    return value


class Names(Model):
    fields: dict[str, Text] = {}  # noqa: RUF012 (pydantic copies a default)
    lists: dict[str, Annotated[str, Reader(_read_separator, {})]] = {}  # noqa: RUF012
    defaults: dict[str, Text] = {}  # noqa: RUF012


class ItemNames(Names):
    envelope: Annotated[Literal["debezium"], choice(("debezium",))] | None = None


class EventNames(Names):
    types: dict[str, Annotated[str, choice((*EVENT_TYPES, IGNORED))]] = {}  # noqa: RUF012


class RequestNames(Names):
    candidate_fields: dict[str, Text] = {}  # noqa: RUF012


class MappingFile(Model):
    timezone: Annotated[tzinfo, Reader(read_zone, {})] | None = None
    items: Annotated[ItemNames, _MAY_BE_EMPTY] = ItemNames()
    events: Annotated[EventNames, _MAY_BE_EMPTY] = EventNames()
    requests: Annotated[RequestNames, _MAY_BE_EMPTY] = RequestNames()
    truth: Annotated[Names, _MAY_BE_EMPTY] = Names()


def read_mapping_file(path: Path) -> MappingFile:
    """Raises RulesError."""
    document = parse_document(read_text(path), str(path))
    try:
        file = MappingFile.model_validate(document.root.value)
    except ValidationError as error:
        findings = list(findings_of(error))
    else:
        findings = list(_mistakes(file))
    if problems := [*document.problems, *map(document.locate, findings)]:
        raise RulesError(problems)
    return file


def _mistakes(file: MappingFile) -> Iterator[Finding]:
    for section, known in (("events", EVENT_FIELDS), ("requests", REQUEST_FIELDS), ("truth", TRUTH_FIELDS)):
        names: Names = getattr(file, section)
        for key in ("fields", "lists", "defaults"):
            for ours, theirs in getattr(names, key).items():
                if ours not in known and not (section == "requests" and ours.startswith("context.")):
                    fix = (
                        _swap(ours, theirs)
                        if key == "fields" and theirs in known
                        else suggestion(ours, known)
                    )
                    yield Finding(
                        (section, key, ours), f"{quoted(ours)} is not a field of {section}", fix, on_key=True
                    )
    if file.items.defaults:
        cause = "a default would also overwrite the field at each update that leaves it out"
        yield Finding(("items", "defaults"), cause, "use default(field, 0) in the rules", on_key=True)
    # Items and candidates may have fields of any name, so only what is plainly a slip is refused.
    open_ended = {
        ("items", "fields"): file.items.fields,
        ("requests", "candidate_fields"): file.requests.candidate_fields,
    }
    for path, fields in open_ended.items():
        known = (*ITEM_FIELDS, "score", "payload")
        for ours, theirs in fields.items():
            if ours not in known and theirs in known and theirs not in fields:
                yield Finding(
                    (*path, ours), f"this would take {theirs} away", _swap(ours, theirs), on_key=True
                )
            elif ours not in known and sorted(ours.lower()) == sorted(near := closest(ours, known) or ""):
                yield Finding(
                    (*path, ours), f"{quoted(ours)} looks misspelt", f"did you mean {near}?", on_key=True
                )


def _swap(ours: str, theirs: str) -> str:
    return f"feedrank's name comes first: write {theirs}: {ours}"
