"""A sample of live traffic, with the state that it met, as files that can be replayed."""

import gzip
from collections.abc import Container, Iterable, Iterator
from contextlib import suppress
from itertools import batched
from operator import itemgetter
from pathlib import Path
from typing import IO, NamedTuple

import msgspec
import numpy as np

from feedrank.formats.json_lines import Message, json_line, plain_item, unpacked
from feedrank.messages import BadInput, Format, decode_event, decode_request, pack
from feedrank.messages.candidate_forms import as_rows
from feedrank.messages.keys import id_keys
from feedrank.ops.recording.truth import Showing, truth_from_clicks
from feedrank.ops.recording.users import RecordedUser
from feedrank.state.catalogue.items import stored_items
from feedrank.state.catalogue.record import read_item
from feedrank.state.keys import digest
from feedrank.state.users.archive import fingerprints
from feedrank.state.users.users import Users

REQUESTS, EVENTS, ITEMS, SLATES = (f"{name}.jsonl.gz" for name in ("requests", "events", "items", "slates"))
TRUTH = "truth.jsonl.gz"
_ITEMS_AT_ONCE = 1000
_COMPRESSION = 3


class ReceivedMessage(NamedTuple):
    """A Kafka record, in our names and formats. One that could not be read has no data."""

    key: bytes | None
    data: bytes | None
    format: Format
    time: float


class Sample(NamedTuple):
    """Whole users, so that their sessions and histories stay whole."""

    share: float = 1.0
    owners: frozenset[str] = frozenset()  # if any, these alone

    def includes(self, owner: str) -> bool:
        return (
            owner in self.owners if self.owners else digest(f"sample\0{owner}") % 2**64 < self.share * 2**64
        )


class Saved(NamedTuple):
    slates: list[Message | None]  # what the workers answered to each saved request, where it was seen
    users: int
    events: int
    items: int
    clicked: int  # the requests that have truth


class _Kept(NamedTuple):
    owner: str | None
    receipt: tuple[bytes | None, str]  # the record's key and the request's id, which its answer has too
    time: float
    length: int  # of its line in the spool


class Recording:
    """Give it the requests, then the events and the answers. Every call may raise StoreUnavailable."""

    def __init__(self, users: Users, sample: Sample, spool: IO[bytes]) -> None:
        self._stored, self._sample, self._spool = users, sample, spool
        self._kept: list[_Kept] = []
        self._users: dict[str, RecordedUser] = {}
        self._signed_in: dict[str, RecordedUser] = {}  # by the visitor whose session each was met in
        self._ids: dict[int, str] = {}  # of the candidates, by key
        self._answers: dict[tuple[bytes | None, str], Message | None] = {}
        self.unusable = 0

    def __len__(self) -> int:
        return len(self._kept)

    @property
    def is_answered(self) -> bool:
        return None not in self._answers.values()

    def add_request(self, delivery: ReceivedMessage) -> None:
        try:
            data, format = delivery.data, delivery.format
            request = decode_request(data, format, delivery.time)
            if not self._sample.includes(request.owner or f"request:{request.request_id}"):
                return
            message = unpacked(data, format)
            if message.get("time") is None:
                message["time"] = request.now
            rows = message["candidates"]
            if isinstance(rows, dict):  # given as columns
                rows = msgspec.msgpack.decode(as_rows(pack(rows)))
            candidates = list(map(plain_item, rows))
            line = json_line({**message, "candidates": candidates})
        except BadInput:
            self.unusable += 1
            return
        self._ids.update(
            zip(request.candidates.keys.tolist(), (str(c["id"]) for c in candidates), strict=True)
        )
        self._kept.append(
            _Kept(
                request.owner, (delivery.key, str(request.request_id)), request.now, self._spool.write(line)
            )
        )
        self._answers[self._kept[-1].receipt] = None
        if request.owner is not None:
            if request.owner not in self._users:
                self._users[request.owner] = RecordedUser(self._stored, request)
            self._users[request.owner].since = min(self._users[request.owner].since, request.now)
            if request.visitor:
                self._signed_in.setdefault(request.visitor, self._users[request.owner])

    def add_event(self, delivery: ReceivedMessage) -> None:
        with suppress(BadInput):  # the worker did not apply it either
            event = decode_event(delivery.data, delivery.format, delivery.time)
            heir = None if event.type == "forget" else self._signed_in.get(event.owner)
            if user := self._users.get(event.owner, heir):
                user.add(event)

    def add_answer(self, delivery: ReceivedMessage) -> None:
        with suppress(BadInput):  # others can write to the topic too
            answer = unpacked(delivery.data, delivery.format)
            receipt = delivery.key, str(answer.get("request_id"))
            earlier = self._answers.get(receipt)
            if receipt in self._answers and (earlier is None or "error" in earlier):
                json_line(answer)  # one that has no form in JSON counts as unanswered
                self._answers[receipt] = answer

    def save(self, folder: Path, pinned_ids: Iterable[str]) -> Saved:
        """Leaves out the users who were forgotten meanwhile, and requests that got an error for an answer."""
        users = {owner: user for owner, user in self._users.items() if not user.was_forgotten()}
        names = dict(
            zip(fingerprints(np.array(list(self._ids), np.int64)).tolist(), self._ids.values(), strict=True)
        )
        events = sorted((e for user in users.values() for e in user.events(names)), key=itemgetter("time"))
        showings: list[Showing] = []
        _write(folder / REQUESTS, self._requests(users, showings))
        slates = [each.slate for each in showings]
        _write(folder / SLATES, map(json_line, filter(None, slates)))
        _write(folder / EVENTS, map(json_line, events))
        if truth := list(truth_from_clicks(showings, events)):
            _write(folder / TRUTH, map(json_line, truth))
        others = id_keys([*pinned_ids, *(event["item_id"] for event in events if "item_id" in event)])
        items = _write(folder / ITEMS, self._items(sorted({*self._ids, *others.tolist()})))
        return Saved(slates, len(users), len(events), items, len(truth))

    def _requests(self, users: Container[str], showings: list[Showing]) -> Iterator[bytes]:
        self._spool.seek(0)
        for owner, receipt, time, length in self._kept:
            line, answer = self._spool.read(length), self._answers[receipt]
            if (owner is None or owner in users) and "error" not in (answer or ()):
                showings.append(Showing(owner, time, answer))
                yield line

    def _items(self, item_keys: list[int]) -> Iterator[bytes]:
        for some in batched(item_keys, _ITEMS_AT_ONCE, strict=False):
            for value in filter(None, stored_items(self._stored.store, self._stored.keys, list(some))):
                try:
                    yield json_line(plain_item(read_item(value).fields))
                except BadInput:
                    self.unusable += 1


def _write(path: Path, lines: Iterable[bytes]) -> int:
    with gzip.open(path, "wb", compresslevel=_COMPRESSION) as file:
        return sum(bool(file.write(line)) for line in lines)
