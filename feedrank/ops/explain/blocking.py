"""Whether rules keep an item out of slates, and for which requests."""

from collections.abc import Iterator
from typing import Literal, NamedTuple

from feedrank.messages import decode_request, pack
from feedrank.ops.explain.explanation import explain_slate
from feedrank.rules.model.rule_types.rule import Rule
from feedrank.rules.model.terms import COUNT_FIELD, FLAG_FIELDS, Term, conditions_in
from feedrank.rules.problems import KeyPath
from feedrank.service.service import Service


class Block(NamedTuple):
    rule: Rule
    layer: KeyPath  # of the base, a surface or an experiment
    path: KeyPath  # of the rule
    state: Literal["now", "not now", "ended"]
    depends: bool  # its `where` also reads the user, the ranker's score or the request


class Standing(NamedTuple):
    withdrawal: str | None  # words to follow the item's name
    blocks: list[Block]


def standing_of(service: Service, item_id: str, now: float) -> Standing:
    """The engine is asked about each exclusion alone, whatever its `when` and its schedule."""
    message = {"request_id": 0, "record": False, "candidates": [{"id": item_id, "score": 1}]}
    request = decode_request(pack(message), "msgpack", now)
    served, explanation = service.preview(request), explain_slate(service, request)
    assert served is not None
    if "withdrawn" in served.slate.dropped:
        return Standing(explanation.fate_of(item_id), [])

    def blocks() -> Iterator[Block]:
        for layer, settings in service.rules.layers:
            for index, rule in (each for each in settings.own_rules() if each[1].is_exclusion):
                own = tuple(filter(_reads_only_the_item, rule.where))
                screening = served.plan.screening([rule.model_copy(update={"where": own})])
                result = service.preview(request, screening) if own else None
                if not own or (result and "excluded" in result.slate.dropped):
                    yield Block(rule, layer, (*layer, "rules", index), _state(rule, now), own != rule.where)

    return Standing(None, list(blocks()))


def _state(rule: Rule, now: float) -> Literal["now", "not now", "ended"]:
    if rule.is_due(now):
        return "now"
    return "ended" if rule.ends is not None and rule.ends <= now else "not now"


def _reads_only_the_item(term: Term) -> bool:
    return not any(
        each.is_of_request
        or each.context
        or each.field in ("score", *FLAG_FIELDS)
        or each.field.startswith(COUNT_FIELD)
        for each in conditions_in([term])
    )
