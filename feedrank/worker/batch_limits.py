"""How much one batch takes on, so that costly messages keep neither other topics nor the watchdog waiting."""

from collections.abc import Iterable
from itertools import islice

from feedrank.formats.records import Record
from feedrank.messages import BadInput, Request

BATCH_SECONDS = 0.1
STATE_BATCH_BYTES = 2**20
# Work is counted in candidates of an ordinary request.
_FIRST_WORK, _MOST_WORK = 20_000, 250_000
_USUAL_SIZE, _EXPLAIN_COST, _BYTES_A_CANDIDATE = 10, 20, 200


def state_batch(records: Iterable[Record], most: int) -> list[Record]:
    batch, room = [], STATE_BATCH_BYTES
    for record in islice(records, most):
        batch.append(record)
        if (room := room - len(record.value or b"")) <= 0:
            break
    return batch


class WorkLimit:
    """The rules and the embeddings set the price of work, so the limit follows the time that batches take."""

    def __init__(self) -> None:
        self.most = float(_FIRST_WORK)

    def note(self, work: float, seconds: float) -> None:
        self.most = min(_MOST_WORK, work * BATCH_SECONDS / max(seconds, 1e-6))


def work_of(record: Record, request: Request | BadInput) -> float:
    reading = _USUAL_SIZE + len(record.value or b"") / _BYTES_A_CANDIDATE
    if isinstance(request, BadInput):
        return reading
    rounds = max(request.size or 0, _USUAL_SIZE) / _USUAL_SIZE + _EXPLAIN_COST * request.explain
    return reading + len(request.candidates.keys) * rounds
