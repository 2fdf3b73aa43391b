"""Calls to the registry, through confluent-kafka's client, and what each way of failing means."""

import ssl
from collections.abc import Callable
from typing import Any, NamedTuple

from confluent_kafka.schema_registry import Schema, SchemaRegistryClient
from confluent_kafka.schema_registry.error import SchemaRegistryError

from feedrank.connecting.tls import STRICT_EXTENSIONS
from feedrank.formats.registry.errors import RegistryError, RegistryUnavailable
from feedrank.formats.registry.frames import SchemaId
from feedrank.formats.registry.settings import RegistrySettings

TIMEOUT_SECONDS = 5  # shared among the URLs
_UNAUTHORIZED, _NOT_FOUND = 401, 404
_REFUSALS = {403, 404, 409, 422}


class Refused(Exception):
    """The registry itself says no to this schema. The text says how."""


class Source(NamedTuple):
    type: str  # AVRO, PROTOBUF or JSON
    text: str
    imports: dict[str, str]  # by name, the texts of all that it refers to, each after its own imports


class RegistryClient:
    """Each call blocks, and raises `RegistryError` or `Refused`."""

    def __init__(self, settings: RegistrySettings) -> None:
        self.name = f"the schema registry at {settings.schema_registry}"
        options = settings.registry_options()
        timeout = TIMEOUT_SECONDS / len(options["url"].split(","))
        self._client: Any = SchemaRegistryClient({**options, "timeout": timeout, "max.retries": 0})
        # No option reaches the TLS context, which the client has yet to use.
        self._client._rest_client.verify.verify_flags &= ~STRICT_EXTENSIONS

    def check(self) -> None:
        """That the address and the login are right."""
        try:
            if not isinstance(self._call(self._client.get_schema_types), list):
                raise self._not_a_registry()
        except Refused as refusal:
            raise RegistryError(f"{self.name} does not list its types of schema: {refusal}") from None

    def source(self, schema_id: SchemaId) -> Source:
        if isinstance(schema_id, int):
            schema = self._call(lambda: self._client.get_schema(schema_id))
        else:
            schema = self._call(lambda: self._client.get_schema_by_guid(str(schema_id)))
        imports: dict[str, str] = {}
        self._add_imports(schema, imports, set())
        return Source(schema.schema_type or "AVRO", self._text_of(schema), imports)

    def register(self, subject: str, type: str, text: str) -> int:
        """Looks it up first, which a user who may not write can do too."""
        schema = Schema(text, type)
        try:
            return self._call(lambda: int(self._client.lookup_schema(subject, schema).schema_id))
        except Refused:
            return self._call(lambda: int(self._client.register_schema(subject, schema)))

    def close(self) -> None:
        self._client.close()

    def _add_imports(self, schema: Any, imports: dict[str, str], met: set[str]) -> None:
        for reference in schema.references or ():
            if reference.name not in met:
                met.add(reference.name)
                found = self._version(reference.subject, reference.version)
                self._add_imports(found, imports, met)
                imports[reference.name] = self._text_of(found)

    def _version(self, subject: str, version: int) -> Any:
        return self._call(lambda: self._client.get_version(subject, version, deleted=True).schema)

    def _text_of(self, schema: Any) -> str:
        if not isinstance(schema.schema_str, str):
            self._client.clear_caches()
            raise self._not_a_registry()
        return schema.schema_str

    def _call[Result](self, call: Callable[[], Result]) -> Result:
        """No error quotes the server, since a proxy's page may repeat the request's headers."""
        try:
            return call()
        except SchemaRegistryError as error:
            raise self._meaning_of(error.http_status_code, error.error_code) from None
        except ValueError, TypeError, AttributeError, KeyError:
            raise self._not_a_registry() from None
        except Exception as error:
            raise RegistryUnavailable(self._connection_problem(error)) from None

    def _meaning_of(self, status: int, code: object) -> Exception:
        if status == _UNAUTHORIZED:
            login = "FEEDRANK_SCHEMA_REGISTRY_USERNAME and FEEDRANK_SCHEMA_REGISTRY_PASSWORD"
            return RegistryError(f"{self.name} refused the login; check {login}")
        # The registry adds two digits of its own to the status. A bare 404 is a proxy that has lost it.
        is_own = isinstance(code, int) and (code // 100 == status or code == status != _NOT_FOUND)
        if status in _REFUSALS and is_own:
            verdict = "it is not there" if status == _NOT_FOUND else "the registry refuses"
            return Refused(f"{verdict} (error {code})")
        return RegistryUnavailable(f"{self.name} answers with HTTP status {status}")

    def _not_a_registry(self) -> RegistryUnavailable:
        return RegistryUnavailable(f"{self.name} does not answer as a registry does; check --schema-registry")

    def _connection_problem(self, error: BaseException) -> str:
        cause: BaseException | None = error
        while cause and not isinstance(cause, ssl.SSLError):
            cause = cause.__cause__ or cause.__context__
        if isinstance(cause, ssl.SSLCertVerificationError):
            return f"the certificate of {self.name} is not trusted: {cause.verify_message}"
        if isinstance(cause, ssl.SSLError):
            variable = "FEEDRANK_SCHEMA_REGISTRY_CERT_FILE"
            return f"TLS with {self.name} failed ({cause.reason}); check the URL's https, and {variable}"
        return f"{self.name} does not answer ({type(error).__name__})"
