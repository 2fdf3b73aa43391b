"""Where the server listens, and who may call it."""

import hmac
import ipaddress
import socket
from collections.abc import Mapping
from typing import NamedTuple
from urllib.parse import urlsplit

from pydantic import SecretStr

from feedrank.api.errors import HttpError
from feedrank.api.settings import TOKEN_VARIABLE
from feedrank.worker.errors import WorkerError


class Address(NamedTuple):
    ip: str
    port: int

    @property
    def family(self) -> socket.AddressFamily:
        return socket.AF_INET6 if ":" in self.ip else socket.AF_INET

    @property
    def url(self) -> str:
        return f"http://[{self.ip}]:{self.port}" if ":" in self.ip else f"http://{self.ip}:{self.port}"


def allowed_address(host: str, port: int, token: SecretStr | None) -> Address:
    """A name is resolved once, so the address that is judged is the one that is bound. Raises WorkerError."""
    try:
        ip = str(socket.getaddrinfo(host, port, type=socket.SOCK_STREAM)[0][4][0])
    except OSError, UnicodeError:
        raise WorkerError(f"--host: {host!r} is not an address") from None
    if token is None and not ipaddress.ip_address(ip).is_loopback:
        raise WorkerError(
            f"other machines could reach {host}, and change your items and users; set {TOKEN_VARIABLE}"
        )
    return Address(ip, port)


def listen(address: Address, is_shared: bool = False) -> socket.socket:
    """The system deals connections out among shared sockets. Raises WorkerError."""
    try:
        return socket.create_server(address, family=address.family, backlog=1024, reuse_port=is_shared)
    except OSError as error:
        reason = str(error.strerror).partition(" (while")[0]
        raise WorkerError(f"cannot listen on {address.url}: {reason}; check --host and --port") from None


def check_caller(headers: Mapping[str, str], token: SecretStr | None) -> None:
    """Raises HttpError."""
    if token is None:
        _refuse_other_sites(headers.get("Host", "localhost"), headers.get("Origin"))
        return
    scheme, _, given = headers.get("Authorization", "").partition(" ")
    is_right = given.isascii() and hmac.compare_digest(given.strip(), token.get_secret_value())
    if scheme.lower() != "bearer" or not is_right:
        raise HttpError(401, "unauthorized", f"send the header Authorization: Bearer <{TOKEN_VARIABLE}>")


def _refuse_other_sites(host: str, origin: str | None) -> None:
    """A browser on this machine reaches loopback for any page, also under a name that the page owns."""
    if not _names_loopback(host):
        raise HttpError(403, "forbidden", f"the Host header must name localhost, or set {TOKEN_VARIABLE}")
    if origin not in (None, f"http://{host}"):
        raise HttpError(403, "forbidden", "the Origin header names a page of another site")


def _names_loopback(host: str) -> bool:
    try:
        name = urlsplit(f"//{host}").hostname or ""
        return name == "localhost" or ipaddress.ip_address(name).is_loopback
    except ValueError:
        return False
