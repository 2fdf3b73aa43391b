import pytest

from feedrank.rules import load_rules
from feedrank.service import Service
from feedrank.state.memory import MemoryStore
from feedrank.worker import prepare_topics, running
from tests.worker.conftest import fresh_settings


def reaching(settings):
    """The keywords for a client of this worker."""
    return {"brokers": settings.brokers, "topic_prefix": settings.topic_prefix}


def working(settings):
    return running(Service(MemoryStore(), load_rules(None)), settings)


def with_topics(brokers, **changes):
    prepare_topics(settings := fresh_settings(brokers, **changes))
    return settings


@pytest.fixture(scope="module")
def served(kafka_brokers):
    """The settings of a running worker. It takes records for JSON unless they say otherwise."""
    settings = with_topics(kafka_brokers, format="json", reply_topics="client-tests.replies")
    with working(settings):
        yield settings


@pytest.fixture
def unserved(kafka_brokers):
    """The settings of topics that no worker reads yet."""
    return with_topics(kafka_brokers)
