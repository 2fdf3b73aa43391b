"""Reading bodies within the limits on their size and number."""

import asyncio
import json
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress

import msgspec
from aiohttp import web
from aiohttp.http import HttpProcessingError

from feedrank.api.errors import HttpError, hung_up
from feedrank.api.jobs import BATCH_BYTES
from feedrank.formats.records import CONTENT_TYPES
from feedrank.messages import MAX_MESSAGE_BYTES, Format
from feedrank.messages.errors import over_limit

MOST_ENTRIES = 100_000
MOST_HELD_BYTES = 256 * 2**20
READ_SECONDS = 30

_json_lists = msgspec.json.Decoder(list[msgspec.Raw])
_packed_lists = msgspec.msgpack.Decoder(list[msgspec.Raw])


def format_of(request: web.Request) -> Format:
    """JSON unless it says MessagePack, since `curl -d` calls its body a form."""
    return CONTENT_TYPES.get(request.content_type.encode(errors="replace"), "json")


def check_size(length: int | None) -> None:
    if length is not None and length > MAX_MESSAGE_BYTES:
        raise HttpError(413, "limit", str(over_limit(length, MAX_MESSAGE_BYTES, "or more bytes in a body")))


class Admission:
    """Bounds the calls that are being read or wait for the service, and the bytes that they hold."""

    def __init__(self, most_calls: int) -> None:
        self.calls = self._bytes = 0
        self._most_calls = most_calls

    @contextmanager
    def place(self) -> Iterator[bytearray]:
        """Yields the call's body, for `read` to fill. Raises HttpError."""
        if self.calls >= self._most_calls:
            raise HttpError(503, "busy", f"{self.calls:,} calls are waiting, which is --max-queue")
        self.calls, body = self.calls + 1, bytearray()
        try:
            yield body
        finally:
            self.calls, self._bytes = self.calls - 1, self._bytes - len(body)

    async def read(self, request: web.Request, body: bytearray) -> None:
        """Counts what arrives, after any decompression, since a header may not say. Raises HttpError."""
        try:
            async with asyncio.timeout(None if request.content.is_eof() else READ_SECONDS):
                while chunk := await request.content.readany():
                    check_size(len(body) + len(chunk))
                    if self._bytes + len(chunk) > MOST_HELD_BYTES:
                        raise HttpError(503, "busy", f"{MOST_HELD_BYTES >> 20} MiB of bodies are waiting")
                    self._bytes += len(chunk)
                    body += chunk
        except TimeoutError:
            raise HttpError(408, "undecodable", f"the body did not arrive in {READ_SECONDS} s") from None
        except ConnectionError:
            raise hung_up() from None
        except web.RequestPayloadError, HttpProcessingError:
            text = "the body does not match its Content-Encoding or Transfer-Encoding"
            raise HttpError(400, "undecodable", text) from None


def entries_of(body: bytes, format: Format, noun: str) -> list[bytes]:
    """Each stays undecoded, so that what is wrong with one leaves the others alone. Raises HttpError."""
    try:
        entries = _json_entries(body) if format == "json" else _packed_lists.decode(body)
    except msgspec.ValidationError:
        raise HttpError(422, "invalid", f"expected a list of {noun}; put a single one in [ ] too") from None
    except (ValueError, RecursionError) as error:
        name = "JSON" if format == "json" else "MessagePack"
        raise HttpError(400, "undecodable", f"not valid {name}: {error}") from None
    if len(entries) > MOST_ENTRIES:
        raise HttpError(413, "limit", str(over_limit(len(entries), MOST_ENTRIES, f"{noun} in a list")))
    return list(map(bytes, entries))


def _json_entries(body: bytes) -> list[msgspec.Raw]:
    with suppress(msgspec.DecodeError):
        return _json_lists.decode(body)
    # The quick decoder refuses NaN and a byte order mark, which a message may have.
    if not isinstance(listed := json.loads(body), list):
        raise msgspec.ValidationError
    return [msgspec.Raw(json.dumps(entry)) for entry in listed[: MOST_ENTRIES + 1]]


def parts_of(entries: Sequence[bytes], most: int) -> Iterator[Sequence[bytes]]:
    """A long list is applied a batch at a time, so that requests get their turn in between."""
    first = size = 0
    for end, entry in enumerate(entries, 1):
        size += len(entry)
        if end - first == most or size >= BATCH_BYTES or end == len(entries):
            yield entries[first:end]
            first, size = end, 0
