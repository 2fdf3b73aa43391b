"""The OpenAPI document, and a page that is made from it and loads nothing."""

import json
import re
from collections.abc import Iterable, Iterator
from functools import cache
from html import escape
from pathlib import Path
from typing import Any

from aiohttp import web
from ruamel.yaml import YAML

from feedrank.messages.event_types import EVENT_TYPES

routes = web.RouteTableDef()

_POLICY = "default-src 'none'; style-src 'unsafe-inline'"
_HEAD = """<!doctype html><html lang="en"><meta charset="utf-8"><title>feedrank API</title>
<meta name="viewport" content="width=device-width, initial-scale=1"><style>
:root { color-scheme: light dark }
body { font: 16px/1.5 system-ui, sans-serif; max-width: 56rem; margin: 2rem auto; padding: 0 1rem }
h2 { margin-top: 2.5rem }
table { border-collapse: collapse; width: 100% }
th, td { text-align: left; vertical-align: top; padding: .3rem 1rem .3rem 0; border-top: 1px solid #8884 }
pre { background: #8882; padding: .7rem; white-space: pre-wrap }
</style>"""


@cache
def document() -> dict[str, Any]:
    loaded: dict[str, Any] = YAML(typ="safe").load(Path(__file__).with_suffix(".yaml"))
    loaded["components"]["schemas"]["Event"]["properties"]["type"]["examples"] = list(EVENT_TYPES)
    return loaded


@routes.get("/openapi.json")
async def _document(_: web.Request) -> web.Response:
    return web.json_response(document())


@routes.get("/")
@routes.get("/docs")
async def _page(request: web.Request) -> web.Response:
    page = "\n".join(_sections(document(), f"http://{request.host}"))
    return web.Response(text=page, content_type="text/html", headers={"Content-Security-Policy": _POLICY})


def _sections(spec: dict[str, Any], origin: str) -> Iterator[str]:
    yield f"{_HEAD}<h1>feedrank API</h1><p>{_text(spec['info']['description'])}</p>"
    yield '<p>For tools: <a href="openapi.json">openapi.json</a></p>'
    for path, methods in spec["paths"].items():
        for method, call in methods.items():
            yield f"<h2>{method.upper()} {path}</h2><p>{_text(call['summary'])}</p>"
            if body := _json_of(call.get("requestBody", {})):
                command = f"curl {origin}{path} -d '{json.dumps(body['example'])}'"
                yield f"<p>Body: {_type(body['schema'])}</p><pre>{escape(command)}</pre>"
            rows = (
                (status, _type(_json_of(each).get("schema", {"type": "text"})), _text(each["description"]))
                for status, each in call["responses"].items()
            )
            yield _table(("Status", "Body", "Meaning"), rows)
    for name, schema in spec["components"]["schemas"].items():
        yield f'<h2 id="{name}">{name}</h2><p>{_text(schema["description"])}</p>'
        yield _table(("Field", "Type", "Meaning"), _fields(schema))


def _json_of(body: dict[str, Any]) -> Any:
    return body.get("content", {}).get("application/json", {})


def _fields(schema: dict[str, Any]) -> Iterator[tuple[str, str, str]]:
    for name, field in schema["properties"].items():
        meaning = field["description"]
        if values := field.get("enum") or field.get("examples"):
            meaning += f" One of `{'`, `'.join(values)}`."
        yield (
            f"<code>{name}</code>" + " (required)" * (name in schema["required"]),
            _type(field),
            _text(meaning),
        )


def _type(schema: dict[str, Any]) -> str:
    if name := schema.get("$ref", "").rpartition("/")[2]:
        return f'<a href="#{name}">{name}</a>'
    if "anyOf" in schema:
        return " or ".join(map(_type, schema["anyOf"]))
    if (kind := schema.get("type", "anything")) == "array":
        return f"list of {_type(schema['items'])}"
    return kind if isinstance(kind, str) else " or ".join(kind)


def _text(text: str) -> str:
    return re.sub(r"`(.*?)`", r"<code>\1</code>", escape(text))


def _table(headings: Iterable[str], rows: Iterable[Iterable[str]]) -> str:
    body = "".join("<tr><td>" + "<td>".join(row) for row in rows)
    return f"<table><tr><th>{'<th>'.join(headings)}{body}</table>"
