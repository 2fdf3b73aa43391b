"""A request's candidates as columns."""

import contextlib
from typing import Any, NamedTuple

import msgspec
import numpy as np

from feedrank.jit import Array, inline, kernel, with_fixed_types
from feedrank.messages import wire
from feedrank.messages.candidate_forms import as_rows
from feedrank.messages.encoding import Id, pack
from feedrank.messages.errors import MAX_CANDIDATES, BadInput, over_limit
from feedrank.messages.keys import DIGITS, as_array
from feedrank.messages.values import as_number

# Field names as big-endian numbers.
_ID, _SCORE, _PAYLOAD = (int.from_bytes(name) for name in (b"id", b"score", b"payload"))
_FINE, _NOT_A_LIST, _TOO_MANY, _NOT_A_MAP = range(4)


class Echo(msgspec.Struct, gc=False):
    """What a slate gives back of a candidate, as it was sent."""

    id: Id
    score: Any = None
    payload: msgspec.Raw = msgspec.Raw()


class _OnlyId(msgspec.Struct, gc=False):
    id: Id


class _Likeness(msgspec.Struct, gc=False):
    embedding: msgspec.Raw = msgspec.Raw(b"\xc0")
    topics: msgspec.Raw = msgspec.Raw(b"\xc0")


_echoes = msgspec.msgpack.Decoder(list[Echo], strict=False)
_ids = msgspec.msgpack.Decoder(_OnlyId, strict=False)
_id_lists = msgspec.msgpack.Decoder(list[_OnlyId], strict=False)
_likenesses = msgspec.msgpack.Decoder(_Likeness)


class Candidates(NamedTuple):
    packed: bytes
    starts: Array  # where each candidate's map starts in `packed`, and then where the last one ends
    keys: Array  # 0 without a usable id
    scores: Array  # NaN without a usable score
    inline: Array  # the indices of those that carry item fields
    key_sum: int  # the same for the same ids, in any order

    def echoes(self, indices: list[int]) -> list[Echo]:
        packed, starts = self.packed, self.starts.data
        maps = [packed[starts[index] : starts[index + 1]] for index in indices]
        echoes = _echoes.decode(b"".join((b"\xdc", len(maps).to_bytes(2), *maps)))
        for echo in echoes:
            if type(echo.score) is not float:
                echo.score = as_number(echo.score)
        return echoes

    def ids(self) -> list[Id | None]:
        """None where there is no usable one."""
        if self.keys.all():
            return [each.id for each in _id_lists.decode(self.packed)]
        return [_ids.decode(self.map_of(at)).id if key else None for at, key in enumerate(self.keys.tolist())]

    def likeness(self, index: int) -> bytes:
        """A map of just the inline fields that diversity reads."""
        return pack(_likenesses.decode(self.map_of(index)))

    def map_of(self, index: int) -> bytes:
        return self.packed[self.starts.item(index) : self.starts.item(index + 1)]


def read_candidates(packed: bytes) -> Candidates:
    """`packed` is one MessagePack value whose structure has been checked."""
    packed = as_rows(packed)
    problem, count, starts, keys, scores, carriers, key_sum, quoted = _scan(as_array(packed))
    if problem == _NOT_A_LIST:
        raise BadInput("invalid", "`candidates` must be a list")
    if problem == _TOO_MANY:
        raise over_limit(count, MAX_CANDIDATES, "candidates")
    if problem == _NOT_A_MAP:
        raise BadInput("invalid", f'candidate {count + 1} must be a map such as {{"id": "a", "score": 0.9}}')
    candidates = Candidates(packed, starts, keys, scores, carriers, key_sum)
    if quoted:
        for index in np.flatnonzero(np.isnan(scores)).tolist():
            with contextlib.suppress(ValueError):
                scores[index] = candidates.echoes([index])[0].score
    return candidates


@inline
def _id_key(data: Array, wire_type: int, bits: int, content: int, digits: Array) -> int:
    if wire_type == wire.TEXT:
        return wire.text_key(data, content, bits, False) if bits else 0
    if wire_type in (wire.INTEGER, wire.UNSIGNED) or wire.is_whole(wire.number(wire_type, bits)):
        return wire.scalar_key(wire_type, bits, digits)
    return 0


@inline
def _read_one(data: Array, at: int, fields: int, digits: Array) -> tuple[int, int, float, bool, bool]:
    """(where the map ends, key, score, whether it carries item fields, whether the score is text)"""
    key, score, carries, quoted = 0, np.nan, False, False
    for _ in range(fields):
        wire_type, length, content = wire.head(data, at)
        is_short_text = wire_type == wire.TEXT and length < 8 and data[content - (length == 0)] != 0
        name = wire.big_endian(data, content, length) if is_short_text else 0
        at = content + length if wire_type == wire.TEXT else wire.skip(data, at)
        wire_type, bits, content = wire.head(data, at)
        if name == _ID:
            key = _id_key(data, wire_type, bits, content, digits)
        elif name == _SCORE:
            score, quoted = wire.number(wire_type, bits), wire_type == wire.TEXT
        elif name != _PAYLOAD:
            carries = True
        at = wire.after(data, at, wire_type, bits, content)
    return at, key, score, carries, quoted


@with_fixed_types
@kernel
def _scan(data: Array) -> tuple[int, int, Array, Array, Array, Array, int, bool]:
    wire_type, count, at = wire.head(data, 0)
    problem = _NOT_A_LIST if wire_type != wire.ARRAY else _TOO_MANY if count > MAX_CANDIDATES else _FINE
    room = count if problem == _FINE else 0
    starts, keys, scores = np.empty(room + 1, np.int64), np.empty(room, np.int64), np.empty(room)
    carriers, carrier_count, any_quoted = np.empty(room, np.int64), 0, False
    digits, key_sum = np.empty(DIGITS, np.uint8), 0
    for index in range(room):
        starts[index] = at
        wire_type, fields, at = wire.head(data, at)
        if wire_type != wire.MAP:
            problem, count = _NOT_A_MAP, index
            break
        at, keys[index], scores[index], carries, quoted = _read_one(data, at, fields, digits)
        carriers[carrier_count] = index
        carrier_count += carries
        any_quoted |= quoted
        key_sum += keys[index]
    starts[room] = at
    return problem, count, starts, keys, scores, carriers[:carrier_count], key_sum, any_quoted
