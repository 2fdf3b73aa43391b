"""JSON Schema for the file as it is typed, for completion in editors. Contradictions are beyond it."""

from typing import Any

from pydantic.json_schema import GenerateJsonSchema, JsonSchemaValue, models_json_schema
from pydantic_core import CoreSchema, core_schema

from feedrank.rules.model.base import Model
from feedrank.rules.model.blocks import OFF_WORDS, off_is_null
from feedrank.rules.model.durations import DURATION_SCHEMA
from feedrank.rules.model.layers import ListInFile, RulesFile, null_is_no_entries, null_is_no_keys
from feedrank.rules.model.operators import COMPARISONS
from feedrank.rules.model.rule_types import RULE_TYPES
from feedrank.rules.model.rule_types.rule import Switch
from feedrank.rules.model.scalars import FLAG_SCHEMA, TEXT_SCHEMA, any_case
from feedrank.rules.model.where import GROUPS

_Schema = dict[str, Any]


class _AsTyped(GenerateJsonSchema):
    def default_schema(self, schema: core_schema.WithDefaultSchema) -> JsonSchemaValue:
        # The models' defaults are in seconds and tuples, so the descriptions give them instead.
        return self.generate_inner(schema["schema"])

    def field_title_should_be_set(self, schema: CoreSchema | Any) -> bool:
        return False

    def function_before_schema(self, schema: core_schema.BeforeValidatorFunctionSchema) -> JsonSchemaValue:
        inner = self.generate_inner(schema["schema"])
        if schema["function"]["function"] is off_is_null:
            return {"anyOf": [*inner["anyOf"], {"const": False}, any_case(*OFF_WORDS)]}
        if schema["function"]["function"] in (null_is_no_entries, null_is_no_keys):
            return {"anyOf": [inner, {"type": "null"}]}
        return inner


def json_schema() -> _Schema:
    entries: list[type[Model]] = [*RULE_TYPES.values(), Switch]
    models: list[type[Model]] = [RulesFile, ListInFile, *entries]
    _, generated = models_json_schema([(model, "validation") for model in models], schema_generator=_AsTyped)
    definitions = _linked(generated["$defs"])
    for name in (
        "Condition",
        "Operation",
        "Term",
        "Terms",
        "KeyPath",
        "Days",
        "Hours",
        "Over",
        "Share",
    ):  # nobody types these forms
        definitions.pop(name, None)
    for name in ("Scores", "Diversity"):
        block = definitions[name]
        definitions[name] = {"anyOf": [block, block["properties"]["method"]]}
    definitions["Rule"] = {"anyOf": [_ref(model.__name__) for model in entries]}
    return {
        "$schema": "https://json-schema.org/draft/2020-12/schema",
        **definitions.pop("RulesFile"),
        "title": "feedrank rules",
        "$defs": definitions | _condition_definitions(),
    }


def _ref(name: str) -> _Schema:
    return {"$ref": f"#/$defs/{name}"}


def _linked(value: Any) -> Any:
    """Pydantic refuses references to definitions that it did not write, so fields carry a marker instead."""
    if isinstance(value, list):
        return [_linked(each) for each in value]
    if not isinstance(value, dict):
        return value
    linked = {key: _linked(each) for key, each in value.items() if key != "x-shape"}
    return linked | _ref(value["x-shape"]) if "x-shape" in value else linked


def _block(properties: _Schema) -> _Schema:
    return {"type": "object", "properties": properties, "additionalProperties": False, "minProperties": 1}


def _operators(bound: _Schema, what: str) -> _Schema:
    comparisons = {
        op: {"anyOf": [bound, _ref("Context")], "description": f"{operator.words} this {what}."}
        for op, operator in COMPARISONS.items()
    }
    return comparisons | {"exists": FLAG_SCHEMA | {"description": "Whether the field has a value."}}


def _condition_definitions() -> _Schema:
    values = [TEXT_SCHEMA, {"type": "array", "items": TEXT_SCHEMA}]
    context = {"context": TEXT_SCHEMA | {"description": "The value of this key in the request's context."}}
    listed = {"in_list": TEXT_SCHEMA | {"description": "Is one of the values of this list."}}
    words = {
        "contains": {"anyOf": [*values, _block(listed)], "description": "Has one of these words or phrases."}
    }
    others = [*values, _ref("Context"), _block(listed), _block(words)]
    negation = {"not": {"anyOf": others, "description": "None of these, or missing."}}
    bound = {"type": ["number", "string"], "pattern": r"^([-+.\d]|[nN][oO][wW])"}
    comparisons = _operators(bound, "number, date or now")
    flag = {"anyOf": [FLAG_SCHEMA, _block({"not": FLAG_SCHEMA})]}
    item_fields = {
        "id": _ref("Test") | {"description": "The item's id."},
        "age": _block(_operators(DURATION_SCHEMA, "age")) | {"description": "The time since published_at."},
        "followed": flag | {"description": "Whether the user follows the item's creator."},
        "seen": flag | {"description": "Whether the user has had an impression of it, or clicked it."},
    }
    request_fields = {"surface": _ref("Test") | {"description": "The request's surface."}}
    fields = {"type": ["object", "string", "null"], "additionalProperties": _ref("Test")}
    return {
        "Context": _block(context),
        "List": {"anyOf": [values[1], _ref("ListInFile")]},
        "Test": {"anyOf": [*values, _block(comparisons | negation | context | listed | words)]},
        "Where": fields | {"properties": item_fields | _groups("Where")},
        "When": fields | {"properties": request_fields | _groups("When")},
    }


def _groups(shape: str) -> _Schema:
    forms = [{"type": "array", "items": _ref(shape)}, _ref(shape), _ref("Test")]
    meanings = "At least one of these holds.", "Each of these holds.", "Not one of these holds."
    return {name: {"anyOf": forms, "description": text} for name, text in zip(GROUPS, meanings, strict=True)}
