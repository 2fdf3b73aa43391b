"""TLS and SASL for Kafka, and the reason in one line when a connection fails."""

import socket
import ssl
from contextlib import suppress
from typing import Any, Literal, Self
from urllib.parse import urlsplit

from pydantic import FilePath, SecretStr, model_validator

from feedrank.connecting.tls import STRICT_EXTENSIONS
from feedrank.connecting.variables import Variables

_PROBE_SECONDS = 3
_USUAL_PORT = 9092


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

    def client_security(self) -> dict[str, Any]:
        """In librdkafka's terms."""
        protocol = "SSL" if self._tls_context() else "PLAINTEXT"
        options = {
            "security.protocol": f"SASL_{protocol}" if self.kafka_sasl else protocol,
            "ssl.ca.location": self.kafka_ca_file,
            "ssl.certificate.location": self.kafka_cert_file,
            "ssl.key.location": self.kafka_key_file or self.kafka_cert_file,
            "sasl.mechanism": self.kafka_sasl,
            "sasl.username": self.kafka_username,
            "sasl.password": self.kafka_password and self.kafka_password.get_secret_value(),
        }
        return {name: str(value) for name, value in options.items() if value}

    def login_problem(self, brokers: str, client_error: str) -> str | None:
        """From the text of an error of librdkafka's, which has one code for these and for a broken line."""
        if "Authentication failed" in client_error:
            login = "FEEDRANK_KAFKA_USERNAME and FEEDRANK_KAFKA_PASSWORD"
            return f"Kafka at {brokers} refused the login; check {login}"
        if "supported mechanisms" in client_error:
            return f"Kafka at {brokers} does not offer {self.kafka_sasl}; check FEEDRANK_KAFKA_SASL"
        return None

    def connection_problem(self, brokers: str) -> str:
        """librdkafka does not say why it distrusts a certificate, so this asks each broker itself."""
        refusals = filter(None, map(self._refusal, brokers.split(",")))
        return next(refusals, f"no Kafka broker answers at {brokers}; check --brokers")

    def _refusal(self, address: str) -> str | None:
        broker, place = f"Kafka at {address}", urlsplit(f"//{address}")
        try:
            line = socket.create_connection((place.hostname, place.port or _USUAL_PORT), _PROBE_SECONDS)
        except OSError:
            return None
        with line, suppress(OSError):
            try:
                if context := self._tls_context():
                    context.wrap_socket(line, server_hostname=place.hostname).close()
            except ssl.SSLCertVerificationError as error:
                return f"the certificate of {broker} is not trusted: {error.verify_message}"
        return (
            f"{broker} closed the connection, or is silent; check that the port is Kafka's, and that"
            " FEEDRANK_KAFKA_TLS, FEEDRANK_KAFKA_SASL and FEEDRANK_KAFKA_CERT_FILE are as it asks"
        )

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
