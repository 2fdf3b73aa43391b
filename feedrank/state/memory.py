"""The store for one process: the demo, files and Python callers."""

import math
import time
from collections.abc import Callable, Sequence
from copy import deepcopy

from feedrank.state.store import COUNTER, FOREVER, Commit, Increments, LogWrite, Write, stamp_of

_FIRST_SWEEP = 1024
_NO_NOTE = bytes(24)
_NO_COUNTER = 0.0, 0.0, 0.0, _NO_NOTE

type _Counters = dict[bytes, tuple[float, float, float, bytes]]


class MemoryStore:
    losses = 0

    def __init__(self, clock: Callable[[], float] = time.time) -> None:
        self._clock = clock
        self._entries: dict[bytes, tuple[bytes, float]] = {}
        self._counters: dict[bytes, tuple[_Counters, float]] = {}
        self._sweep_at = _FIRST_SWEEP

    def copy(self) -> MemoryStore:
        twin = MemoryStore(self._clock)
        twin._entries, twin._counters = dict(self._entries), deepcopy(self._counters)
        return twin

    def read(self, keys: Sequence[bytes]) -> list[bytes | None]:
        now = self._clock()
        return [entry[0] if entry and entry[1] > now else None for entry in map(self._entries.get, keys)]

    def commit(self, commits: Sequence[Commit]) -> list[bool]:
        made = []
        for stamps, writes, log in commits:
            made.append(list(map(stamp_of, self.read(list(stamps)))) == list(stamps.values()))
            if made[-1]:
                self._write(writes if log is None else [*writes, self._outcome_of(log)])
        return made

    def append(self, log: bytes, entry: bytes, lifetime: int) -> None:
        number = b"%d" % (int(self.read([log])[0] or self._clock() * 1e6) + 1)
        self._write([Write(log, number, FOREVER), Write(log + b":" + number, entry, lifetime)])

    def add(self, increments: Sequence[Increments]) -> list[bytes]:
        now, replies = self._clock(), []
        for key, amounts, lifetime in increments:
            held, reply = self._counters_at(key, now), []
            for name, first, second, third, ceiling, note in COUNTER.iter_unpack(amounts):
                old = held.get(name, _NO_COUNTER)
                added = max(third, -old[2]) if third <= 0 else max(0.0, min(third, ceiling - old[2]))
                new = held[name] = (
                    old[0] + first,
                    old[1] + second,
                    old[2] + added,
                    old[3] if note == _NO_NOTE else note,
                )
                reply.append(COUNTER.pack(name, new[0], new[1], new[2], added, new[3]))
            self._counters[key] = held, now + lifetime
            replies.append(b"".join(reply))
        return replies

    def counters(self, keys: Sequence[bytes]) -> list[bytes]:
        now = self._clock()
        self._counters = {key: entry for key, entry in self._counters.items() if entry[1] > now}
        held = (self._counters_at(key, now).items() for key in keys)
        return [b"".join(COUNTER.pack(name, *sums, 0, note) for name, (*sums, note) in each) for each in held]

    def _counters_at(self, key: bytes, now: float) -> _Counters:
        held, ends_at = self._counters.get(key, ({}, 0.0))
        return held if ends_at > now else {}

    def close(self) -> None:
        """Nothing is open."""

    def _outcome_of(self, log: LogWrite) -> Write:
        old = self.read([log.key])[0] or b""
        is_rewritten = not old or stamp_of(old) == log.stamp
        return Write(
            log.key, log.rewritten + old[log.length :] if is_rewritten else old + log.addition, log.lifetime
        )

    def _write(self, writes: list[Write]) -> None:
        now = self._clock()
        for key, value, lifetime in writes:
            if value:
                self._entries[key] = (value, math.inf if lifetime == FOREVER else now + lifetime)
            else:
                self._entries.pop(key, None)
        if len(self._entries) >= self._sweep_at:
            self._entries = {key: entry for key, entry in self._entries.items() if entry[1] > now}
            self._sweep_at = max(_FIRST_SWEEP, 2 * len(self._entries))
