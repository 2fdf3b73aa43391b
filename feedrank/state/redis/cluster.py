"""Redis Cluster: one command for each slot, sent to every node before any reply is awaited.

Through redis-py's own cluster pipeline, the service spends 17% more CPU on a slate in a batch, and 60% more
on a lone one.
"""

import time
from binascii import crc_hqx
from collections import defaultdict
from collections.abc import Callable, Sequence
from typing import Any

from redis import exceptions

from feedrank.state.redis.address import Node, RedisAddress
from feedrank.state.redis.commands import Command, with_script_source
from feedrank.state.redis.link import Link, NoAnswer
from feedrank.state.store import StoreUnavailable

SLOTS = 16384
_PATIENCE_SECONDS = 2
_PAUSE_SECONDS = 0.02
# While a slot moves, Redis runs a command only if all of its keys exist, and nearly all of ours name one
# that does not. So following ASK would gain little, and the end of the move is awaited instead.
_SLOT_IS_CHANGING = (exceptions.AskError, exceptions.TryAgainError, exceptions.ClusterDownError)


def slot_of(key: bytes) -> int:
    tag, brace, _ = key.partition(b"{")[2].partition(b"}")
    return crc_hqx(tag if tag and brace else key, 0) % SLOTS


class Cluster:
    def __init__(self, address: RedisAddress) -> None:
        self._address = address
        self._links: dict[Node, Link] = {}
        self._owners: list[Link | None] = []  # by slot; empty when it must be asked for
        self._known = list(address.nodes)  # whom to ask, in order
        self.losses = 0

    def call_for[Thing](
        self,
        things: Sequence[Thing],
        command_for: Callable[[Sequence[Thing]], Command],
        key_of: Callable[[Thing], bytes],
    ) -> list[Any]:
        """A reply for each thing, in order."""
        places = defaultdict(list)
        for index, thing in enumerate(things):
            places[slot_of(key_of(thing))].append(index)
        commands = {slot: command_for([things[i] for i in indices]) for slot, indices in places.items()}
        replies: list[Any] = [None] * len(things)
        for slot, values in self._call(commands).items():
            for index, value in zip(places[slot], values, strict=True):
                replies[index] = value
        return replies

    def primaries(self) -> list[Link]:
        self._owners = self._ask_for_owners()
        if None in self._owners:
            raise StoreUnavailable(f"no node of the Redis cluster serves slot {self._owners.index(None)}")
        return list(filter(None, dict.fromkeys(self._owners)))

    def close(self) -> None:
        for link in self._links.values():
            link.close()

    def _call(self, commands: dict[int, Command]) -> dict[int, Any]:
        """Tries again, for a short while, only the slots that have not answered."""
        replies: dict[int, Any] = {}
        give_up_at = time.monotonic() + _PATIENCE_SECONDS
        while True:
            self._owners = self._owners or self._ask_for_owners()
            problem = self._attempt(commands, replies)
            if not commands:
                return replies
            if problem:
                self._owners = []
                if time.monotonic() > give_up_at:
                    raise problem
                time.sleep(_PAUSE_SECONDS)

    def _attempt(self, commands: dict[int, Command], replies: dict[int, Any]) -> StoreUnavailable | None:
        """Takes out of `commands` those that are answered, and returns what held any other up."""
        slots_of, problem = defaultdict(list), None
        for slot in commands:
            slots_of[self._owners[slot]].append(slot)
        sent = []
        for link, slots in slots_of.items():
            if link is None:
                problem = StoreUnavailable(f"no node of the Redis cluster serves slot {slots[0]}")
                continue
            try:
                link.send([commands[slot] for slot in slots])
                sent.append((link, slots))
            except NoAnswer as error:
                problem = self._lose(link, error)
        for link, slots in sent:
            try:
                problem = _collect(link, slots, commands, replies) or problem
            except NoAnswer as error:
                problem = self._lose(link, error)
        return problem

    def _lose(self, link: Link, error: NoAnswer) -> StoreUnavailable:
        self.losses += 1
        self._known.sort(key=lambda node: self._links.get(node) is link)
        return error

    def _ask_for_owners(self) -> list[Link | None]:
        problems: list[StoreUnavailable] = []
        for asked in list(self._known):
            link = self._link(asked)
            try:
                if ranges := link.call((b"CLUSTER", b"SLOTS")):
                    return self._owners_in(ranges, asked)
                # A node that was removed from its cluster goes on answering.
                problems.append(StoreUnavailable(f"Redis at {link.name} knows no node that serves a slot"))
            except NoAnswer as error:
                problems.append(self._lose(link, error))
        raise problems[0]

    def _owners_in(self, ranges: list[Any], asked: Node) -> list[Link | None]:
        owners: list[Link | None] = [None] * SLOTS
        listed = []
        for first, last, *servers in ranges:
            # A node that does not know its own address leaves it empty.
            nodes = [(host.decode() if host else asked[0], port) for host, port, *_ in servers]
            owners[first : last + 1] = [self._link(nodes[0])] * (last + 1 - first)
            listed += nodes
        self._known = list(dict.fromkeys([asked, *listed, *self._address.nodes]))
        for gone in self._links.keys() - self._known:
            self._links.pop(gone).close()
        return owners

    def _link(self, node: Node) -> Link:
        if node not in self._links:
            self._links[node] = Link(node, self._address.login, self._address.tls)
        return self._links[node]


def _collect(
    link: Link, slots: list[int], commands: dict[int, Command], replies: dict[int, Any]
) -> StoreUnavailable | None:
    problem = None
    for slot, reply in zip(slots, link.receive(len(slots)), strict=True):
        if isinstance(reply, exceptions.NoScriptError):
            commands[slot] = with_script_source(commands[slot])
        elif isinstance(reply, _SLOT_IS_CHANGING):
            problem = StoreUnavailable(f"Redis at {link.name} cannot serve slot {slot} now: {reply}")
        elif isinstance(reply, exceptions.ResponseError):
            raise link.failure(reply)
        else:
            replies[slot] = reply
            del commands[slot]
    return problem
