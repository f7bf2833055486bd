"""A segment is the documents that pass a filter. Each has stories of its own."""

import json
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass

from ri_stream.query.filters import FieldFilter, Filter
from ri_stream.query.stories.reading import passing
from ri_stream.store.excerpts import Excerpt

WHOLE_STREAM = Filter()
EACH_VALUE_PREFIX = "by "


def segment_key(segment: Filter) -> str:
    """How a segment is stored."""
    fields = [(each.name, sorted(each.wanted), sorted(each.unwanted)) for each in segment.fields]
    return json.dumps(fields)


def segment_of(key: str) -> Filter:
    fields = [
        FieldFilter(name, frozenset(wanted), frozenset(unwanted))
        for name, wanted, unwanted in json.loads(key)
    ]
    return Filter(tuple(fields))


def is_key_of_filter(key: str) -> bool:
    """Whether a scope is one segment, and not the whole stream or each value of a field."""
    return not key.startswith(EACH_VALUE_PREFIX) and segment_of(key) != WHOLE_STREAM


def only_field(segment: Filter) -> str | None:
    """The field's name, if the segment is one value of one field."""
    if len(segment.fields) != 1:
        return None
    (field,) = segment.fields
    return field.name if len(field.wanted) == 1 and not field.unwanted else None


@dataclass(frozen=True)
class OneSegment:
    segment: Filter = WHOLE_STREAM

    @property
    def key(self) -> str:
        return segment_key(self.segment)

    @property
    def covering_keys(self) -> list[str]:
        """The scopes that follow this segment. The daemon's --alert-by may be one."""
        field = only_field(self.segment)
        return [self.key, EachValue(field).key] if field else [self.key]

    def split(self, excerpts: list[Excerpt]) -> dict[Filter, list[Excerpt]]:
        excerpts = passing(excerpts, self.segment)
        return {self.segment: excerpts} if excerpts else {}


@dataclass(frozen=True)
class EachValue:
    """A segment for each value of a field."""

    field: str
    segment = None

    @property
    def key(self) -> str:
        return EACH_VALUE_PREFIX + self.field

    @property
    def covering_keys(self) -> list[str]:
        return [self.key]

    def split(self, excerpts: Iterable[Excerpt]) -> dict[Filter, list[Excerpt]]:
        by_value = defaultdict(list)
        for excerpt in excerpts:
            for value in (excerpt.fields or {}).get(self.field, ()):
                by_value[value].append(excerpt)
        return {self._segment(value): found for value, found in by_value.items()}

    def _segment(self, value: str) -> Filter:
        return Filter((FieldFilter(self.field, frozenset([value]), frozenset()),))


# What is followed in one pass over the documents.
Scope = OneSegment | EachValue
