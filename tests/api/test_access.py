"""Who may call the server."""

import pytest

from feedrank.api.access import allowed_address
from feedrank.api.settings import ServeSettings
from feedrank.worker.errors import WorkerError
from tests.api.server import asking, serving

TOKEN = "a-token-of-some-length"


@pytest.mark.parametrize("host", ["0.0.0.0", "::", "0"])
def test_only_loopback_goes_without_a_token(host):
    with pytest.raises(WorkerError, match="FEEDRANK_SERVE_TOKEN"):
        allowed_address(host, 1, None)
    assert allowed_address(host, 1, ServeSettings(serve_token=TOKEN).serve_token).port == 1
    assert allowed_address("127.0.0.1", 1, None) == ("127.0.0.1", 1)


@pytest.mark.parametrize("token", [" ", "short", "sixteen or more with spaces"])
def test_a_weak_token_is_refused_and_not_quoted(token):
    with pytest.raises(ValueError, match="16 or more") as error:
        ServeSettings(serve_token=token)
    assert repr(token) not in str(error.value)


@pytest.mark.slow
@pytest.mark.parametrize(
    "headers",
    [
        {"Origin": "https://other.example"},
        {"Origin": "null"},
        {"Origin": "http://127.0.0.1:1"},
        {"Host": "other.example", "Origin": "http://other.example"},
        {"Host": "localhost.other.example"},
        {"Host": "[::1"},
    ],
)
def test_a_page_of_another_site_can_neither_write_nor_read(server, headers):
    assert server.post("items", [{"id": "safe", "deleted": True}], headers).status == 403
    assert server.call("GET", "/metrics", None, headers).status == 403
    assert server.post("rerank", asking(1, "safe")).ids == ["safe"]


@pytest.mark.slow
@pytest.mark.parametrize("host", ["localhost:8080", "127.0.0.1", "[::1]:8080"])
def test_every_name_of_loopback_works(server, host):
    assert server.post("rerank", asking(1), {"Host": host, "Origin": f"http://{host}"}).status == 200


@pytest.mark.slow
def test_with_a_token_only_probes_and_docs_are_open(tmp_path):
    with serving(tmp_path, FEEDRANK_SERVE_TOKEN=f"{TOKEN}\n") as server:
        for given in ("", "Bearer", f"Bearer {TOKEN}x", f"Basic {TOKEN}", "Bearer \xe9"):
            reply = server.post("items", [{"id": "a", "deleted": True}], {"Authorization": given})
            assert (reply.status, reply.headers["WWW-Authenticate"]) == (401, "Bearer")
        right = {"Authorization": f"Bearer {TOKEN}", "Host": "feedrank.example"}
        assert server.post("rerank", asking(1, "a"), right).ids == ["a"]
        assert (server.get("/metrics")[0], server.call("GET", "/metrics", None, right).status) == (401, 200)
        assert {server.get(path)[0] for path in ("/healthz", "/readyz", "/docs", "/openapi.json")} == {200}
    assert TOKEN not in server.log.read_text()
