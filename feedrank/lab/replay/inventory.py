"""What the files hold, and whether they belong together."""

from collections.abc import Iterable

import msgspec

from feedrank.engine.eligibility.context import context_of
from feedrank.messages import ItemUpdate, Request
from feedrank.messages.keys import id_key, id_keys
from feedrank.messages.values import field_names, fold


class Inventory:
    """Give it the items and the events' owners first, and then the requests."""

    def __init__(self) -> None:
        self.item_keys, self.event_owners = set[int](), set[str]()
        self.item_fields = set[str]()  # of the catalogue and of candidates
        self.context_keys, self.surfaces = set[str](), set[str]()
        self.candidates = self.known_candidates = 0  # known: in the catalogue, or with inline fields
        self.judged = self.judged_with_candidate = 0  # requests; the second, with a relevant candidate
        self.has_events = self.has_followed = self.has_users = False  # of any request's user
        self.example_candidate = self.example_item = self.example_relevant = ""

    def add_item(self, update: ItemUpdate) -> None:
        self.item_keys.add(id_key(update.id))
        self.item_fields.update(field_names(update.fields))
        self.example_item = self.example_item or update.id

    def add_request(self, request: Request, relevant: Iterable[str]) -> None:
        candidates, inline = request.candidates, request.candidates.inline.tolist()
        keys = candidates.keys.tolist()
        for index in inline:
            self.item_fields.update(field_names(msgspec.msgpack.decode(candidates.map_of(index))))
        self.candidates += len(keys)
        known = self.item_keys.intersection(keys).union(keys[index] for index in inline)
        self.known_candidates += sum(key in known for key in keys)
        if keys and not self.example_candidate:
            self.example_candidate = str(candidates.ids()[0])
        self.context_keys.update(field_names(context_of(request)))
        self.surfaces.add(fold(request.surface or ""))
        self.has_users |= request.owner is not None
        self.has_events |= not self.event_owners.isdisjoint((request.owner, request.visitor))
        self.has_followed |= bool(request.followed)
        if relevant := list(relevant):
            self.judged += 1
            self.judged_with_candidate += not set(id_keys(relevant).tolist()).isdisjoint(keys)
            self.example_relevant = self.example_relevant or relevant[0]
