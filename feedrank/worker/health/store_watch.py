"""Whether the store is there, takes writes, still has its data, and holds a format that can be read."""

import logging
import time
from concurrent.futures import Future, ThreadPoolExecutor

from feedrank.service import Service
from feedrank.state.integrity import PARTS, Condition, Conditions, Integrity, Part, loss_in_words, lost_parts
from feedrank.state.store import FOREVER, LoginRefused, StoreUnavailable, Write, replacing
from feedrank.worker.health.logs import Reminder
from feedrank.worker.health.metrics import Metrics
from feedrank.worker.health.watched_store import WatchedStore
from feedrank.worker.kafka.group_history import GroupHistory
from feedrank.worker.steps import OnStep

log = logging.getLogger(__name__)

CHECK_SECONDS = 1
RETRY_SECONDS = 0.2


class StoreWatch:
    """From now on, the service reads through a `WatchedStore`."""

    def __init__(self, service: Service, metrics: Metrics, on_step: OnStep) -> None:
        self._store, self._metrics, namespace = service.store, metrics, service.options.namespace
        self._integrity = Integrity(self._store, namespace)
        self._watched = WatchedStore(self._store, self._integrity.key, metrics, on_step)
        service.use_store(self._watched)
        # Deletes a key that never exists. A Redis that is full or read-only refuses even that.
        self._empty_write = replacing(None, Write(namespace.encode() + b":probe", b"", FOREVER))
        self.history = GroupHistory()  # to be set before the first check
        self._conditions: Conditions = {}  # as last checked
        self._used, self._skipped = set[Part](), set[Part]()  # what the store is yet to be told
        self._due_at = 0.0
        self._prober = ThreadPoolExecutor(1, "probe")
        self._probe: Future[None] | None = None
        self._reminder = Reminder(log, logging.CRITICAL)
        self.outage: str | None = None
        self.loss = ""  # in words

    @property
    def has_untold_loss(self) -> bool:
        """Until the store knows, a commit would wipe out the only trace of it."""
        return bool(self._skipped)

    def is_used(self, part: Part) -> bool:
        if not self._conditions:
            return part in self.history.used
        return self._conditions[part] is not Condition.UNUSED

    def note_use(self, part: Part) -> None:
        if self._conditions.get(part) is Condition.UNUSED:
            self._used.add(part)
            self.check_soon()

    def note_skipped(self, part: Part) -> None:
        self._skipped.add(part)
        self.check_soon()

    def check_soon(self) -> None:
        self._due_at = 0.0

    def check_if_due(self) -> None:
        """Blocks. Raises `StoreUnavailable` and `OtherFormat`."""
        if time.monotonic() < self._due_at:
            return
        self._store.commit([self._empty_write])
        losses, skipped = self._store.losses, set(self._skipped)
        self._conditions = self._integrity.change(self._changes)
        self._watched.expected = self._integrity.value, losses
        self._used.clear()
        self._skipped -= skipped
        self._due_at, self.outage = time.monotonic() + CHECK_SECONDS * (not self._skipped), None
        self._metrics.store_up.set(1)
        self._report_loss()

    def failed(self, error: StoreUnavailable) -> None:
        """Raises the error again if it is one that only a restart can end."""
        if isinstance(error, LoginRefused):
            raise error
        self._due_at, self.outage = 0.0, str(error)
        self._metrics.store_up.set(0)

    def has_returned(self) -> bool:
        """Never blocks: the check runs on another thread, so leave the store alone until this is true."""
        if self._probe is None:
            self._probe = self._prober.submit(self._check_after_a_pause)
        if not self._probe.done():
            return False
        probe, self._probe = self._probe, None
        try:
            probe.result()
        except StoreUnavailable as error:
            self.failed(error)
        return self.outage is None

    @property
    def is_away(self) -> bool:
        return self.outage is not None or self._probe is not None

    def close(self) -> None:
        self._watched.expected = None
        self._prober.shutdown(wait=False)

    def _check_after_a_pause(self) -> None:
        time.sleep(RETRY_SECONDS)
        self.check_if_due()

    def _changes(self, found: Conditions) -> Conditions:
        expected = self.history.used
        if self._conditions:  # if nothing but sessions is gone, someone must still look
            expected = frozenset([part for part in PARTS if self.is_used(part)] or PARTS[:1])
        changes = {part: Condition.UNUSED for part in PARTS if part not in found}
        for part in expected:
            # Whoever came to an emptied store first, such as `feedrank serve`, took it for a new one.
            if part in changes or (found[part] is Condition.UNUSED and self.is_used(part)):
                changes[part] = Condition.EMPTIED
        if not self._conditions:  # requests then wait for the replay, as for any backlog
            changes |= dict.fromkeys(self.history.replayed, Condition.WHOLE)
        changes |= {part: Condition.WHOLE for part in self._used if found.get(part) is Condition.UNUSED}
        return changes | dict.fromkeys(set(self._skipped), Condition.SKIPPED)

    def _report_loss(self) -> None:
        was_lost, self.loss = self.loss, loss_in_words(self._conditions)
        for part in PARTS:
            self._metrics.state_lost.labels(part).set(part in lost_parts(self._conditions))
        if self.loss and not was_lost:
            self._reminder.reset()
            if Condition.EMPTIED in self._conditions.values():
                self._metrics.store_emptied_at.set_to_current_time()
        if self.loss:
            self._reminder.warn(
                "%s. Takedowns and mutes may be missing, so rebuild with feedrank load or a replay of the"
                " topics, or run feedrank state accept-loss",
                self.loss,
            )
