"""What an operator can set, by flag or by FEEDRANK_* variable."""

import re
from pathlib import Path
from typing import Annotated, Literal, NamedTuple, Self

from pydantic import Field, field_validator, model_validator

from feedrank.connecting.kafka_security import KafkaSecurity
from feedrank.formats.mapping import load_mapping
from feedrank.formats.record_reader import RecordReader
from feedrank.formats.registry.registry import Registry
from feedrank.formats.registry.settings import RegistrySettings
from feedrank.messages import Format
from feedrank.state.settings import StoreSettings
from feedrank.worker.replies import ReplySettings

KafkaName = Annotated[str, Field(pattern=r"^[A-Za-z0-9._-]+$", max_length=200)]

_ADDRESS = re.compile(r"(\[[0-9A-Fa-f:]+\]|[A-Za-z0-9._-]+)(:(?P<port>[0-9]+))?")


class Topics(NamedTuple):
    candidates: str
    events: str
    items: str
    slates: str
    dead_letter: str


class WorkerSettings(StoreSettings, KafkaSecurity, ReplySettings, RegistrySettings):
    """Durations are in seconds."""

    brokers: str = "localhost:9092"
    rules: Path | None = None
    mapping: Path | None = None
    topic_prefix: KafkaName = "feed"
    group: KafkaName = "feedrank"
    format: Format = "msgpack"
    session_timeout: float = Field(default=10, ge=1, le=3600)
    create_topics: bool = False
    partitions: int = Field(default=6, ge=1)
    max_batch: int = Field(default=256, ge=1)
    # Kafka ends the wait as soon as a record arrives. librdkafka's mock broker sleeps through it.
    fetch_wait: float = Field(default=0.1, ge=0.001, le=10)
    processes: int = Field(default=1, ge=1, le=256)
    on_store_outage: Literal["hold", "degrade"] = "hold"
    catch_up: float = Field(default=60, gt=0, allow_inf_nan=False)
    # None is the slate lifetime, after which a request can no longer be told from its repeat.
    max_request_age: float | None = Field(default=None, gt=0)
    watchdog: float = Field(default=120, ge=1, le=86400)
    keep_sample: bool = True
    http_host: str = Field(default="127.0.0.1", pattern=r"^[A-Za-z0-9._:-]+$")
    # 0 is any free port, so that workers on one host never clash by default.
    http_port: int = Field(default=0, ge=0, le=65535)

    @field_validator("brokers")
    @classmethod
    def _check_addresses(cls, brokers: str) -> str:
        addresses = [address.strip() for address in brokers.split(",")]
        for address in addresses:
            match = _ADDRESS.fullmatch(address)
            if match is None or int(match["port"] or 0) > 65535:
                raise ValueError("expected host:port, or several with commas between them")
        return ",".join(addresses)

    @model_validator(mode="after")
    def _check_together(self) -> Self:
        # Answers sent to an input would be read back as bad input.
        if clashes := set(self.reply_topics) & (set(self.topics) - {self.topics.slates}):
            raise ValueError(f"{min(clashes)} cannot be a reply topic")
        return self

    def open_reader(self) -> RecordReader:
        """Connects on first use. Raises `RulesError` for the mapping, and `RegistryError`."""
        mapping = load_mapping(self.mapping)
        return RecordReader(self.format, mapping, Registry(self) if self.schema_registry else None)

    @property
    def input_topics(self) -> list[str]:
        return [self.topics.items, self.topics.events, self.topics.candidates]

    @property
    def answer_topics(self) -> list[str]:
        return list(dict.fromkeys([self.topics.slates, *self.reply_topics]))

    @property
    def output_topics(self) -> list[str]:
        return [*self.answer_topics, self.topics.dead_letter]

    @property
    def all_topics(self) -> list[str]:
        return list(dict.fromkeys([*self.topics, *self.reply_topics]))

    @property
    def topics(self) -> Topics:
        return Topics(*(f"{self.topic_prefix}.{name.replace('_', '-')}" for name in Topics._fields))
