import pytest

from feedrank.state.memory import MemoryStore
from feedrank.worker import running
from tests.state.scenario import Feed


@pytest.fixture
def worker(client, settings):
    with running(Feed(MemoryStore()).service, settings) as worker:
        yield worker
