"""What the group's commits say that the store should hold, as a worker starts."""

from typing import NamedTuple

from feedrank.state.integrity import PARTS, Part
from feedrank.worker.kafka.clients import PATIENCE_SECONDS
from feedrank.worker.kafka.cluster import Cluster


class GroupHistory(NamedTuple):
    used: frozenset[Part] = frozenset()  # the store held some
    replayed: frozenset[Part] = frozenset()  # the topic has all its records, and they are to be read again


def group_history(cluster: Cluster) -> GroupHistory:
    """Raises `KafkaException`. A new cluster takes some seconds to have a coordinator."""
    cluster = cluster.with_patience(PATIENCE_SECONDS)
    used, replayed = set[Part](), set[Part]()
    for part in PARTS:
        places = cluster.places([getattr(cluster.clients.settings.topics, part)])
        marks = cluster.bookmarks(places).values()
        if any(mark.offset > 0 or mark.is_used for mark in marks):
            used.add(part)
        elif not any(cluster.starts(places).values()) and any(cluster.ends(places).values()):
            replayed.add(part)
    return GroupHistory(frozenset(used), frozenset(replayed))
