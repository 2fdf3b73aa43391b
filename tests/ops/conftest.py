import os
import uuid
from contextlib import closing

import pytest

from feedrank.state.format_version import FormatCheck
from feedrank.state.settings import StoreSettings
from feedrank.worker import prepare_topics
from tests.worker.client import Client
from tests.worker.conftest import fresh_settings


@pytest.fixture(autouse=True)
def in_a_folder_of_its_own(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("COLUMNS", "80")
    for name in [name for name in os.environ if name.startswith("FEEDRANK_")]:
        if name != "FEEDRANK_TEST_SERVICES":
            monkeypatch.delenv(name)


@pytest.fixture
def namespace(redis_url, monkeypatch):
    name = f"test-{uuid.uuid4().hex[:8]}"
    monkeypatch.setenv("FEEDRANK_REDIS_URL", redis_url)
    monkeypatch.setenv("FEEDRANK_NAMESPACE", name)
    return name


@pytest.fixture
def used_namespace(namespace):
    with closing(StoreSettings().open_store()) as store:
        FormatCheck(store, namespace).check()
    return namespace


@pytest.fixture
def client(kafka_brokers, namespace, monkeypatch):
    """On new topics, which the commands find through their variables."""
    settings = fresh_settings(kafka_brokers)
    for name in ("brokers", "topic_prefix", "group"):
        monkeypatch.setenv(f"FEEDRANK_{name.upper()}", getattr(settings, name))
    prepare_topics(settings)
    with closing(Client(settings)) as client:
        yield client
