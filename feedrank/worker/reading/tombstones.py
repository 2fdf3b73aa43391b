"""Decides which item each tombstone withdraws, where its key can be read in several ways."""

import logging
from typing import NamedTuple

from feedrank.messages import ItemUpdate
from feedrank.service import Service
from feedrank.worker.health.metrics import Metrics

log = logging.getLogger(__name__)

_PROBLEMS = {
    "unknown": "name no item in the catalogue, and withdraw the id that they most likely mean",
    "ambiguous": "could name several items, and withdraw them all",
}


class Tombstone(NamedTuple):
    key: bytes
    readings: list[ItemUpdate]  # a withdrawal for each id that the key can stand for, the likeliest first


def resolve(
    changes: list[ItemUpdate | Tombstone], service: Service, metrics: Metrics | None
) -> list[list[ItemUpdate]]:
    """The updates that each change makes. If unsure it withdraws, since that can be seen and undone.

    Without `metrics` nothing is reported, as suits a tombstone that will be applied again in its turn.
    """
    ids = [update.id for change in changes if isinstance(change, Tombstone) for update in change.readings]
    known = service.known_items(ids) if ids else set()
    unresolved: dict[str, list[bytes]] = {}
    resolved = []
    for change in changes:
        updates = (
            [change] if isinstance(change, ItemUpdate) else [u for u in change.readings if u.id in known]
        )
        if isinstance(change, Tombstone) and len(updates) != 1:
            unresolved.setdefault("ambiguous" if updates else "unknown", []).append(change.key)
            updates = updates or change.readings[:1]
        known.update(update.id for update in updates)
        resolved.append(updates)
    if metrics:
        _report(unresolved, metrics)
    return resolved


def _report(unresolved: dict[str, list[bytes]], metrics: Metrics) -> None:
    for problem, keys in unresolved.items():
        metrics.unresolved_tombstones.labels(problem).inc(len(keys))
        log.warning(
            "%d tombstones %s; the first keys: %s",
            len(keys),
            _PROBLEMS[problem],
            [key[:200] for key in keys[:5]],
        )
