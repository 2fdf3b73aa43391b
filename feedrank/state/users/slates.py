"""A slate as it is kept for a repeat: about 75 bytes, since the repeat brings the ids and payloads again.

A repeat has the same candidate ids, perhaps in another order and with other scores. So a pick is kept as its
id's place among the sorted keys, with its first place in the list and its first score.
"""

import struct
from typing import Any, get_args

import msgspec
import numpy as np

from feedrank.engine.eligibility.facts import DROPS
from feedrank.engine.outcome import NO_MATCH, TOO_FEW_MATCHES
from feedrank.jit import Array, kernel, with_fixed_types
from feedrank.messages import Id, Request, Slate, pack
from feedrank.messages.candidates import Candidates
from feedrank.messages.keys import as_written, id_keys
from feedrank.messages.slate import Reason, SlateItem, Unmet

# The value is a header, the packed picks, and then `_Rest` in MessagePack unless all of it is usual.
# The header has the number of packed picks, the bits in a place, three flags, and the rules' version.
_HEADER = struct.Struct("<H3s")
_COUNT_BITS, _WIDTH_BITS = 9, 4
_FORM_BITS, _SCORE_BITS = 2, 32
_REASONS: tuple[Reason, ...] = get_args(Reason.__value__)
_COMMON_EXCUSES = NO_MATCH, TOO_FEW_MATCHES
_DROP_NUMBERS = {cause: number for number, cause in enumerate(DROPS)}


class _WholeItem(msgspec.Struct, array_like=True, gc=False):
    """One that cannot be packed: it was no candidate, is explained, or comes from format 1."""

    position: int
    id: Id
    source_rank: int | None
    score: int | float | None
    explain: dict[str, Any] | None


class _Rest(msgspec.Struct, array_like=True, gc=False):
    pages_before: int = 0
    dropped: dict[int, int] = {}
    experiments: tuple[str, ...] = ()
    reasons: dict[int, tuple[int, float | None]] = {}  # by position: (the reason, the propensity)
    unmet: list[tuple[str, int | str]] = []
    unreadable: dict[str, int] = {}
    whole_items: list[_WholeItem] = []
    explain: dict[str, Any] | None = None


_rests = msgspec.msgpack.Decoder(_Rest)
_USUAL = _Rest()


def packed_slate(slate: Slate, candidates: Candidates | None) -> bytes:
    """Without the candidates, each item is kept whole."""
    items, whole = slate.items, []
    sources = (
        [item.source_rank - 1 for item in items if item.source_rank]
        if candidates and not slate.explain
        else []
    )
    if len(sources) < len(items):
        kept_whole = (item for item in items if not (sources and item.source_rank))
        whole = [
            _WholeItem(each.position, each.id, each.source_rank, each.score, each.explain)
            for each in kept_whole
        ]
    reasons = {
        each.position: (_REASONS.index(each.reason), each.propensity)
        for each in items
        if each.reason != "ranked"
    }
    picks, width = b"", 0
    if candidates and sources:
        width = (len(candidates.keys) - 1).bit_length()
        picks = _packed_picks(
            candidates.keys, candidates.scores, np.array(sources, np.int64), width
        ).tobytes()
    dropped = {_DROP_NUMBERS[cause]: count for cause, count in slate.dropped.items()}
    rest: list[Any] = [slate.page - 1, dropped, slate.experiments]
    if reasons or slate.unmet or slate.unreadable or whole or slate.explain:
        unmet = [(each.rule, _excuse_code(each.reason)) for each in slate.unmet]
        rest += reasons, unmet, slate.unreadable, whole, slate.explain
    while rest and not rest[-1]:
        rest.pop()
    flags = (
        (type(slate.request_id) is int)
        | (type(slate.user_id) is int) << 1
        | (type(slate.session_id) is int) << 2
    )
    shape = (flags << _WIDTH_BITS | width) << _COUNT_BITS | len(sources)
    return _HEADER.pack(shape, bytes.fromhex(slate.rules_version)) + picks + (pack(rest) if rest else b"")


def _excuse_code(reason: str) -> int | str:
    return _COMMON_EXCUSES.index(reason) if reason in _COMMON_EXCUSES else reason


@kernel
def _score_from(bits: int, form: int) -> float:
    """Exact for a float32, a number of up to seven digits, and one a rounding error away from that."""
    single = np.float64(np.uint32(bits).view(np.float32))
    if form == 0:
        return float(single)
    written = as_written(single)
    return written if form == 1 else float(np.nextafter(written, -np.inf if form == 2 else np.inf))


