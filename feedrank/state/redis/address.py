"""The URL of one Redis, a cluster or a set of sentinels."""

import re
from pathlib import Path
from typing import NamedTuple
from urllib.parse import unquote

from pydantic import SecretStr

type Node = tuple[str, int]  # a host and its port, or the path of a Unix socket and 0

# The login runs to the last @, so that no part of a password is ever taken for a host and shown.
_URL = re.compile(
    r"(?P<scheme>rediss?|unix)(\+(?P<kind>cluster|sentinel))?://((?P<login>.*)@)?(?P<nodes>[^/]*)(?P<path>[^?]*)"
)
_NODE = re.compile(r"(\[(?P<ipv6>[0-9A-Fa-f:]+)\]|(?P<host>[A-Za-z0-9._-]+))(:(?P<port>[0-9]{1,5}))?")
_PATHS = {
    "single": re.compile(r"/?(?P<database>[0-9]*)"),
    "cluster": re.compile(r"/?(?P<database>0?)"),
    "sentinel": re.compile(r"/(?P<service>[^/]+)/?(?P<database>[0-9]*)"),
}
_EXPECTED = (
    "expected a URL such as redis://host:6379/0, redis+cluster://host:6379,host2:6379"
    " or redis+sentinel://host:26379,host2:26379/name (rediss for TLS)"
)


class Login(NamedTuple):
    username: str | None = None
    password: SecretStr | None = None


class Tls(NamedTuple):
    ca_file: Path | None = None  # trusted besides the system's authorities
    cert_file: Path | None = None
    key_file: Path | None = None


class RedisAddress(NamedTuple):
    topology: str  # single, cluster or sentinel
    nodes: list[Node]
    login: Login
    tls: Tls | None = None
    database: int = 0
    service: str = ""  # the sentinels' name for the primary
    sentinel_login: Login = Login()


def read_address(url: str) -> RedisAddress:
    """Raises ValueError, whose text never quotes the URL."""
    parts = _URL.fullmatch(url.strip())
    if parts is None:
        raise ValueError(_EXPECTED)
    topology = parts["kind"] or "single"
    username, _, password = map(unquote, (parts["login"] or "").partition(":"))
    login = Login(username or None, SecretStr(password) if password else None)
    if parts["scheme"] == "unix":
        if topology != "single" or parts["nodes"] or not parts["path"]:
            raise ValueError("expected a URL such as unix:///run/redis.sock")
        return RedisAddress(topology, [(unquote(parts["path"]), 0)], login)
    nodes = [
        _read_node(text, 26379 if topology == "sentinel" else 6379) for text in parts["nodes"].split(",")
    ]
    path = _PATHS[topology].fullmatch(parts["path"])
    if path is None or (topology == "single" and len(nodes) > 1):
        raise ValueError(_EXPECTED)
    tls = Tls() if parts["scheme"] == "rediss" else None
    service = unquote(path.groupdict().get("service", ""))
    return RedisAddress(topology, nodes, login, tls, int(path["database"] or 0), service)


def _read_node(text: str, usual_port: int) -> Node:
    node = _NODE.fullmatch(text)
    if node is None or not 0 < (port := int(node["port"] or usual_port)) < 2**16:
        raise ValueError(_EXPECTED)
    return node["ipv6"] or node["host"], port
