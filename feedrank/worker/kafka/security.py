"""TLS and SASL for Kafka, and the reason in one line when a connection fails."""

import asyncio
import logging
import ssl
from typing import Any, Literal, Self

import faust
from aiokafka.conn import collect_hosts, create_conn
from aiokafka.errors import (
    IllegalSaslStateError,
    KafkaError,
    SaslAuthenticationFailed,
    UnsupportedSaslMechanismError,
)
from aiokafka.protocol.metadata import MetadataRequest
from faust.types.auth import CredentialsT
from pydantic import FilePath, SecretStr, model_validator

from feedrank.state.redis.link import STRICT_EXTENSIONS
from feedrank.state.settings import Variables

_PROBE_MS = 3000


def _holds_no_login(record: logging.LogRecord) -> bool:
    return not any(type(part).__name__.startswith("SaslAuthenticate") for part in record.args or ())


# At the debug level, aiokafka logs every request and response, passwords included.
logging.getLogger("aiokafka.conn").addFilter(_holds_no_login)


class KafkaSecurity(Variables):
    """TLS is on once a certificate or SASL is set, so that no password travels in the clear unasked."""

    kafka_tls: bool | None = None
    kafka_ca_file: FilePath | None = None
    kafka_cert_file: FilePath | None = None
    kafka_key_file: FilePath | None = None
    kafka_sasl: Literal["PLAIN", "SCRAM-SHA-256", "SCRAM-SHA-512"] | None = None
    kafka_username: str | None = None
    kafka_password: SecretStr | None = None

    @model_validator(mode="after")
    def _check_security(self) -> Self:
        login = self.kafka_sasl, self.kafka_username, self.kafka_password
        if any(login) and not all(login):
            raise ValueError(
                "set FEEDRANK_KAFKA_SASL, FEEDRANK_KAFKA_USERNAME and FEEDRANK_KAFKA_PASSWORD together"
            )
        if self.kafka_tls is False and (self.kafka_ca_file or self.kafka_cert_file):
            raise ValueError("a certificate is set for Kafka, but FEEDRANK_KAFKA_TLS is off")
        if self.kafka_key_file and not self.kafka_cert_file:
            raise ValueError("FEEDRANK_KAFKA_KEY_FILE needs FEEDRANK_KAFKA_CERT_FILE")
        try:
            self._tls_context()
        except OSError as error:
            raise ValueError(
                f"Kafka's CA, certificate or key file is not usable, unencrypted PEM: {error}"
            ) from None
        return self

    def aiokafka_options(self) -> dict[str, Any]:
        """Keyword arguments for aiokafka's consumer, producer and admin client."""
        context = self._tls_context()
        options = {"security_protocol": "SSL" if context else "PLAINTEXT", "ssl_context": context}
        if self.kafka_password is None:
            return options
        return options | {
            "security_protocol": f"SASL_{options['security_protocol']}",
            "sasl_mechanism": self.kafka_sasl,
            "sasl_plain_username": self.kafka_username,
            "sasl_plain_password": self.kafka_password.get_secret_value(),
        }

    def faust_credentials(self) -> CredentialsT | None:
        """For the `broker_credentials` of a Faust app."""
        context = self._tls_context()
        if self.kafka_password is None:
            return faust.SSLCredentials(context) if context else None
        return faust.SASLCredentials(
            username=self.kafka_username,
            password=self.kafka_password.get_secret_value(),
            mechanism=self.kafka_sasl,
            ssl_context=context,
        )

    async def connection_problem(self, brokers: str) -> str:
        """One line, for after a `KafkaConnectionError`: aiokafka raises that whatever the cause was."""
        probes = (self._refusal(host, port) for host, port, _ in collect_hosts(brokers, randomize=False))
        refusals = filter(None, await asyncio.gather(*probes))
        return next(refusals, f"no Kafka broker answers at {brokers}; check --brokers")

    async def _refusal(self, host: str, port: int) -> str | None:
        broker = f"Kafka at {host}:{port}"
        try:
            connection = await create_conn(
                host, port, request_timeout_ms=_PROBE_MS, **self.aiokafka_options()
            )
            try:
                await connection.send(MetadataRequest([]))
            finally:
                connection.close()
        except ssl.SSLCertVerificationError as error:
            return f"the certificate of {broker} is not trusted: {error.verify_message}"
        except SaslAuthenticationFailed:
            return f"{broker} refused the login; check FEEDRANK_KAFKA_USERNAME and FEEDRANK_KAFKA_PASSWORD"
        except UnsupportedSaslMechanismError, IllegalSaslStateError:
            return f"{broker} does not offer {self.kafka_sasl}; check FEEDRANK_KAFKA_SASL"
        except KafkaError, ssl.SSLError, ConnectionResetError:
            return (
                f"{broker} closed the connection; check that the port is Kafka's, and that"
                " FEEDRANK_KAFKA_TLS, FEEDRANK_KAFKA_SASL and FEEDRANK_KAFKA_CERT_FILE are as it asks"
            )
        except OSError:
            pass  # nobody is there
        return None

    def _tls_context(self) -> ssl.SSLContext | None:
        implied = self.kafka_ca_file or self.kafka_cert_file or self.kafka_sasl
        if not (implied if self.kafka_tls is None else self.kafka_tls):
            return None
        context = ssl.create_default_context(cafile=self.kafka_ca_file)
        context.verify_flags &= ~STRICT_EXTENSIONS
        if self.kafka_cert_file:
            # With no password given, OpenSSL would ask for one on the terminal.
            context.load_cert_chain(self.kafka_cert_file, self.kafka_key_file, password="")
        return context
