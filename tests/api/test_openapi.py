"""The OpenAPI document says what the server does."""

import json
import re

import pytest
from jsonschema import Draft202012Validator

from feedrank import sample
from feedrank.api.openapi import document
from feedrank.messages.event import EVENT_FIELDS
from feedrank.messages.request import REQUEST_FIELDS
from feedrank.messages.slate import Slate, SlateItem
from tests import workload


def check(value, schema):
    Draft202012Validator({**schema, "components": document()["components"]}).validate(value)


def test_it_has_every_field_of_the_messages():
    fields = {name: set(schema["properties"]) for name, schema in document()["components"]["schemas"].items()}
    assert (fields["Request"], fields["Event"]) == (set(REQUEST_FIELDS), set(EVENT_FIELDS))
    assert fields["Slate"] == set(Slate.__struct_fields__) - {"degraded"}
    assert fields["SlateItem"] == set(SlateItem.__struct_fields__)


def test_the_sample_data_fits_it():
    for name, path in (("Request", sample.REQUESTS), ("Event", sample.EVENTS), ("Item", sample.ITEMS)):
        messages = workload.read(path)[:5]
        assert messages
        for message in messages:
            check(message, {"$ref": f"#/components/schemas/{name}"})


@pytest.mark.slow
@pytest.mark.parametrize("name", ["rerank", "events", "items"])
def test_answers_fit_it(server, name):
    call = json.loads(server.get("/openapi.json")[1])["paths"][f"/v1/{name}"]["post"]
    body = call["requestBody"]["content"]["application/json"]
    check(body["example"], body["schema"])
    replies = [server.post(name, each) for each in (body["example"], b"{", {}, [{}])]
    assert [reply.status for reply in replies] == [200, 400, 422, 422]
    for status, answer, _ in replies:
        check(answer, call["responses"][str(status)]["content"]["application/json"]["schema"])


@pytest.mark.slow
def test_the_page_shows_every_call_and_loads_nothing(server):
    _, page, headers = server.call("GET", "/docs")
    assert all(f" {path}</h2>" in page for path in document()["paths"])
    assert not re.search(r"<script|<link|src=|url\(|@import", page)
    assert headers["Content-Security-Policy"].startswith("default-src 'none'")
    assert set(re.findall(r'href="#(\w+)"', page)) == set(re.findall(r'id="(\w+)"', page))
