"""Keeps a slate that the broker would refuse for its size from being recorded as served.

The service refuses any slate over `slate_limit`, which settles it for nearly every request. The rest, whose
key, headers or JSON could tip the balance, are first tried without recording.
"""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import groupby

from feedrank.messages import BadInput, Request
from feedrank.messages.errors import MAX_MESSAGE_BYTES, MAX_SIZE
from feedrank.service import Answer, Service
from feedrank.worker.outgoing import MAX_RECORD_BYTES, Caller, size_of, slate_too_big

type Asked = tuple[Caller, Request]

# What Kafka wraps around a record that travels alone, at most.
FRAMING_BYTES = 100
# JSON spells a byte with up to six, and adds under 200 bytes of its own to each item.
JSON_GROWTH = 6
JSON_SLATE_BYTES = 200 * MAX_SIZE


def slate_limit(limits: Mapping[str, int]) -> int:
    """From the max.message.bytes of the topics that answers go to. Leaves room for a key and headers."""
    least = min(limits.values(), default=MAX_RECORD_BYTES)
    return min(MAX_MESSAGE_BYTES, least - min(least // 8, 4096))


class SlateSizeGuard:
    def __init__(self, service: Service, limits: Mapping[str, int]) -> None:
        self._service, self._limits = service, limits

    def rerank(self, asked: Sequence[Asked]) -> list[Answer | BadInput]:
        answers: list[Answer | BadInput] = []
        for is_tight, run in groupby(asked, self._is_tight):
            if is_tight:
                answers += [self._rerank_if_it_fits(*each) for each in run]
            else:
                answers += self._service.rerank([request for _, request in run])
        return answers

    def _is_tight(self, asked: Asked) -> bool:
        caller, request = asked
        if caller.format.name == "msgpack":
            return self._room(caller) < self._service.options.max_slate_bytes
        # Avro and Protobuf leave out the names of fields, which a payload has again in the answer.
        length = max(len(caller.record.value or b""), len(request.candidates.packed))
        most = JSON_GROWTH * length + JSON_SLATE_BYTES
        return request.explain or self._room(caller) < most

    def _room(self, caller: Caller) -> int:
        limit = self._limits.get(caller.route.topic, MAX_RECORD_BYTES)
        return limit - FRAMING_BYTES - size_of(caller.record.key, None, caller.record.headers)

    def _rerank_if_it_fits(self, caller: Caller, request: Request) -> Answer | BadInput:
        [trial] = self._service.rerank([replace(request, record=False)])
        if isinstance(trial, BadInput):
            return trial
        if len(caller.format.encode(trial.packed)) > self._room(caller):
            return slate_too_big(caller.route)
        return self._service.rerank([request])[0] if request.record else trial
