import pytest

from feedrank.intents.storage import load_model
from tests.intents.shop import trained


@pytest.fixture(scope="session")
def model_file(tmp_path_factory):
    return trained(tmp_path_factory.mktemp("shop"))


@pytest.fixture(scope="session")
def model(model_file):
    return load_model(model_file)
