"""The schemas that records name, each fetched once, and whether the registry is there to give more."""

import time
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import Any, Protocol

from feedrank.formats.records import AnswerFormat
from feedrank.formats.registry.errors import RegistryError, RegistryUnavailable
from feedrank.formats.registry.frames import SchemaId, framed
from feedrank.formats.registry.own_schemas import flat_slate, own_schema
from feedrank.formats.registry.settings import RegistrySettings
from feedrank.messages import BadInput
lazy from feedrank.formats.registry.avro import AvroSchema
lazy from feedrank.formats.registry.client import Refused, RegistryClient, Source
lazy from feedrank.formats.registry.protobuf import ProtobufSchema

RETRY_SECONDS = 0.5
# For how long a no holds, so that a flood of bad records is no flood of calls.
REFUSAL_SECONDS = 5
_MOST_REFUSALS = 10_000


class Schema(Protocol):
    format: str

    def read(self, body: bytes, kind: str) -> tuple[str, Any]:
        """The full name of its type, and its value. Raises BadInput."""

    def write(self, message: dict[str, Any]) -> bytes: ...


class Registry:
    """For one thread. A call that needs the registry blocks, and raises `RegistryError` or BadInput."""

    def __init__(self, settings: RegistrySettings) -> None:
        try:
            self._client = RegistryClient(settings)
        except ImportError:
            raise RegistryError(f"--schema-registry {_needs('avro', 'protobuf')}") from None
        self.check, self.close = self._client.check, self._client.close
        self.schemas: dict[SchemaId, Schema] = {}
        self._answer_formats: dict[str, AnswerFormat] = {}
        self._refusals: dict[object, tuple[float, BadInput]] = {}
        # Why the last call failed. Until `retry_if_due` clears it, calls fail at once.
        self.outage: str | None = None
        self._failed: Callable[[], object] = self.check
        self._retry_at = 0.0

    def schema(self, schema_id: SchemaId) -> Schema:
        if schema_id not in self.schemas:
            self.schemas[schema_id] = self._ask(schema_id, partial(self._fetch, schema_id))
        return self.schemas[schema_id]

    def answer_format(self, format: str) -> AnswerFormat:
        """Registers the slate's schema in that format."""
        if format not in self._answer_formats:
            self._answer_formats[format] = self._ask(format, partial(self._register_slate, format))
        return self._answer_formats[format]

    def retry_if_due(self) -> None:
        """Repeats the call that failed, since a registry that can be read may still take no writes."""
        if self.outage and time.monotonic() >= self._retry_at:
            self.outage = None
            with suppress(RegistryUnavailable, BadInput):
                self._ask(None, self._failed)

    def _ask[Result](self, question: object, call: Callable[[], Result]) -> Result:
        until, refusal = self._refusals.get(question, (0.0, None))
        if refusal and time.monotonic() < until:
            raise BadInput(refusal.cause, str(refusal))
        if self.outage:
            raise RegistryUnavailable(self.outage)
        try:
            return call()
        except RegistryUnavailable as error:
            self.outage, self._failed, self._retry_at = str(error), call, time.monotonic() + RETRY_SECONDS
            raise
        except BadInput as error:
            if len(self._refusals) >= _MOST_REFUSALS:
                self._refusals.clear()
            if question is not None:
                kept = BadInput(error.cause, str(error))  # without a traceback, which holds the batch
                self._refusals[question] = time.monotonic() + REFUSAL_SECONDS, kept
            raise

    def _fetch(self, schema_id: SchemaId) -> Schema:
        try:
            return _parsed(self._client.source(schema_id), f"schema {schema_id}")
        except Refused as refusal:
            raise BadInput(
                "undecodable", f"cannot get schema {schema_id} from the registry: {refusal}"
            ) from None

    def _register_slate(self, format: str) -> AnswerFormat:
        # Named after the record, not the topic, whose one subject could not hold both formats.
        subject, source = f"feedrank.{format}.Slate", Source(format.upper(), own_schema("slate", format), {})
        try:
            schema_id = self._client.register(subject, source.type, source.text)
        except Refused as refusal:
            raise BadInput(
                "invalid", f"cannot register the answer's schema as {subject}: {refusal}"
            ) from None
        schema = _parsed(source, subject)
        return AnswerFormat(format, lambda packed: framed(schema_id, schema.write(flat_slate(packed))))


def _parsed(source: Source, name: str) -> Schema:
    try:
        if source.type == "AVRO":
            return AvroSchema(name, source.text, source.imports)
        if source.type == "PROTOBUF":
            return ProtobufSchema(name, source.text, source.imports)
    except ImportError:
        raise BadInput("undecodable", f"{name} {_needs(source.type.lower())}") from None
    raise BadInput("undecodable", f"{name} is of the type {source.type}, and only AVRO and PROTOBUF are read")


def _needs(*extras: str) -> str:
    return f"needs the {' or the '.join(extras)} extra: run pip install '.[{extras[0]}]' in feedrank's folder"
