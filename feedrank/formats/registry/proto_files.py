"""From the texts of Protobuf schemas to descriptors, by protoc. Not every registry can compile them."""

import re
import subprocess
import sys
from base64 import b64decode
from importlib import import_module
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import grpc_tools  # type: ignore[import-untyped]  # noqa: F401 (so that its absence shows as a missing extra)
from google.protobuf.descriptor_pb2 import (  # type: ignore[import-untyped]
    FileDescriptorProto,
    FileDescriptorSet,
)

type Files = dict[str, Any]  # descriptors by the name that imports them, each after its own imports

NOT_RUN = OSError, subprocess.SubprocessError
_PATIENCE_SECONDS = 30
_IMPORT = re.compile(r"""\bimport\s+(?:public\s+|weak\s+)?["']([^"']+)""")
# Registries take these as given, so no schema lists them among its references.
_STANDARD = re.compile(r"(google/(?:protobuf|type)/\w+|confluent/(?:meta|types?/\w+))\.proto")
_BASE64 = re.compile(r"[A-Za-z0-9+/=]+")
# A schema that was printed from a descriptor spells a map out like this, which protoc refuses.
_MAP_ENTRY = re.compile(r"(message\s+(\w+)\s*\{\s*)option\s+map_entry\s*=\s*true\s*;")


def compiled_files(texts: dict[str, str]) -> Files:
    """`texts` has each file after its imports. Raises ValueError, or if protoc cannot run, `NOT_RUN`."""
    files: Files = {}
    for name, text in texts.items():
        if _STANDARD.fullmatch(name):
            continue
        # Python's serializer sends a descriptor, and some registries keep it as it came.
        file = FileDescriptorProto.FromString(b64decode(text)) if _BASE64.fullmatch(text) else None
        for needed in file.dependency if file else _IMPORT.findall(text):
            _add_standard(needed, files)
        files[name] = file or _compiled(text, files)
        files[name].name = name
    return files


def _add_standard(name: str, files: Files) -> None:
    if name in files or not _STANDARD.fullmatch(name):
        return
    package = "confluent_kafka.schema_registry." if name.startswith("confluent/") else ""
    try:
        module = import_module(f"{package}{name.removesuffix('.proto').replace('/', '.')}_pb2")
    except ModuleNotFoundError:
        raise ValueError(f"it imports {name}, which is not known") from None
    file = FileDescriptorProto.FromString(module.DESCRIPTOR.serialized_pb)
    for needed in file.dependency:
        _add_standard(needed, files)
    file.name = name
    files[name] = file


def _compiled(text: str, imports: Files) -> Any:
    """In a process of its own, since protoc writes its errors to stderr. No name becomes a path."""
    with TemporaryDirectory() as scratch:
        folder = Path(scratch)
        (folder / "feedrank-input.proto").write_text(_MAP_ENTRY.sub(r"\1", text), "utf-8")
        (folder / "imports").write_bytes(FileDescriptorSet(file=imports.values()).SerializeToString())
        flags = ["-I.", "--descriptor_set_in=imports", "--descriptor_set_out=out", "feedrank-input.proto"]
        protoc = subprocess.run(
            [sys.executable, "-m", "grpc_tools.protoc", *flags],
            cwd=folder,
            capture_output=True,
            timeout=_PATIENCE_SECONDS,
            start_new_session=True,  # or Ctrl-C would end it, and a good schema would pass for a bad one
        )
        if protoc.returncode < 0:  # killed, which says nothing of the schema
            protoc.check_returncode()
        if protoc.returncode:
            raise ValueError(
                protoc.stderr.decode(errors="replace").replace("feedrank-input.proto:", "").strip()
            )
        [file] = FileDescriptorSet.FromString((folder / "out").read_bytes()).file
    entries = {name for _, name in _MAP_ENTRY.findall(text)}
    for message in file.message_type:
        _mark_map_entries(message, entries)
    return file


def _mark_map_entries(message: Any, names: set[str]) -> None:
    for inner in message.nested_type:
        if inner.name in names:
            inner.options.map_entry = True
        _mark_map_entries(inner, names)
