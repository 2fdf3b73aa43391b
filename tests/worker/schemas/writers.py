"""Users' producers and consumers, on confluent-kafka's serializers, so they share no code with the worker."""

import json
import subprocess
import sys
import uuid
from functools import cache
from importlib.resources import files
from pathlib import Path
from tempfile import TemporaryDirectory

from confluent_kafka.schema_registry import Schema, SchemaReference, SchemaRegistryClient
from confluent_kafka.schema_registry.avro import AvroDeserializer, AvroSerializer
from confluent_kafka.schema_registry.protobuf import ProtobufDeserializer, ProtobufSerializer
from confluent_kafka.serialization import MessageField, SerializationContext
from google.protobuf import descriptor_pb2, json_format, message_factory

SHIPPED = Path(str(files("feedrank.formats.registry"))) / "schemas"


def record(name, /, **fields):
    return {"type": "record", "name": name, "fields": [{"name": n, "type": t} for n, t in fields.items()]}


def array(items):
    return {"type": "array", "items": items}


def logical(base, name, **more):
    return {"type": base, "logicalType": name, **more}


def proto(body):
    return f'syntax = "proto3";\n{body}'


def descriptors(text, imports=()):
    with TemporaryDirectory() as folder:
        for name, content in (*imports, ("main.proto", text)):
            Path(folder, name).write_text(content)
        # In this process it would crash or hang on the C++ Protobuf that OR-Tools has loaded.
        protoc = [sys.executable, "-m", "grpc_tools.protoc", "-I.", "-oout", "--include_imports"]
        subprocess.run([*protoc, "main.proto"], cwd=folder, check=True, timeout=60)
        return Path(folder, "out").read_bytes()


@cache
def proto_classes(text, imports=()):
    return message_factory.GetMessages(
        descriptor_pb2.FileDescriptorSet.FromString(descriptors(text, imports)).file
    )


def shipped_class(name):
    return proto_classes((SHIPPED / f"{name}.proto").read_text())[f"feedrank.protobuf.{name.title()}"]


def _context():
    return SerializationContext(f"topic-{uuid.uuid4().hex}", MessageField.VALUE)


class Writers:
    def __init__(self, url):
        self.client = SchemaRegistryClient({"url": url})

    def close(self):
        self.client.close()

    def avro(self, schema, value, references=()):
        return self.avro_writer(schema, references)(value)

    def avro_writer(self, schema, references=()):
        """`schema` may be the name of one that feedrank ships."""
        is_shipped = schema in ("request", "item", "event")
        text = (SHIPPED / f"{schema}.avsc").read_text() if is_shipped else json.dumps(schema)
        serialize, context = AvroSerializer(self.client, Schema(text, "AVRO", list(references))), _context()
        return lambda value: serialize(value, context)

    def protobuf(self, message_class, value):
        return self.protobuf_writer(message_class)(value)

    def protobuf_writer(self, message_class):
        """Registers a descriptor. `value` is in Protobuf's JSON form."""
        if isinstance(message_class, str):
            message_class = shipped_class(message_class)
        serialize, context = ProtobufSerializer(message_class, self.client), _context()
        return lambda value: serialize(json_format.ParseDict(value, message_class()), context)

    def reference(self, name, text, type):
        self.client.register_schema(subject := _context().topic, Schema(text, type))
        return SchemaReference(name, subject, 1)

    def prefix(self, text, type="PROTOBUF", references=()):
        """Registers the text, as Java's serializers do. Returns how its records start."""
        return b"\0" + self.client.register_schema(
            _context().topic, Schema(text, type, list(references))
        ).to_bytes(4)

    def avro_slate(self, value):
        return AvroDeserializer(self.client)(value, _context())

    def protobuf_slate(self, value):
        assert "message Slate " in self.client.get_schema(int.from_bytes(value[1:5])).schema_str
        slate = ProtobufDeserializer(shipped_class("slate"))(value, _context())
        return json_format.MessageToDict(slate, preserving_proto_field_name=True)
