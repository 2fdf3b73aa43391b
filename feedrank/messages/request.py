"""A request for a slate."""

import contextlib
import math
from dataclasses import dataclass
from typing import Annotated, Any

import msgspec

from feedrank.messages.candidates import Candidates, read_candidates
from feedrank.messages.encoding import Format, Id, pack, to_msgpack, unpack
from feedrank.messages.errors import MAX_MESSAGE_BYTES, MAX_SIZE, BadInput, over_limit
from feedrank.messages.owner import owner_of, visitor_of
from feedrank.messages.times import read_message_time, read_optional_time
from feedrank.messages.values import read_flag


class _Fields(msgspec.Struct, gc=False):
    request_id: Id
    candidates: msgspec.Raw
    user_id: Id | None = None
    session_id: Id | None = None
    time: Any = None
    deadline: Any = None
    surface: str | None = None
    size: Annotated[int, msgspec.Meta(ge=0)] | None = None
    page: Annotated[int, msgspec.Meta(ge=1)] | None = None
    context: dict[str, Any] | None = None
    followed: list[Id] | None = None
    intents: dict[Id, Annotated[float, msgspec.Meta(ge=0)] | None] | None = None
    experiments: Any = None
    record: Any = None
    personalize: Any = None
    explain: Any = None
    query: Any = None


class _OnlyId(msgspec.Struct):
    request_id: Id


class _PlainCandidate(msgspec.Struct, gc=False, forbid_unknown_fields=True):
    id: Id
    score: float | int


REQUEST_FIELDS = _Fields.__struct_fields__
_fields = msgspec.msgpack.Decoder(_Fields, strict=False)
# The usual request in JSON, whose candidates are read three times as fast when they need not become dicts.
_plain_json = msgspec.json.Decoder(
    msgspec.defstruct(
        "_PlainJson",
        [
            (name, list[_PlainCandidate] if name == "candidates" else Any, msgspec.UNSET)
            for name in REQUEST_FIELDS
        ],
    )
)


@dataclass(slots=True)
class Request:
    request_id: Id
    candidates: Candidates
    user_id: Id | None
    session_id: Id | None
    owner: str | None  # whose history this is
    visitor: str | None  # see `visitor_of`
    now: float  # as the sender says: schedules and items' ages go by this
    history_time: float  # the same, but no later than its receipt: all that is stored goes by this
    deadline: float | None
    surface: str | None
    size: int | None
    page: int | None
    context: dict[str, Any]
    followed: list[Id]
    intents: dict[Id, float]
    experiments: dict[str, Any]  # the variants that the sender assigns
    record: bool
    personalize: bool
    explain: bool
    query: str | None = None  # from which a model can tell the intents
    event_counts: dict[str, int] | None = None  # set as it is served, for the items whose events rules count


def decode_request(data: bytes | None, format: Format, received_at: float) -> Request:
    """Raises BadInput. `received_at` is "now" for a request without a `time`."""
    try:
        return _checked(unpack(_fields, _as_msgpack(data, format), format), received_at)
    except BadInput as error:
        error.request_id = _readable_id(data or b"", format)
        raise


def _as_msgpack(data: bytes | None, format: Format) -> bytes:
    if format == "json" and data and len(data) <= MAX_MESSAGE_BYTES:
        with contextlib.suppress(ValueError, RecursionError):
            return pack(_plain_json.decode(data))
    return to_msgpack(data, format)


def _checked(fields: _Fields, received_at: float) -> Request:
    if fields.size is not None and fields.size > MAX_SIZE:
        raise over_limit(fields.size, MAX_SIZE, "as the `size`")
    intents = {topic: weight for topic, weight in fields.intents.items() if weight} if fields.intents else {}
    if intents and not math.isfinite(sum(intents.values())):
        raise BadInput("invalid", "`intents` must have finite weights")
    stated = read_message_time(fields.time)
    now = received_at if stated is None else stated
    return Request(
        fields.request_id,
        read_candidates(bytes(fields.candidates)),
        fields.user_id,
        fields.session_id,
        owner_of(fields.user_id, fields.session_id),
        visitor_of(fields.user_id, fields.session_id),
        now,
        min(now, received_at),
        read_optional_time(fields.deadline, "deadline"),
        fields.surface,
        fields.size,
        fields.page,
        fields.context or {},
        fields.followed or [],
        intents,
        fields.experiments if isinstance(fields.experiments, dict) else {},
        read_flag(fields.record, "record") is not False,
        read_flag(fields.personalize, "personalize") is not False,
        read_flag(fields.explain, "explain") is True,
        str(fields.query) if type(fields.query) in (str, int) else None,
    )


def _readable_id(data: bytes, format: Format) -> Id | None:
    with contextlib.suppress(ValueError, RecursionError):
        if format == "msgpack":
            return msgspec.msgpack.decode(data, type=_OnlyId).request_id
        if len(data) > MAX_MESSAGE_BYTES:  # too long to convert, but this decoder only skips over it
            return msgspec.json.decode(data, type=_OnlyId).request_id
        return msgspec.msgpack.decode(to_msgpack(data, format), type=_OnlyId).request_id
    return None
