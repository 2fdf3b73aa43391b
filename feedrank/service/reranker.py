"""The service for Python callers: plain dicts in and out, with state in memory."""

import os
import threading
import time
from collections.abc import Callable, Iterable, Mapping, Sequence
from itertools import batched
from pathlib import Path
from typing import Any

import msgspec

from feedrank.messages import BadInput, Format, decode_event, decode_item, decode_request, pack
from feedrank.rules import Rules, load_rules, rules_from_mapping
from feedrank.service.options import Options
from feedrank.service.service import Service
from feedrank.state.memory import MemoryStore
lazy from feedrank.intents.watching import WatchedModel

type Message = Mapping[str, Any]
_AT_ONCE = 2000


class Reranker:
    """`rules` is the path of a YAML file, a mapping of the same shape, or None for the default rules.

    `intents` is the path of a model from `feedrank intents train`, which is read again when it changes.
    Raises RulesError and IntentsError. Messages have the fields that they have on Kafka. Threads may share
    one Reranker.
    """

    def __init__(
        self,
        rules: str | os.PathLike[str] | Message | Rules | None = None,
        items: Iterable[Message] = (),
        events: Iterable[Message] = (),
        intents: str | os.PathLike[str] | None = None,
    ) -> None:
        if isinstance(rules, Mapping):
            rules = rules_from_mapping(rules)
        elif not isinstance(rules, Rules):
            rules = load_rules(None if rules is None else Path(rules))
        options = Options(intents=None if intents is None else WatchedModel(Path(intents)))
        self._service, self._lock = Service(MemoryStore(), rules, options), threading.Lock()
        self.add_items(items)
        self.add_events(events)

    def add_items(self, items: Iterable[Message]) -> None:
        """Merge into the catalogue. Raises BadInput, naming the item; a malformed one stops them all."""
        self._apply("item", items, decode_item, self._service.apply_items)

    def add_events(self, events: Iterable[Message]) -> None:
        """Raises BadInput, naming the event; a malformed one stops them all."""
        self._apply("event", events, decode_event, self._service.apply_events)

    def rerank(self, request: Message) -> dict[str, Any]:
        """The slate. Raises BadInput."""
        decoded = decode_request(pack(request), "msgpack", time.time())
        with self._lock:
            (answer,) = self._service.rerank([decoded])
        if isinstance(answer, BadInput):
            raise answer
        slate: dict[str, Any] = msgspec.msgpack.decode(answer.packed)
        return slate

    def _apply[Decoded](
        self,
        noun: str,
        messages: Iterable[Message],
        decode: Callable[[bytes, Format, float], Decoded],
        apply: Callable[[Sequence[Decoded]], list[BadInput | None]],
    ) -> None:
        if isinstance(messages, Mapping):
            raise TypeError(f"pass a list of {noun}s, not one {noun}")
        decoded: list[Decoded] = []
        for message in messages:
            try:
                decoded.append(decode(pack(message), "msgpack", time.time()))
            except BadInput as error:
                raise BadInput(error.cause, f"{noun} {len(decoded) + 1}: {error}") from None
        with self._lock:
            refusals = [r for part in batched(decoded, _AT_ONCE, strict=False) for r in apply(part)]
        for number, refusal in enumerate(refusals, 1):
            if refusal:
                raise BadInput(refusal.cause, f"{noun} {number}: {refusal}")