@with_fixed_types
@kernel
def _packed_picks(keys: Array, scores: Array, sources: Array, width: int) -> Array:
    """For each, from its lowest bit up: its score, that score's form, its place as sent, and by key."""
    length = _SCORE_BITS + _FORM_BITS + 2 * width
    packed = np.zeros((len(sources) * length + 7) // 8, np.uint8)
    for number, source in enumerate(sources):
        own, score, rank = keys[source], scores[source], 0
        for index in range(len(keys)):
            rank += (keys[index] < own) & (keys[index] != 0)
        bits, form = int(np.int64(np.float32(score).view(np.uint32))), 0
        while form + 1 < 1 << _FORM_BITS and _score_from(bits, form) != score:
            form += 1
        pick = (
            (rank << width | source) << _FORM_BITS | (form if _score_from(bits, form) == score else 0)
        ) << _SCORE_BITS | bits
        first, offset = divmod(number * length, 8)
        packed[first] |= (pick << offset) & 0xFF
        for byte in range(1, (offset + length + 7) // 8):
            packed[first + byte] = (pick >> (8 * byte - offset)) & 0xFF
    return packed


class StoredSlate:
    """A stored slate beside the request that repeats it. `keys` are its items', in order."""

    def __init__(self, value: bytes, request: Request) -> None:
        shape, version = _HEADER.unpack_from(value)
        (shape, count), self._request, self._version = divmod(shape, 1 << _COUNT_BITS), request, version.hex()
        self._integer_ids, width = divmod(shape, 1 << _WIDTH_BITS)
        end = _HEADER.size + (count * (_SCORE_BITS + _FORM_BITS + 2 * width) + 7) // 8
        self._rest = _rests.decode(value[end:]) if value[end:] else _USUAL
        sent, bits = request.candidates.keys, int.from_bytes(value[_HEADER.size : end], "little")
        ordered, whole = np.sort(sent[sent != 0]), {each.position: each for each in self._rest.whole_items}
        self._items: list[_WholeItem] = []
        keys = []
        for position in range(1, count + len(whole) + 1):
            if item := whole.get(position):
                keys.append(id_keys([item.id]).item())
            else:
                bits, score = divmod(bits, 1 << _SCORE_BITS)
                bits, form = divmod(bits, 1 << _FORM_BITS)
                bits, source = divmod(bits, 1 << width)
                bits, rank = divmod(bits, 1 << width)
                item = _WholeItem(position, "", source + 1, _score_from(score, form), None)
                keys.append(ordered.item(rank))
            self._items.append(item)
        self.keys = np.array(keys, np.int64)

    def fits_the_candidates(self) -> bool:
        """For a slate that is known by its request's id alone."""
        ranked = self.keys[[item.source_rank is not None for item in self._items]]
        return bool(self._items) and bool(np.isin(ranked, self._request.candidates.keys).all())

    def without(self, barred: set[int]) -> Slate:
        """All else is as it was, positions too."""
        request, rest = self._request, self._rest
        pairs = zip(self._items, self.keys.tolist(), strict=True)
        return Slate(
            self._as_first_sent(request.request_id, 0),
            self._as_first_sent(request.user_id, 1),
            self._as_first_sent(request.session_id, 2),
            request.surface,
            request.page or rest.pages_before + 1,
            self._version,
            rest.experiments,
            [self._item(item, key) for item, key in pairs if key not in barred],
            [Unmet(rule, _COMMON_EXCUSES[why] if isinstance(why, int) else why) for rule, why in rest.unmet],
            {DROPS[number]: count for number, count in rest.dropped.items()},
            rest.unreadable,
            rest.explain,
        )

    def _as_first_sent(self, identifier: Any, flag: int) -> Any:
        """`42` and `"42"` are one id."""
        if identifier is None or identifier == "":
            return identifier
        return int(identifier) if self._integer_ids >> flag & 1 else str(identifier)

    def _item(self, stored: _WholeItem, key: int) -> SlateItem:
        reason, propensity = self._rest.reasons.get(stored.position, (0, None))
        item = SlateItem(
            stored.id,
            stored.position,
            stored.source_rank,
            stored.score,
            _REASONS[reason],
            propensity,
            None,
            stored.explain,
        )
        if stored.source_rank is not None:
            candidates = self._request.candidates
            copies = np.flatnonzero(candidates.keys == key).tolist()
            (echo,) = candidates.echoes(
                [
                    min(
                        copies,
                        key=lambda at: (
                            not _is_alike(candidates.scores.item(at), stored.score),
                            at + 1 != stored.source_rank,
                        ),
                    )
                ]
            )
            item.id, item.payload = stored.id or echo.id, echo.payload or None
            if _is_alike(echo.score, stored.score) or not np.isfinite(stored.score or 0):
                item.score = echo.score  # with all of its digits
        return item


def _is_alike(score: float | None, stored: float | None) -> bool:
    if score is None or stored is None:
        return score is stored
    with np.errstate(over="ignore"):
        return bool(np.float32(score) == np.float32(stored))
