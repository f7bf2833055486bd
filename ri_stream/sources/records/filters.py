"""Tests a record against --where."""

import enum
from collections.abc import Sequence

from ri_stream.sources.options import Condition
from ri_stream.sources.records.fields import MISSING, UNAVAILABLE, Field, Scopes, as_typed


class FilterVerdict(enum.Enum):
    ACCEPTED = enum.auto()
    LEFT_OUT = enum.auto()
    UNKNOWN = enum.auto()  # It turns on a value that a change feed has left out.


class FieldTest:
    """The conditions on one field. A value must meet one of the `=`, and all of the others."""

    def __init__(self, name: str, conditions: Sequence[Condition]) -> None:
        self.field = Field(name)
        self._wanted = {each.value for each in conditions if each.operator == "="}
        self._unwanted = {each.value for each in conditions if each.operator == "!="}
        self._needs_value = any(not each.operator for each in conditions)

    def accepts(self, value: object) -> bool:
        if self._needs_value and (value is MISSING or value is None):
            return False
        found = list(map(as_typed, value)) if isinstance(value, list) else [as_typed(value)]
        if self._wanted and self._wanted.isdisjoint(found):
            return False
        return self._unwanted.isdisjoint(found)


def field_tests(conditions: Sequence[Condition]) -> list[FieldTest]:
    by_field: dict[str, list[Condition]] = {}
    for condition in conditions:
        by_field.setdefault(condition.field, []).append(condition)
    return [FieldTest(name, own) for name, own in by_field.items()]


def verdict_of(tests: Sequence[FieldTest], scopes: Scopes) -> FilterVerdict:
    """A record must pass every test."""
    verdict = FilterVerdict.ACCEPTED
    for test in tests:
        value = test.field.find(scopes)
        if value is UNAVAILABLE:
            verdict = FilterVerdict.UNKNOWN
        elif not test.accepts(value):
            return FilterVerdict.LEFT_OUT
    return verdict
