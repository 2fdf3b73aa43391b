"""The types of rule. Each is one class, which reads its keys, checks them and compiles itself."""

from typing import Annotated

from pydantic import PlainValidator, ValidationInfo, WithJsonSchema

from feedrank.rules.model.base import refusal
from feedrank.rules.model.rule_types.boost import Boost
from feedrank.rules.model.rule_types.bury import Bury
from feedrank.rules.model.rule_types.dedupe import Dedupe
from feedrank.rules.model.rule_types.exclude import Exclude
from feedrank.rules.model.rule_types.pace import Pace
from feedrank.rules.model.rule_types.pin import Pin
from feedrank.rules.model.rule_types.quota import Quota
from feedrank.rules.model.rule_types.rule import Rule, Switch
from feedrank.rules.model.rule_types.separate import Separate
from feedrank.rules.model.scalars import choice
from feedrank.rules.problems import Mistake, closest, quoted

RULE_TYPES: dict[str, type[Rule]] = {
    "exclude": Exclude,
    "quota": Quota,
    "pin": Pin,
    "boost": Boost,
    "bury": Bury,
    "separate": Separate,
    "dedupe": Dedupe,
    "pace": Pace,
}

_SYNONYMS = {
    "cap": "quota",
    "limit": "quota",
    "block": "exclude",
    "filter": "exclude",
    "demote": "boost",
    "sink": "bury",
    "budget": "pace",
    "goal": "pace",
    "deduplicate": "dedupe",
}


def _read_entry(entry: object, info: ValidationInfo) -> Rule | Switch:
    if not isinstance(entry, dict):
        raise Mistake(
            f"expected a rule, not {quoted(entry)}", "write it like - {name: cap, type: quota, ...}"
        )
    if "type" not in entry and "enabled" in entry and len(entry) <= 2:
        return Switch.model_validate(entry)
    if "type" not in entry:
        raise _missing_type(entry)
    try:
        rule_type = RULE_TYPES[choice(tuple(RULE_TYPES)).read(entry["type"])]
    except Mistake as mistake:
        synonym = _SYNONYMS.get(str(entry["type"]).casefold())
        fix = f"did you mean {synonym}?" if synonym else mistake.fix
        raise refusal([(("type",), Mistake(mistake.cause, fix))]) from None
    return rule_type.model_validate(entry, context=info.context)


def _missing_type(entry: dict[str, object]) -> ValueError:
    if typed := closest("type", entry):
        return refusal([((typed,), Mistake("this key is not known", "did you mean type?"))])
    fix = f"add type: {', '.join(RULE_TYPES)} (an override replaces a whole rule, so give all its keys)"
    return refusal([(("type",), Mistake("the rule has none", fix))])


Entry = Annotated[Rule | Switch, PlainValidator(_read_entry), WithJsonSchema({"x-shape": "Rule"})]
