"""Compiles a registry's Protobuf schemas into descriptors, with the protoc of grpcio-tools."""

import base64
import binascii
import subprocess
import sys
import tempfile
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from google.protobuf import descriptor_pb2
from google.type import date_pb2

MAIN_FILE = "ri_stream_record.proto"


def compile_schema(text: str, references: Mapping[str, str]) -> list[Any]:
    """The descriptors of its files, each after those that it needs. Raises ValueError."""
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch).resolve()
        _write_inputs(folder, {**references, MAIN_FILE: text})
        command = [sys.executable, "-m", "grpc_tools.protoc", "-I.", *_built_in_paths()]
        command += ["--descriptor_set_in=in.bin", "--include_imports", "-oout.bin", MAIN_FILE]
        done = subprocess.run(command, cwd=folder, capture_output=True, text=True, check=False)
        if done.returncode:
            raise ValueError(f"protoc says: {done.stderr.strip()[:200]}")
        output = (folder / "out.bin").read_bytes()
    return list(descriptor_pb2.FileDescriptorSet.FromString(output).file)


def _write_inputs(folder: Path, schemas: Mapping[str, str]) -> None:
    """A registry gives .proto text, or a descriptor in base64. protoc takes both."""
    compiled = descriptor_pb2.FileDescriptorSet()
    for name, text in schemas.items():
        try:
            serialized = base64.b64decode(text, validate=True)
        except (binascii.Error, ValueError):
            _write_text(folder, name, text)
            continue
        file = compiled.file.add()
        file.ParseFromString(serialized)
        file.name = name
    (folder / "in.bin").write_bytes(compiled.SerializeToString())


def _write_text(folder: Path, name: str, text: str) -> None:
    path = (folder / name).resolve()
    if not path.is_relative_to(folder):
        raise ValueError("it imports a file outside its own folder")
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text, "utf-8")


def _built_in_paths() -> list[str]:
    """Where the files are that a registry knows itself, and leaves out of a schema's references."""
    confluent = Path(__file__).with_name("proto")
    google = Path(date_pb2.__file__).parent
    return [f"-I{confluent}", f"-Igoogle/type={google}"]
