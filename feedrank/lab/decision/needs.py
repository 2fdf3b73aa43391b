"""What the parts of the rules read, and whether the files hold it."""

from collections.abc import Iterator
from typing import NamedTuple

from feedrank.lab.replay.inventory import Inventory
from feedrank.lab.replay.traffic import CannotMeasure
from feedrank.messages.values import fold
from feedrank.rules import Rules
from feedrank.rules.compile.plan import reads_topics
from feedrank.rules.model.policy import Policy
from feedrank.rules.model.scorers import fields_of
from feedrank.rules.model.terms import COUNT_FIELD
from feedrank.rules.readings import readings_of

_EVENTS, _FOLLOWS, _USERS = "events", "follows", "users"
_BESIDES_FIELDS = {"id": None, "score": None, "surface": None, "seen": _EVENTS, "followed": _FOLLOWS}


class _Need(NamedTuple):
    part: str  # a key of `_parts`
    kind: str
    name: str = ""  # of an item's field, or a key of the context


def check_comparison(old: Rules, new: Rules, inventory: Inventory) -> list[str]:
    """Raises CannotMeasure if a part that changes reads what the files lack. Returns notes."""
    lacking, unvisited, is_visited = dict[str, None](), dict[str | None, None](), False
    declared = {fold(name): name for name in (*old.surfaces, *new.surfaces)}
    visited = {declared.get(surface) for surface in inventory.surfaces}
    labels = dict.fromkeys((each.label,) for each in (*old.variants, *new.variants))
    for surface in (None, *declared.values()):
        for experiments in ((), *labels):
            policies = old.resolve(surface, experiments), new.resolve(surface, experiments)
            before, after = map(_parts, policies)
            changed = {part for part in before | after if before.get(part) != after.get(part)}
            if changed and surface not in visited:
                unvisited[surface] = None
            elif changed:
                is_visited = True
                needs = (need for policy in policies for need in _needs(policy) if need.part in changed)
                lacking |= {
                    f"{n.part} changes, and {lack}": None for n in needs if (lack := _lack(n, inventory))
                }
    notes = [
        f"The rules change for the surface {name}, which no request has." if name
        else "The base changes, but every request has a surface with settings of its own."
        for name in unvisited
    ]  # fmt: skip
    if lacking or (notes and not is_visited):
        raise CannotMeasure("\n".join(["the files cannot show what this change does:", *(lacking or notes)]))
    return notes


def idle_parts(rules: Rules, inventory: Inventory) -> Iterator[str]:
    """A sentence for each input that the rules read and the files lack."""
    parts: dict[str, dict[str, None]] = {}
    for surface in sorted(inventory.surfaces):
        for need in _needs(rules.resolve(surface or None)):
            if lack := _lack(need, inventory):
                parts.setdefault(lack, {})[need.part] = None
    for lack, names in parts.items():
        yield f"Not put to the test: {', '.join(names)}. {'Each' if len(names) > 1 else 'It'} {lack}."


def _lack(need: _Need, inventory: Inventory) -> str | None:
    has_it, words = {
        "field": (need.name in inventory.item_fields, f"reads `{need.name}`, which no item has: see --items"),
        "context": (
            need.name in inventory.context_keys,
            f"reads `{need.name}`, which no request's context has",
        ),
        _EVENTS: (inventory.has_events, "reads events, and no request's user has any: see --events"),
        _FOLLOWS: (
            inventory.has_events or inventory.has_followed,
            "reads follows, and there are none: see --events",
        ),
        _USERS: (inventory.has_users, "reads what a user was served, and no request has a user or a session"),
    }[need.kind]
    return None if has_it else words


def _parts(policy: Policy) -> dict[str, object]:
    """Each part's settings, by a name that can be shown."""
    parts: dict[str, object] = {
        name: value for name, value in vars(policy).items() if name not in ("rules", "novelty")
    }
    parts |= {f"novelty.{name}": value for name, value in policy.novelty or ()}
    parts |= {f"the rule {rule.name}": rule for rule in policy.rules}
    return {name: getattr(value, "__dict__", value) for name, value in parts.items() if value}


def _needs(policy: Policy) -> Iterator[_Need]:
    vector = (policy.diversity and policy.diversity.vector) or "embedding"
    if policy.diversity and policy.diversity.is_active:
        yield _Need("diversity", "field", "topics" if reads_topics(policy) else vector)
    if policy.freshness:
        yield _Need("freshness", "field", "published_at")
    if policy.exploration and policy.exploration.max_age is not None:
        yield _Need("exploration", "field", "published_at")
    of_novelty = (
        ("served", _USERS),
        ("seen", _EVENTS),
        ("similar", _EVENTS),
        ("similar", "field", vector),
        ("creator", "field", "creator"),
    )
    yield from (
        _Need(f"novelty.{term}", *need) for term, *need in of_novelty if getattr(policy.novelty, term, None)
    )
    named = [("scores", field) for field in (policy.scores.per, *fields_of(policy.scores.scorer))]
    for rule in policy.rules:
        named += [(f"the rule {rule.name}", vector if rule.type == "dedupe" else rule.grouped_by)]
    for path, condition, is_of_request, owner in readings_of(policy):
        part = (
            f"the rule {owner.name}" if owner else "novelty.where" if path[0] == "novelty" else str(path[0])
        )
        keys = [condition.context, condition.field if is_of_request else None]
        yield from (_Need(part, "context", key) for key in keys if key and _is_plain(key))
        if not (is_of_request and _is_plain(condition.field)):
            named.append((part, "published_at" if condition.field == "age" else condition.field))
    for part, field in named:
        if field and _is_plain(field):
            yield _Need(part, "field", field)
        elif field and (kind := _BESIDES_FIELDS.get(field, _EVENTS)):
            yield _Need(part, kind)


def _is_plain(name: str) -> bool:
    return name not in _BESIDES_FIELDS and not name.startswith(COUNT_FIELD)
