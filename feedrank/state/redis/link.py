"""One connection to one Redis, whose failures are each told in one line that holds no secret.

It skips redis-py's client and pool, which cost more CPU than the two calls of a small batch.
"""

import ssl
from collections.abc import Callable, Sequence
from typing import Any

import hiredis
import redis
from redis import exceptions

from feedrank.connecting.tls import STRICT_EXTENSIONS
from feedrank.state.redis.address import Login, Node, Tls
from feedrank.state.redis.commands import Command, with_script_source
from feedrank.state.store import LoginRefused, StoreUnavailable

TIMEOUT_SECONDS = 5.0
_DEMOTED = exceptions.ReadOnlyError, exceptions.MasterDownError
_pack: Callable[[Any], bytes] = hiredis.pack_command  # its stub allows only tuples of one


class NoAnswer(StoreUnavailable):
    """The server is gone or silent, so another may have taken its place."""


class Disconnected(NoAnswer):
    """Unlike a time-out, this is known at once, and so is cheap to try again."""


class Link:
    """Connects when it is first used, and again after a failure. For one thread at a time."""

    def __init__(
        self, node: Node, login: Login, tls: Tls | None, database: int = 0, timeout: float = TIMEOUT_SECONDS
    ) -> None:
        self.name = name_of(node)
        self.losses = 0
        self._connection = _connection(node, login, tls, database, timeout)
        self._is_owed_replies = False

    def call_for[Thing](
        self, things: Sequence[Thing], command_for: Callable[[Sequence[Thing]], Command], _: object = None
    ) -> Any:
        return self.call(command_for(things))

    def call(self, command: Command) -> Any:
        """The command must be safe to repeat. Raises `StoreUnavailable`."""
        try:
            reply = self._exchange(command)
        except Disconnected:  # a connection that was closed while it was idle shows only now
            reply = self._exchange(command)
        if isinstance(reply, exceptions.NoScriptError):
            reply = self._exchange(with_script_source(command))
        if isinstance(reply, exceptions.ResponseError):
            raise self.failure(reply)
        return reply

    def primaries(self) -> list[Link]:
        return [self]

    def send(self, commands: Sequence[Command]) -> None:
        if self._is_owed_replies:  # they would be taken for the replies to these
            self.close()
        self._is_owed_replies = True
        try:
            self._connection.send_packed_command([b"".join(map(_pack, commands))], False)
        except exceptions.RedisError as error:
            raise self._lost(error) from None

    def receive(self, count: int) -> list[Any]:
        """A command that Redis refused has its `ResponseError` for a reply."""
        replies = []
        for _ in range(count):
            try:
                replies.append(self._connection.read_response())
            except _DEMOTED as error:
                self.close()  # the same address may by now lead to the new primary
                raise self._lost(error) from None
            except exceptions.ResponseError as refusal:
                replies.append(refusal.with_traceback(None))
            except exceptions.RedisError as error:
                raise self._lost(error) from None
        self._is_owed_replies = False
        return replies

    def close(self) -> None:
        self._connection.disconnect()

    def failure(self, error: exceptions.RedisError) -> StoreUnavailable:
        server, cause = f"Redis at {self.name}", error.__cause__ or error.__context__
        if isinstance(cause, ssl.SSLCertVerificationError):
            return StoreUnavailable(f"the certificate of {server} is not trusted: {cause.verify_message}")
        # Before a login, Redis calls a long command a protocol error.
        if isinstance(error, exceptions.AuthenticationError) or "unauthenticated" in str(error):
            return LoginRefused(f"{server} refused the login; check the user name and the password")
        if isinstance(error, exceptions.MovedError | exceptions.ClusterCrossSlotError):
            return StoreUnavailable(f"{server} is part of a cluster; start its URL with redis+cluster://")
        if isinstance(error, exceptions.InvalidResponse):
            return StoreUnavailable(f"the server at {self.name} is not Redis; check the address")
        if isinstance(error, _DEMOTED):
            return Disconnected(f"{server} is a read-only replica")
        if isinstance(error, exceptions.TimeoutError):
            return NoAnswer(f"{server} does not answer in time")
        if isinstance(error, exceptions.ConnectionError):
            return Disconnected(f"{server} {_why_disconnected(error, cause)}")
        # Redis quotes the arguments of a command that it does not know, and those may be a password.
        return StoreUnavailable(f"{server}: {str(error).partition(', with args')[0]}")

    def _exchange(self, command: Command) -> Any:
        self.send((command,))
        return self.receive(1)[0]

    def _lost(self, error: exceptions.RedisError) -> StoreUnavailable:
        self.losses += 1
        return self.failure(error)


def name_of(node: Node) -> str:
    host, port = node
    return f"{host}:{port}" if port else host


def _why_disconnected(error: exceptions.RedisError, cause: BaseException | None) -> str:
    if isinstance(error, exceptions.BusyLoadingError):
        return "is still loading its data"
    if isinstance(cause, ssl.SSLError):
        return f"failed at TLS ({cause.reason or 'a file is not usable PEM'}); check the certificates"
    if isinstance(cause, ConnectionResetError | BrokenPipeError) or "closed by server" in str(error):
        return "closed the connection: it stopped, or it wants TLS (rediss://) or a client certificate"
    return f"cannot be reached: {getattr(cause, 'strerror', None) or error}"


def _connection(node: Node, login: Login, tls: Tls | None, database: int, timeout: float) -> Any:
    host, port = node
    options: dict[str, Any] = {
        "db": database,
        "username": login.username,
        "password": login.password and login.password.get_secret_value(),
        "socket_timeout": timeout,
        "socket_connect_timeout": timeout,
        "protocol": 2,
        "socket_read_size": 256 * 1024,  # an archive takes one system call
    }
    connection_type: Any = redis.UnixDomainSocketConnection if not port else redis.Connection
    options |= {"host": host, "port": port} if port else {"path": host}
    if tls is not None:
        connection_type = redis.SSLConnection
        options |= {
            "ssl_ca_certs": tls.ca_file and str(tls.ca_file),
            "ssl_certfile": tls.cert_file and str(tls.cert_file),
            "ssl_keyfile": tls.key_file and str(tls.key_file),
            "ssl_password": "",  # or OpenSSL would ask for one on the terminal
            "ssl_cert_reqs": "required",
            "ssl_check_hostname": True,
            "ssl_exclude_verify_flags": [STRICT_EXTENSIONS],
        }
    return connection_type(**options)
