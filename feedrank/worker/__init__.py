"""The Kafka worker: requests, events and items in; slates and dead letters out; at least once."""

from feedrank.worker.errors import WorkerError
from feedrank.worker.kafka.topics import prepare_topics
from feedrank.worker.settings import Topics, WorkerSettings
lazy from feedrank.worker.runner import Worker, running

__all__ = ["Topics", "Worker", "WorkerError", "WorkerSettings", "prepare_topics", "running"]
