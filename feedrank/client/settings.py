"""How the client reaches Kafka: by keyword, or by the FEEDRANK_* variables that a worker reads."""

from typing import Any, Literal, Self

from pydantic import Field, FilePath, SecretStr, model_validator
from pydantic_settings import BaseSettings, SettingsConfigDict


class ClientSettings(BaseSettings):
    """TLS is on once a certificate or SASL is set, so that no password travels in the clear unasked."""

    model_config = SettingsConfigDict(
        env_prefix="FEEDRANK_", env_ignore_empty=True, frozen=True, hide_input_in_errors=True
    )

    brokers: str = Field(default="localhost:9092", min_length=1)
    topic_prefix: str = Field(default="feed", pattern=r"^[A-Za-z0-9._-]+$")
    reply_topic: str | None = Field(default=None, pattern=r"^[A-Za-z0-9._-]+$")
    reply_partition: int | None = Field(default=None, ge=0)
    fallback_size: int = Field(default=10, ge=0)
    connect_timeout: float = Field(default=10, ge=0, le=3600)
    kafka_tls: bool | None = None
    kafka_ca_file: FilePath | None = None
    kafka_cert_file: FilePath | None = None
    kafka_key_file: FilePath | None = None
    kafka_sasl: Literal["PLAIN", "SCRAM-SHA-256", "SCRAM-SHA-512"] | None = None
    kafka_username: str | None = None
    kafka_password: SecretStr | None = None
    # Any of librdkafka's own, which win. They may hold secrets.
    kafka_options: dict[str, Any] = Field(default={}, repr=False)

    @model_validator(mode="after")
    def _check_security(self) -> Self:
        login = self.kafka_sasl, self.kafka_username, self.kafka_password
        if any(login) and not all(login):
            raise ValueError("set kafka_sasl, kafka_username and kafka_password together")
        if self.kafka_tls is False and (self.kafka_ca_file or self.kafka_cert_file):
            raise ValueError("a certificate is set for Kafka, but kafka_tls is off")
        return self

    def topic(self, name: Literal["candidates", "events", "items", "slates"]) -> str:
        return f"{self.topic_prefix}.{name}"

    def config(self, own: dict[str, Any]) -> dict[str, Any]:
        """For one of librdkafka's clients."""
        common = {
            "bootstrap.servers": self.brokers,
            "client.id": "feedrank-client",
            "allow.auto.create.topics": False,
            "log_level": 0,  # its errors come by callback
            "enable.metrics.push": False,
            "socket.nagle.disable": True,
            "socket.keepalive.enable": True,
            "reconnect.backoff.max.ms": 1000,
            "retry.backoff.ms": 20,
            "retry.backoff.max.ms": 500,
        }
        return common | self._security() | own | self.kafka_options

    def _security(self) -> dict[str, str]:
        implied = self.kafka_ca_file or self.kafka_cert_file or self.kafka_sasl
        protocol = "SSL" if (implied if self.kafka_tls is None else self.kafka_tls) else "PLAINTEXT"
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
