"""What happens when aiokafka cannot read a fetch.

Kafka accepts a header name that is not UTF-8, and aiokafka's compiled reader raises on it at every fetch,
so one record would stop the whole group. A fetch that holds one is read again by the pure-Python reader,
which is made to spell the bad bytes out as escapes.
"""

from collections.abc import Iterator
from typing import Any

from aiokafka.consumer import fetcher
from aiokafka.errors import KafkaError
from aiokafka.record.default_records import _DefaultRecordBatchPy
from aiokafka.record.memory_records import MemoryRecords, _MemoryRecordsPy

from feedrank.worker.errors import WorkerError


def install_fetch_reader() -> None:
    """For every aiokafka consumer in the process."""
    fetcher.MemoryRecords = _KeptFetch
    fetcher.PartitionRecords = _PartitionRecords


class _KeptFetch:
    """The compiled reader, which keeps its bytes to itself, with the bytes beside it."""

    def __init__(self, data: bytes) -> None:
        self.data = data
        reader = MemoryRecords(data)
        self.has_next, self.next_batch = reader.has_next, reader.next_batch
        self.size_in_bytes = reader.size_in_bytes


class _PartitionRecords(fetcher.PartitionRecords):  # type: ignore[misc]
    def _unpack_records(self) -> Iterator[Any]:
        try:
            yield from self._unpack_leniently()
        except KafkaError as error:
            # Records that were read before this one are dropped with the error, so only a restart is safe.
            place = f"{self._tp.topic} partition {self._tp.partition} at offset {self.next_fetch_offset}"
            raise WorkerError(f"cannot read {place}: {error}") from error

    def _unpack_leniently(self) -> Iterator[Any]:
        aborted: list[Any] = list(self._aborted_transactions)
        try:
            yield from super()._unpack_records()
        except UnicodeDecodeError:
            first_unread = self.next_fetch_offset
            self._records: Any = _LenientFetch(self._records.data)
            self._aborted_transactions: list[Any] = aborted
            self._aborted_producers.clear()
            yield from (record for record in super()._unpack_records() if record.offset >= first_unread)


class _LenientFetch(_MemoryRecordsPy):  # type: ignore[misc]
    def next_batch(self) -> _LenientBatch:
        batch = _LenientBatch(self._next_slice)
        self._cache_next()
        return batch


class _LenientBatch(_DefaultRecordBatchPy):  # type: ignore[misc]
    def _maybe_uncompress(self) -> None:
        super()._maybe_uncompress()
        self._buffer: bytearray = _LenientBytes(self._buffer)


class _LenientBytes(bytearray):
    def __getitem__(self, index: Any) -> Any:
        found = super().__getitem__(index)
        return _LenientBytes(found) if isinstance(index, slice) else found

    def decode(self, encoding: str = "utf-8", errors: str = "backslashreplace") -> str:
        return super().decode(encoding, errors)
