from contextlib import ExitStack, closing

import pytest

from tests.services.registry_server import RegistryServer
from tests.services.stand_in_registry import StandInRegistry
from tests.worker.conftest import fresh_settings
from tests.worker.schemas.writers import Writers


@pytest.fixture(scope="session")
def real_registry(tmp_path_factory):
    with RegistryServer(tmp_path_factory.mktemp("registry")) as server:
        yield server


@pytest.fixture
def stand_in():
    with StandInRegistry() as server:
        yield server


@pytest.fixture(params=["stand_in", pytest.param("real_registry", marks=pytest.mark.slow)])
def registry(request):
    return request.getfixturevalue(request.param)


@pytest.fixture
def writers(registry):
    with closing(Writers(registry.url)) as writers:
        yield writers


@pytest.fixture
def with_mapping(tmp_path):
    def changed(settings, text):
        (path := tmp_path / "mapping.yaml").write_text(text)
        return settings.model_copy(update={"mapping": path})

    return changed


@pytest.fixture
def open_reader(registry, with_mapping):
    settings = fresh_settings("unused", schema_registry=registry.url)
    with ExitStack() as readers:
        yield lambda mapping="{}": readers.enter_context(
            closing(with_mapping(settings, mapping).open_reader())
        )
