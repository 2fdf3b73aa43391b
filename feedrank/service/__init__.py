"""Read state, rerank, record: written once, for Kafka, files and Python callers."""

from feedrank.service.batch import Answer
from feedrank.service.options import Options
from feedrank.service.service import Service
from feedrank.state.users.retention import Retention

__all__ = ["Answer", "Options", "Retention", "Service"]
