"""Finds a field in a record by its dotted name."""

import contextlib
from collections import ChainMap
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from ri_stream.sources.records.rejects import MAX_DEPTH, BadRecord
from ri_stream.sources.records.unavailable import is_placeholder
from ri_stream.sources.records.values import load_json

MISSING: Any = object()
UNAVAILABLE: Any = object()  # The field is there, but a change feed has left its value out.

_BSON_TYPES = frozenset(("$oid", "$date", "$numberLong", "$numberInt", "$uuid"))

# The maps in which a name is looked for, in order: a row, say, and then its envelope.
Scopes = Sequence[Any]


class ItemValues(list[Any]):
    """What a name finds that leads through a list: the field's value in each item that has it."""


class Field:
    """Dots reach into maps, lists and JSON in a string, unless a key holds the dots itself."""

    def __init__(self, name: str) -> None:
        self.name = name
        self.path = name.split(".")

    def find(self, scopes: Scopes) -> Any:
        """Its value in the first scope that has it. Else MISSING."""
        name = self.name
        for scope in scopes:
            if type(scope) is dict and name in scope:  # the usual case, made quick
                value = scope[name]
            else:
                value = self._find_inside(scope)
                if value is MISSING:
                    continue
            return UNAVAILABLE if is_placeholder(value) else value
        return MISSING

    def require(self, scopes: Scopes) -> Any:
        value = self.find(scopes)
        if value is MISSING:
            raise BadRecord("missing_field", f"it has no field {self.name}")
        return value

    def _find_inside(self, scope: Any) -> Any:
        value = _member(scope, self.name)
        if value is MISSING and len(self.path) > 1:
            return _follow(scope, self.path)
        return value


def unquoted(value: Any) -> Any:
    """The map or list that a string holds as JSON. Any other value stays as it is."""
    if isinstance(value, str | bytes) and value.lstrip()[:1] in ("{", "[", b"{", b"["):
        json = value.encode(errors="replace") if isinstance(value, str) else value
        with contextlib.suppress(BadRecord):
            return load_json(json)
    return value


def without_bson_type(value: Any) -> Any:
    """The value in one of MongoDB's wrappers, such as {"$oid": "65f0..."}, or else itself."""
    while type(value) is dict and len(value) == 1 and not _BSON_TYPES.isdisjoint(value):
        (value,) = value.values()
    return value


def as_typed(value: Any) -> str | None:
    """A scalar as a user would type it. None for any other value."""
    if type(value) is str:
        return value
    if value is MISSING or value is UNAVAILABLE or isinstance(value, dict | list):
        return None
    if value is None:
        return "null"
    if isinstance(value, bool):
        return "true" if value else "false"
    if isinstance(value, float) and value.is_integer():
        return str(int(value))
    if isinstance(value, bytes):
        return value.decode(errors="replace")
    return str(value)


def dotted_names(value: Any, depth: int = MAX_DEPTH) -> Iterator[str]:
    """The names of a record's fields. A list of maps shows the fields of its first."""
    value = unquoted(value)
    if type(value) is list and value:
        value = value[0]
    if not depth or not isinstance(value, Mapping):
        return
    for key, member in value.items():
        name = as_typed(key) or ""
        inner_names = list(dotted_names(member, depth - 1))
        if not inner_names:
            yield name
        for inner in inner_names:
            yield f"{name}.{inner}"


def unnested(value: Any, path: Sequence[str]) -> Iterator[Any]:
    """A record for each item of the lists on the path, with that item in its list's place."""
    value = unquoted(value)
    is_indexed = bool(path) and path[0].isdecimal()
    if type(value) is list and not is_indexed:
        for item in value:
            yield from unnested(item, path)
        return
    member = _member(value, path[0]) if path else MISSING
    if member is MISSING:
        yield value
        return
    others = value if isinstance(value, Mapping) else {}
    for item in unnested(member, path[1:]):
        yield ChainMap({path[0]: item}, others)  # type: ignore[arg-type]


def _follow(value: Any, path: Sequence[str]) -> Any:
    for depth, key in enumerate(path):
        if type(value) is not dict:
            if is_placeholder(value):
                return UNAVAILABLE
            value = unquoted(value)
            if type(value) is list and not key.isdecimal():
                return _follow_in_items(value, path[depth:])
        member = _member(value, key)
        if member is MISSING:
            return UNAVAILABLE if is_placeholder(value) else MISSING
        value = member
    return value


def _follow_in_items(items: list[Any], path: Sequence[str]) -> Any:
    found = ItemValues()
    for item in items:
        value = _follow(item, path)
        if type(value) is ItemValues:
            found += value
        elif value is not MISSING:
            found.append(value)
    return found if found or not items else MISSING


def _member(container: Any, key: str) -> Any:
    if type(container) is dict or isinstance(container, Mapping):
        value = container.get(key, MISSING)
        if value is MISSING:
            # The keys of msgpack are bytes.
            return container.get(key.encode(errors="replace"), MISSING)
        return value
    if type(container) is list and key.isdecimal() and int(key) < len(container):
        return container[int(key)]
    return MISSING
