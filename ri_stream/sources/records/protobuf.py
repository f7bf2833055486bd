"""Protobuf messages, read with the registry's schema and no generated code."""

import copy
import functools
import io
from collections.abc import Mapping
from typing import Any, NamedTuple

from google.protobuf import descriptor_pb2, descriptor_pool, json_format, message_factory
from google.protobuf.message import DecodeError

from ri_stream.sources.records.framed import FieldUse
from ri_stream.sources.records.protoc import compile_schema
from ri_stream.sources.records.rejects import MAX_DEPTH, BadRecord, check_containers, too_deep

WELL_KNOWN = "google/protobuf/"
# Stands for a value that JSON cannot hold, such as a time after the year 9999. It spoils only a
# record whose options read it.
UNREADABLE = object()
# Looking anything up in a descriptor is slow, so what is found is cached for so many messages.
CACHED_MESSAGES = 1000

_Field = descriptor_pb2.FieldDescriptorProto


class ProtobufReader:
    def __init__(self, text: str, references: Mapping[str, str], use: FieldUse | None) -> None:
        """Raises ValueError for a schema that cannot be used. Without `use`, all fields matter."""
        self._use = use
        try:
            self._files = compile_schema(text, references)
            self._pool = _pool_of(self._files)
        except (TypeError, DecodeError) as error:
            raise ValueError(f"it is not valid Protobuf ({error})") from None
        name_in_file = functools.partial(_message_name, self._files[-1])
        self._message_name = functools.lru_cache(CACHED_MESSAGES)(name_in_file)

    def load(self, data: bytes) -> Any:
        stream = io.BytesIO(data)
        try:
            name = self._message_name(_message_indexes(stream))
            message = self._parse(name, stream.read())
        except (DecodeError, IndexError, ValueError):
            raise BadRecord("protobuf", "it does not match its Protobuf schema") from None
        return _Converter().message(message, MAX_DEPTH)

    def _parse(self, name: str, data: bytes) -> Any:
        try:
            return _message_class(self._pool, name).FromString(data)
        except DecodeError:
            if self._use is None:
                raise
        # The fault may be in a string that nobody reads, which is not UTF-8.
        return _message_class(self._lenient_pool, name).FromString(data)

    @functools.cached_property
    def _lenient_pool(self) -> Any:
        assert self._use
        files = copy.deepcopy(self._files)
        for file in files:
            if not file.name.startswith(WELL_KNOWN):
                _read_unused_strings_as_bytes(file.message_type, self._use)
        return _pool_of(files)


READER = ProtobufReader


def _pool_of(files: list[Any]) -> Any:
    pool = descriptor_pool.DescriptorPool()
    for file in files:
        pool.AddSerializedFile(file.SerializeToString())
    return pool


@functools.lru_cache(CACHED_MESSAGES)
def _message_class(pool: Any, name: str) -> Any:
    return message_factory.GetMessageClass(pool.FindMessageTypeByName(name))


def _read_unused_strings_as_bytes(messages: Any, use: FieldUse) -> None:
    for message in messages:
        _read_unused_strings_as_bytes(message.nested_type, use)
        for field in message.field:
            is_map_key = message.options.map_entry and field.name == "key"
            if field.type == _Field.TYPE_STRING and not (is_map_key or field.name in use.names):
                field.type = _Field.TYPE_BYTES


def _message_indexes(stream: io.BytesIO) -> tuple[int, ...]:
    """The data begins with a path of indexes into the file's messages. None means the first."""
    count = min(_varint(stream), MAX_DEPTH)
    if not count:
        return (0,)
    return tuple(_varint(stream) for _ in range(count))


def _message_name(file: Any, indexes: tuple[int, ...]) -> str:
    names = [file.package] if file.package else []
    messages = file.message_type
    for index in indexes:
        names.append(messages[index].name)
        messages = messages[index].nested_type
    return ".".join(names)


def _varint(stream: io.BytesIO) -> int:
    """It is in zigzag encoding, where the lowest bit is the sign."""
    value = 0
    for shift in range(0, 35, 7):
        byte = stream.read(1)[0]
        value |= (byte & 0x7F) << shift
        if byte < 0x80:
            if value & 1:
                break
            return value >> 1
    raise ValueError("not an index")


class _FieldShape(NamedTuple):
    name: str
    has_presence: bool
    is_one_of_several: bool
    is_map: bool
    is_repeated: bool
    # These two are of its values, also in a map or a list.
    holds_messages: bool
    enum_names: dict[int, str] | None

    @classmethod
    def of(cls, field: Any) -> "_FieldShape":
        kind = field.message_type
        is_map = bool(kind) and kind.GetOptions().map_entry
        value = kind.fields_by_name["value"] if is_map else field
        enum_names = None
        if value.enum_type:
            by_number = value.enum_type.values_by_number
            enum_names = {
                each.number: by_number[each.number].name for each in value.enum_type.values
            }
        return cls(
            name=field.name,
            has_presence=field.has_presence,
            is_one_of_several=_is_one_of_several(field),
            is_map=is_map,
            is_repeated=field.is_repeated,
            holds_messages=bool(value.message_type),
            enum_names=enum_names,
        )


@functools.lru_cache(CACHED_MESSAGES)
def _fields_of(descriptor: Any) -> list[_FieldShape] | None:
    """None for one of Protobuf's well-known types."""
    if descriptor.file.name.startswith(WELL_KNOWN):
        return None
    return list(map(_FieldShape.of, descriptor.fields))


class _Converter:
    """Gives a message as JSON would have it, within the limits on a record."""

    def __init__(self) -> None:
        self._containers = 0

    def message(self, message: Any, depth: int) -> Any:
        self._containers += 1
        check_containers(self._containers)
        if not depth:
            raise too_deep()
        fields = _fields_of(message.DESCRIPTOR)
        if fields is None:
            return _well_known(message)
        record = {}
        for field in fields:
            if not field.has_presence or message.HasField(field.name):
                record[field.name] = self._field(field, getattr(message, field.name), depth)
            elif not field.is_one_of_several:
                record[field.name] = None
        return record

    def _field(self, field: _FieldShape, value: Any, depth: int) -> Any:
        if field.is_map:
            return {str(key): self._value(field, value[key], depth) for key in value}
        if field.is_repeated:
            return [self._value(field, each, depth) for each in value]
        return self._value(field, value, depth)

    def _value(self, field: _FieldShape, value: Any, depth: int) -> Any:
        if field.holds_messages:
            return self.message(value, depth - 1)
        if field.enum_names:
            return field.enum_names.get(value, value)
        return value


def _is_one_of_several(field: Any) -> bool:
    """The other choices of a oneof are other kinds of event, which lack this field."""
    return bool(field.containing_oneof) and len(field.containing_oneof.fields) > 1


def _well_known(message: Any) -> Any:
    if message.DESCRIPTOR.name == "Any":
        return None
    try:
        return json_format.MessageToDict(message)
    except (ValueError, json_format.Error):
        return UNREADABLE
