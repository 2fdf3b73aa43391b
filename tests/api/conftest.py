import pytest

from tests.api.server import serving
from tests.services import RedisServer


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    """With state in memory. Tests share it, so each uses ids of its own."""
    with serving(tmp_path_factory.mktemp("server")) as server:
        yield server


@pytest.fixture
def own_redis(tmp_path):
    """One that a test may break."""
    with RedisServer(tmp_path / "redis") as redis:
        yield redis
