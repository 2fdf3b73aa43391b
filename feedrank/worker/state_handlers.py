"""From records of items and events to the store, and to dead letters."""

from collections.abc import Callable, Sequence

from feedrank.formats.record_reader import RecordReader
from feedrank.formats.records import Record
from feedrank.formats.registry.errors import RegistryError
from feedrank.messages import BadInput, Event
from feedrank.messages.item import Origin
from feedrank.service import Service
from feedrank.service.refusals import as_bad_input, results_of
from feedrank.worker.health.metrics import Metrics
from feedrank.worker.outgoing import OutgoingRecord, RecordBuilder
from feedrank.worker.reading.event_records import UnknownTypes, read_event
from feedrank.worker.reading.item_records import ItemChange, read_item, read_withdrawal
from feedrank.worker.reading.tombstones import resolve
from feedrank.worker.reading.urgent import URGENT_TYPES


class StateHandlers:
    """Each method raises only `StoreUnavailable` or `RegistryError`, and is then safe to repeat."""

    def __init__(
        self, service: Service, reader: RecordReader, builder: RecordBuilder, metrics: Metrics
    ) -> None:
        self._service, self._reader, self._builder, self._metrics = service, reader, builder, metrics
        self._unknown_types = UnknownTypes(metrics)
        # By id, the withdrawals that are applied while earlier records of their partitions wait.
        self.withdrawn_ahead: dict[str, Origin] = {}

    def items(self, records: Sequence[Record]) -> list[OutgoingRecord]:
        with self._metrics.timing("items"):
            rows = self._read(read_item, records)
            changes = [
                self._withdrawal_in(record) or row if isinstance(row, BadInput) else row
                for record, row in zip(records, rows, strict=True)
            ]
            refusals = results_of(self._apply_items, changes)
        errors = [
            row if isinstance(row, BadInput) else each for row, each in zip(rows, refusals, strict=True)
        ]
        return self._finish("items", records, errors)

    def read_events(self, records: Sequence[Record]) -> list[Event | BadInput]:
        return self._read(read_event, records)

    def events(
        self, records: Sequence[Record], read: list[Event | BadInput] | None = None
    ) -> list[OutgoingRecord]:
        """`read` is what `read_events` made of them, if it has been asked."""
        with self._metrics.timing("events"):
            errors = results_of(self._service.apply_events, read or self.read_events(records))
        if any(errors):
            errors = list(map(self._unknown_types.to_set_aside, records, errors, strict=True))
        return self._finish("events", records, errors)

    def urgent_items(self, records: Sequence[Record]) -> None:
        """This and the next work ahead of a backlog. What they refuse gets its dead letter in its turn."""
        changes = list(filter(None, map(self._withdrawal_in, records)))
        updates = [update for each in resolve(changes, self._service, None) for update in each]
        results_of(self._service.apply_items, list(updates))
        for update in updates:
            if update.origin and not update.is_from_the_past:
                self.withdrawn_ahead[update.id] = update.origin

    def urgent_events(self, records: Sequence[Record]) -> None:
        events = self.read_events(records)
        results_of(
            self._service.apply_events,
            [each for each in events if isinstance(each, Event) and each.type in URGENT_TYPES],
        )

    def _withdrawal_in(self, record: Record) -> ItemChange | None:
        [change] = self._read(read_withdrawal, [record])
        return None if isinstance(change, BadInput) else change

    def _apply_items(self, changes: list[ItemChange]) -> list[BadInput | None]:
        resolved = resolve(changes, self._service, self._metrics)
        updates = [update for each in resolved for update in each]
        for update in updates if self.withdrawn_ahead else ():
            # The store would take it for the later of the two if its timestamp said so.
            ahead, origin = self.withdrawn_ahead.get(update.id), update.origin
            if ahead and origin and origin.partition == ahead.partition and origin.offset < ahead.offset:
                update.fields.pop("deleted", None)
        refusals = iter(self._service.apply_items(updates))
        return [next(filter(None, [next(refusals) for _ in each]), None) for each in resolved]

    def _read[Message](
        self, read: Callable[[Record, RecordReader], Message], records: Sequence[Record]
    ) -> list[Message | BadInput]:
        messages: list[Message | BadInput] = []
        for record in records:
            try:
                messages.append(read(record, self._reader))
            except RegistryError:
                raise
            except Exception as error:
                messages.append(as_bad_input(error))
        return messages

    def _finish(
        self, name: str, records: Sequence[Record], errors: Sequence[BadInput | None]
    ) -> list[OutgoingRecord]:
        self._metrics.count_batch(name, len(records))
        self._metrics.count_forgotten(self._service.users.dropped)
        return [
            self._builder.dead_letter(record, error, self._reader.format_name(record.value, record.headers))
            for record, error in zip(records, errors, strict=True)
            if error
        ]
