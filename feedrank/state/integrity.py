"""Whether the store still has all the items and events that it was given. Workers serve only if it does."""

from collections.abc import Callable, Iterable, Mapping
from enum import StrEnum, auto
from typing import Literal

import msgspec

from feedrank.state.format_version import FormatCheck
from feedrank.state.keys import Keys
from feedrank.state.store import FOREVER, STAMP_BYTES, Store, Write, new_stamp, replacing

type Part = Literal["items", "events"]
PARTS: tuple[Part, ...] = ("items", "events")


class Condition(StrEnum):
    UNUSED = auto()  # there is nothing to lose yet
    WHOLE = auto()
    EMPTIED = auto()
    SKIPPED = auto()


LOSSES = {
    Condition.EMPTIED: "the store is empty, or has lost part of its data",
    Condition.SKIPPED: "Kafka deleted records before they were read",
}
type Conditions = Mapping[Part, Condition]


class _Record(msgspec.Struct, array_like=True):
    markers: bytes  # of the store that it describes
    conditions: dict[Part, Condition]


_records = msgspec.msgpack.Decoder(_Record)


class Integrity:
    """A part has no condition in a store that is new or emptied, until a worker or a command gives it one.

    Every method may raise `OtherFormat` and `StoreUnavailable`.
    """

    def __init__(self, store: Store, namespace: str) -> None:
        self._store, self._format = store, FormatCheck(store, namespace)
        self.key = Keys(namespace).integrity
        self.value: bytes | None = None  # this and the next are as last read
        self.markers = b""

    def read(self) -> Conditions:
        self.markers = self._format.check()
        [self.value] = self._store.read([self.key])
        record = _records.decode(self.value[STAMP_BYTES:]) if self.value else None
        return record.conditions if record and record.markers == self.markers else {}

    def change(self, decide: Callable[[Conditions], Conditions]) -> Conditions:
        """`decide` gives the parts that change, and is asked again if someone else wrote first."""
        while True:
            before = self.read()
            after = {**before, **decide(before)}
            if after == before:
                return after
            value = new_stamp() + msgspec.msgpack.encode(_Record(self.markers, after))
            if self._store.commit([replacing(self.value, Write(self.key, value, FOREVER))]) == [True]:
                self.value = value
                return after

    def declare_whole(self, parts: Iterable[Part] = PARTS) -> None:
        self.change(lambda _: dict.fromkeys(parts, Condition.WHOLE))

    def rebuilding(self, part: Part) -> Callable[[], Conditions]:
        """Call the result once the part is loaded. A loss that came in between still stands."""
        first, markers = self.read().get(part), self.markers

        def decide(conditions: Conditions) -> Conditions:
            was_skipped_since = first is not Condition.SKIPPED and conditions.get(part) is Condition.SKIPPED
            return {} if was_skipped_since or self.markers != markers else {part: Condition.WHOLE}

        return lambda: self.change(decide)


def lost_parts(conditions: Conditions) -> list[Part]:
    return [part for part in PARTS if conditions.get(part) in LOSSES]


def loss_in_words(conditions: Conditions) -> str:
    """Empty if nothing is lost."""
    lost = lost_parts(conditions)
    causes = dict.fromkeys(LOSSES[conditions[part]] for part in lost)
    return f"{' and '.join(lost)} are lost: {'; '.join(causes)}" if lost else ""
