"""Who may use the console. It can publish rules and show users' histories, so it starts shut."""

import secrets
from dataclasses import dataclass, field
from urllib.parse import urlsplit

from aiohttp import web

from feedrank.console.errors import Refused

TOKEN_HEADER = "X-Console-Token"
_LOOPBACK = frozenset(("localhost", "127.0.0.1", "::1"))


class Forbidden(Refused):
    status = 403


class Locked(Refused):
    status = 401


@dataclass(frozen=True)
class Access:
    """The token travels in a header. A cookie would be sent to every other port of the same host."""

    token: str = field(repr=False)
    hosts: frozenset[str] = frozenset()  # the names that it goes by, besides loopback's
    author: str = ""  # offered, where no header says who it is
    author_header: str | None = None
    is_read_only: bool = False

    def check_host(self, request: web.Request) -> None:
        """Another site can point its name at this machine, and its pages would then be same-origin."""
        if _host_in(f"//{request.headers.get('Host', '')}") not in _LOOPBACK | self.hosts:
            raise Forbidden("The console does not go by this host name. Start it with --allow-host NAME.")

    def check_call(self, request: web.Request) -> None:
        given = request.headers.get(TOKEN_HEADER, "")
        if not secrets.compare_digest(given.encode(errors="replace"), self.token.encode(errors="replace")):
            raise Locked("Open the whole address that feedrank console printed, with its token.")
        # A proxy may add the token to any request, so the token alone does not show which page sent it.
        if self._is_cross_site(request) or request.content_type != "application/json":
            raise Forbidden("The console answers only its own page.")
        if self.author_header and not self.signed_in_author(request):
            raise Forbidden(f"The login proxy did not say who you are in {self.author_header}.")

    def signed_in_author(self, request: web.Request) -> str | None:
        names = request.headers.getall(self.author_header, []) if self.author_header else []
        # With two, one is the sender's own.
        return names[0].encode(errors="replace").decode().strip() if len(names) == 1 else None

    def _is_cross_site(self, request: web.Request) -> bool:
        if request.headers.get("Sec-Fetch-Site", "same-origin") != "same-origin":
            return True
        if (origin := request.headers.get("Origin")) is None:
            return False
        is_own = origin.partition("://")[2].lower() == request.headers["Host"].lower()
        # A proxy may have replaced Host with the console's own address.
        return not (is_own or _host_in(origin) in self.hosts - _LOOPBACK)


def _host_in(url: str) -> str | None:
    try:
        return urlsplit(url).hostname
    except ValueError:
        return None
