import os
import sys
from contextlib import ExitStack, closing

import pytest

from feedrank.rules.model.scorers import scorer_named
from feedrank.state.memory import MemoryStore
from feedrank.state.settings import StoreSettings
from tests.services import Unavailable, running_kafka, running_redis
from tests.services.certificates import Certificates
lazy from tests.state.scenario import Feed  # the environment of `make test-dsi` lacks what it imports

SERVER_FIXTURES = {"kafka_brokers", "redis_url", "node", "certificates"}


def pytest_collection_modifyitems(items):
    for item in items:
        if SERVER_FIXTURES.intersection(item.fixturenames):
            item.add_marker(pytest.mark.slow)


@pytest.fixture(scope="session")
def kafka_brokers():
    """The `host:port` of a real broker that all tests share. It creates no topic by itself."""
    yield from _started_or_skipped(running_kafka())


@pytest.fixture(scope="session")
def redis_url():
    """The URL of a real Redis that all tests share. Flush it before relying on what it holds."""
    yield from _started_or_skipped(running_redis())


def _started_or_skipped(service):
    try:
        with service as address:
            yield address
    except Unavailable as reason:
        pytest.skip(f"no Docker engine, and {reason}")


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    return _fail_skip_in_ci((yield))


@pytest.hookimpl(wrapper=True)
def pytest_make_collect_report():
    return _fail_skip_in_ci((yield))


def _fail_skip_in_ci(report):
    if os.environ.get("CI") == "true" and report.skipped and not hasattr(report, "wasxfail"):
        _, _, reason = report.longrepr
        report.outcome = "failed"
        report.longrepr = f"CI must run every test. {reason}"
    return report


@pytest.hookimpl(wrapper=True)
def pytest_runtest_setup():
    return (yield from _skip_if_unavailable())


@pytest.hookimpl(wrapper=True)
def pytest_runtest_call():
    return (yield from _skip_if_unavailable())


def _skip_if_unavailable():
    try:
        return (yield)
    except Unavailable as reason:
        pytest.skip(str(reason))


@pytest.fixture(scope="session")
def certificates(tmp_path_factory):
    return Certificates(tmp_path_factory.mktemp("certificates"))


@pytest.fixture(scope="session")
def story_in_memory():
    return Feed(MemoryStore()).story()


@pytest.fixture
def open_store():
    with ExitStack() as stores:
        yield lambda url, **settings: stores.enter_context(
            closing(StoreSettings(redis_url=url, **settings).open_store())
        )


@pytest.fixture
def install_package(tmp_path, monkeypatch):
    """Installs a module with scorers, for this process and its children. `scorers` names its functions."""
    modules = []

    def install(module, code, scorers):
        (tmp_path / f"{module}.py").write_text(code)
        (info := tmp_path / f"{module}-1.dist-info").mkdir()
        (info / "METADATA").write_text(f"Metadata-Version: 2.1\nName: {module}\nVersion: 1\n")
        lines = (f"{name} = {module}:{function}\n" for name, function in scorers.items())
        (info / "entry_points.txt").write_text("[feedrank.scorers]\n" + "".join(lines))
        monkeypatch.syspath_prepend(tmp_path)
        monkeypatch.setenv("PYTHONPATH", str(tmp_path))
        modules.append(module)

    yield install
    for module in modules:
        sys.modules.pop(module, None)
    scorer_named.cache_clear()
