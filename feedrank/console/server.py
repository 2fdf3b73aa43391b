"""The HTTP server: the page, its files and its calls."""

import asyncio
import logging
import secrets
import socket
from collections.abc import Awaitable, Callable
from pathlib import Path

import msgspec
from aiohttp import web

from feedrank.console.access import Access
from feedrank.console.calls import calls
from feedrank.console.errors import Refused
from feedrank.console.kernels import Compiling
from feedrank.console.sources.environment import Environment
from feedrank.formats.files import UnreadableFile
from feedrank.messages import BadInput
from feedrank.ops.releases.publishing import NotPublished
from feedrank.rules import RulesError
from feedrank.rules.problems import Mistake
from feedrank.state.format_version import OtherFormat
from feedrank.state.store import StoreUnavailable

log = logging.getLogger(__name__)

STATIC = Path(__file__).parent / "static"
_LARGEST_BODY = 16 * 2**20  # three versions of the rules and their tests
# Items' images are the one thing that may come from another site. The nonce is for the editor's styles,
# and Chromium writes style attributes as text is edited.
_POLICY = (
    "default-src 'none'; script-src 'self'; style-src 'self' 'nonce-{}'; img-src http: https: data:;"
    " style-src-attr 'unsafe-inline'; connect-src 'self';"
    " base-uri 'none'; form-action 'none'; frame-ancestors 'none'"
)
_HEADERS = {
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "no-referrer",
    "Cache-Control": "no-cache",
}

type Handler = Callable[[web.Request], Awaitable[web.StreamResponse]]


def application(environment: Environment, access: Access) -> web.Application:
    known = calls(environment, access)

    @web.middleware
    async def guarded(request: web.Request, handler: Handler) -> web.StreamResponse:
        try:
            access.check_host(request)
            response = await handler(request)
        except web.HTTPException:
            raise
        except Exception as error:
            response = _response_to(error)
        response.headers.update(_HEADERS)
        return response

    async def call(request: web.Request) -> web.Response:
        access.check_call(request)
        if (found := known.get(request.match_info["name"])) is None:
            raise web.HTTPNotFound
        body: object = msgspec.json.decode(await request.read(), type=found.body)
        return _json(await asyncio.to_thread(found.answer, body, access.signed_in_author(request)))

    app = web.Application(middlewares=[guarded], client_max_size=_LARGEST_BODY)
    app.add_routes([web.get("/", _page), web.post("/api/{name}", call), web.static("/static", STATIC)])
    return app


async def _page(_: web.Request) -> web.Response:
    """It holds no data, so it needs no token."""
    nonce = secrets.token_urlsafe(16)
    text = (STATIC / "index.html").read_text("utf-8").replace("{nonce}", nonce)
    policy = {"Content-Security-Policy": _POLICY.format(nonce)}
    return web.Response(text=text, content_type="text/html", headers=policy)


def _response_to(error: Exception) -> web.Response:
    match error:
        case Compiling():
            return _json({"compiling": error.methods}, 202)
        case Refused():
            status, text = error.status, str(error)
        case Mistake():
            status, text = 400, f"{error.cause}: {error.fix}"
        case (
            RulesError()
            | BadInput()
            | NotPublished()
            | UnreadableFile()
            | msgspec.DecodeError()
            | UnicodeError()
        ):
            status, text = 400, str(error)
        case StoreUnavailable() | OtherFormat():
            status, text = 503, str(error)
        case _:
            log.error("a call failed", exc_info=error)
            status, text = 500, f"The console failed ({type(error).__name__}). Its terminal has the details."
    return _json({"error": text}, status)


def _json(value: object, status: int = 200) -> web.Response:
    return web.Response(body=msgspec.json.encode(value), status=status, content_type="application/json")


def serve(environment: Environment, access: Access, listener: socket.socket) -> None:
    """Until Ctrl-C or SIGTERM. There is no access log, since the first address holds the token."""
    web.run_app(
        application(environment, access), sock=listener, print=None, access_log=None, shutdown_timeout=2
    )
