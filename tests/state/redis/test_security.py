import re
import socket
import ssl
from pathlib import Path

import pytest

from feedrank.state.format_version import FormatCheck
from feedrank.state.store import StoreUnavailable
from tests.services.process import HOST
from tests.services.redis_setups import Cluster, Node, Watched
from tests.state.scenario import Feed, feedrank, one_line

PASSWORD, ADMIN_PASSWORD = "s3cret/for@feed", "s3cret-of-admin"
MANUAL = (Path(__file__).parents[3] / "docs/connections.md").read_text()
SERVER_ACL, SENTINEL_ACL = (
    line.replace("PASSWORD", PASSWORD).split()
    for line in re.findall(r"^ACL SETUSER .*", MANUAL, re.MULTILINE)
)


@pytest.fixture
def secured(certificates):
    return {"certificates": certificates, "password": ADMIN_PASSWORD}


@pytest.fixture
def login(certificates):
    return {"redis_username": "feedrank", "redis_password": PASSWORD, "redis_ca_file": certificates.authority}


@pytest.fixture
def node(tmp_path, secured):
    with Node(tmp_path, **secured) as node:
        node.ask(*SERVER_ACL)
        yield node


def use_everything(store):
    FormatCheck(store, "feedrank").check()
    return Feed(store).story()


@pytest.mark.parametrize("program", ["redis-server", "valkey-server"])
def test_the_acl_in_the_manual_is_enough_and_has_nothing_to_spare(
    program, tmp_path, secured, login, open_store, story_in_memory
):
    with Node(tmp_path, program, **secured) as node:
        node.ask(*SERVER_ACL)
        assert use_everything(open_store(f"rediss://{node.address}", **login)) == story_in_memory
        for grant in (word for word in SERVER_ACL if word.startswith("+")):
            node.ask("FLUSHALL")
            node.ask("SCRIPT", "FLUSH")
            node.ask(*SERVER_ACL, f"-{grant[1:]}")
            with pytest.raises(StoreUnavailable, match=r"permissions|can't run|ACL failure"):
                use_everything(open_store(f"rediss://{node.address}", **login))


def test_a_cluster_with_tls_and_the_acl(tmp_path, secured, login, open_store, story_in_memory):
    with Cluster(tmp_path, **secured) as cluster:
        for node in cluster.nodes:
            node.ask(*SERVER_ACL, "+cluster|slots")
        assert use_everything(open_store(cluster.url, **login)) == story_in_memory


def test_sentinels_with_tls_and_the_acl(tmp_path, secured, login, open_store, story_in_memory):
    with Watched(tmp_path, **secured) as watched:
        watched.primary.ask(*SERVER_ACL)
        for sentinel in watched.sentinels:
            sentinel.ask(*SENTINEL_ACL)
        assert "refused the login" in one_line(feedrank("user", "show", "u", redis_url=watched.url, **login))
        login |= {"redis_sentinel_username": "feedrank", "redis_sentinel_password": PASSWORD}
        assert use_everything(open_store(watched.url, **login)) == story_in_memory


def test_a_client_certificate_is_sent(tmp_path, certificates):
    with Node(tmp_path, certificates=certificates, config={"tls-auth-clients": "yes"}) as node:
        settings = {"redis_url": f"rediss://{node.address}", "redis_ca_file": certificates.authority}
        assert "certificate" in one_line(feedrank("user", "forget", "u", **settings))
        settings |= {"redis_cert_file": certificates.client, "redis_key_file": certificates.client_key}
        assert feedrank("user", "forget", "u", **settings).exit_code == 0


def test_the_login_and_a_database_may_be_in_the_url(node, certificates):
    node.ask(*SERVER_ACL, "+select")
    url = f"rediss://feedrank:{PASSWORD}@{node.address}/2"
    assert feedrank("user", "forget", "u", redis_url=url, redis_ca_file=certificates.authority).exit_code == 0


def test_each_mistake_gives_one_line_with_no_secret(node, login, certificates):
    mistakes = [
        ({"redis_ca_file": ""}, "is not trusted"),
        ({"redis_ca_file": certificates.stranger}, "is not trusted"),
        ({"redis_ca_file": __file__}, "check the certificates"),
        ({"redis_url": f"rediss://localhost:{node.port}"}, "Hostname mismatch"),
        ({"redis_url": node.url, "redis_ca_file": ""}, "wants TLS"),
        ({"redis_password": "s3cret-but-wrong"}, "refused the login"),
        ({"redis_username": "", "redis_password": ""}, "refused the login"),
        ({"namespace": "other"}, "no permissions"),
    ]
    for changes, words in mistakes:
        settings = {"redis_url": f"rediss://{node.address}", **login, **changes}
        line = one_line(feedrank("user", "forget", "u", **settings))
        assert words in line
        assert "s3cret" not in line


def test_the_test_authority_is_one_that_python_refuses_by_default(node, certificates):
    context = ssl.create_default_context(cafile=certificates.authority)
    with socket.create_connection((HOST, node.port)) as plain, pytest.raises(ssl.SSLCertVerificationError):
        context.wrap_socket(plain, server_hostname=HOST)


def test_an_expired_certificate_is_refused(tmp_path, certificates):
    expired = {"tls-cert-file": certificates.expired, "tls-key-file": certificates.expired_key}
    with Node(tmp_path, certificates=certificates, config=expired) as node:
        settings = {"redis_url": f"rediss://{node.address}", "redis_ca_file": certificates.authority}
        assert "certificate has expired" in one_line(feedrank("user", "show", "u", **settings))


def test_a_server_that_quotes_the_password_is_not_quoted(tmp_path):
    (tmp_path / "more.conf").write_text("rename-command AUTH LOGIN\n")
    with Node(tmp_path, config={"include": "more.conf"}) as node:
        line = one_line(feedrank("user", "show", "u", redis_url=node.url, redis_password=PASSWORD))
    assert "unknown command 'AUTH'" in line
    assert "s3cret" not in line
