"""How the client reaches Kafka: by keyword, or by the FEEDRANK_* variables that a worker reads."""

from typing import Any, Literal

from pydantic import Field

from feedrank.connecting.kafka_security import KafkaSecurity
from feedrank.connecting.librdkafka import COMMON_CONFIG


class ClientSettings(KafkaSecurity):
    brokers: str = Field(default="localhost:9092", min_length=1)
    topic_prefix: str = Field(default="feed", pattern=r"^[A-Za-z0-9._-]+$")
    reply_topic: str | None = Field(default=None, pattern=r"^[A-Za-z0-9._-]+$")
    reply_partition: int | None = Field(default=None, ge=0)
    fallback_size: int = Field(default=10, ge=0)
    connect_timeout: float = Field(default=10, ge=0, le=3600)
    # Any of librdkafka's own, which win. They may hold secrets.
    kafka_options: dict[str, Any] = Field(default={}, repr=False)

    def topic(self, name: Literal["candidates", "events", "items", "slates"]) -> str:
        return f"{self.topic_prefix}.{name}"

    def config(self, own: dict[str, Any]) -> dict[str, Any]:
        """For one of librdkafka's clients."""
        common = COMMON_CONFIG | {"bootstrap.servers": self.brokers, "client.id": "feedrank-client"}
        return common | self.client_security() | own | self.kafka_options
