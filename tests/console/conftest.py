from contextlib import ExitStack

import pytest
from playwright.sync_api import expect

from feedrank.service.warm_up import compile_kernels
from tests.console import menu
from tests.console.serving import chromium, on_files, serving
from tests.console.window import Window
from tests.ops.conftest import client, in_a_folder_of_its_own, namespace, used_namespace  # noqa: F401

_PATIENCE_MS = 60_000


@pytest.fixture
def start(tmp_path):
    """Starts a console on files. Those that are not given are the menu's."""
    with ExitStack() as stack:

        def start(rules=menu.RULES, access=None, **given):
            messages = {"requests": menu.REQUESTS, "items": menu.ITEMS, "events": menu.EVENTS} | given
            return stack.enter_context(serving(on_files(tmp_path, rules, **messages), **access or {}))

        yield start


@pytest.fixture
def console(start):
    return start()


# Not for the session: while Playwright runs, this thread cannot start another event loop.
@pytest.fixture(scope="module")
def browser():
    expect.set_options(timeout=_PATIENCE_MS)
    with chromium() as browser:
        compile_kernels(["mmr", "none"])  # which on a new machine takes longer than a page is waited for
        yield browser


@pytest.fixture
def open_window(browser):
    """Each is another person's. None may throw, break the page's policy or ask another site for anything."""
    faults = []
    with ExitStack() as stack:

        def open_window(console, address=None, **options):
            context = stack.enter_context(
                browser.new_context(viewport={"width": 1366, "height": 768}, **options)
            )
            context.set_default_timeout(_PATIENCE_MS)
            page, own = context.new_page(), (f"http://127.0.0.1:{console.port}/", "data:")
            page.on("pageerror", faults.append)
            page.on(
                "console", lambda message: "Security Policy" in message.text and faults.append(message.text)
            )
            page.on("request", lambda request: request.url.startswith(own) or faults.append(request.url))
            page.goto(address or console.address)
            return Window(page)

        yield open_window
    assert faults == []


@pytest.fixture
def window(console, open_window):
    window = open_window(console)
    window.shows("Draft", menu.UNCAPPED)
    return window
