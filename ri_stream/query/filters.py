"""`--filter FIELD=VALUE`, which narrows a query to the documents with certain kept fields."""

from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass
from typing import TypeAlias

from ri_stream.errors import UsageError
from ri_stream.store.model import Fields

MAX_CONDITIONS = 100
MAX_NAMED_FIELDS = 10  # in a message

# "country=de", several such texts, or a mapping such as {"country": ["de", "at"]}.
FilterLike: TypeAlias = str | Iterable[str] | Mapping[str, object] | None


@dataclass(frozen=True)
class FieldFilter:
    """The conditions on one field. They mean what those of --where do."""

    name: str
    wanted: frozenset[str]  # if there are any, a document needs one of them
    unwanted: frozenset[str]

    def accepts(self, values: Collection[str]) -> bool:
        if self.wanted and self.wanted.isdisjoint(values):
            return False
        return self.unwanted.isdisjoint(values)


@dataclass(frozen=True)
class Filter:
    """A document must pass the conditions on every field. Without any, the filter is false.

    >>> german = Filter.parse(["country=de", "country=at", "plan!=free"])
    >>> german.accepts({"country": ["at", "ch"]}), german.accepts({"country": ["fr"]})
    (True, False)
    """

    fields: tuple[FieldFilter, ...] = ()  # in the order of their names

    @classmethod
    def parse(cls, given: FilterLike) -> "Filter":
        conditions = _conditions(given)
        if len(conditions) > MAX_CONDITIONS:
            raise UsageError(
                f"The filter has {len(conditions):,} conditions.", f"Give up to {MAX_CONDITIONS}."
            )
        fields = []
        for name in sorted({each.name for each in conditions}):
            own = [each for each in conditions if each.name == name]
            wanted = frozenset(each.value for each in own if each.is_wanted)
            unwanted = frozenset(each.value for each in own if not each.is_wanted)
            fields.append(FieldFilter(name, wanted, unwanted))
        return cls(tuple(fields))

    def __bool__(self) -> bool:
        return bool(self.fields)

    def conditions(self) -> list[str]:
        """As they are typed. Equal filters give equal lists."""
        found = []
        for field in self.fields:
            found += [f"{field.name}={value}" for value in sorted(field.wanted)]
            found += [f"{field.name}!={value}" for value in sorted(field.unwanted)]
        return found

    def accepts(self, fields: Fields | None) -> bool:
        """`fields` are those of one document."""
        kept = fields or {}
        return all(field.accepts(kept.get(field.name, ())) for field in self.fields)

    def require_kept(self, names: Collection[str]) -> None:
        """Refuses a field that no document has, so that a typing error is no empty answer."""
        for field in self.fields:
            if field.name in names:
                continue
            listed = ", ".join(sorted(names)[:MAX_NAMED_FIELDS])
            others = f" They have {listed}." if names else ""
            raise UsageError(
                f"The documents have no kept field {field.name[:80]!r}.{others}",
                "A filter needs a field that --keep-field named when they were ingested.",
            )


@dataclass(frozen=True)
class _FilterCondition:
    name: str
    value: str
    is_wanted: bool = True


def _conditions(given: FilterLike) -> list[_FilterCondition]:
    if given is None:
        return []
    if isinstance(given, str):
        return [_parse_condition(given)]
    if not isinstance(given, Mapping):
        return [_parse_condition(text) for text in given]
    conditions = []
    for name, values in given.items():
        members = list(values) if isinstance(values, list | tuple | set | frozenset) else [values]
        if not members:
            raise UsageError(f"The filter has no value for {name[:80]!r}.", "Give at least one.")
        conditions += [_FilterCondition(name, _as_typed(member)) for member in members]
    return conditions


def _parse_condition(text: str) -> _FilterCondition:
    before, _, after = text.partition("=")
    name = before.removesuffix("!").strip()
    value = after.removeprefix("=").strip()
    if not name or not value:
        raise UsageError(
            f"The filter {text[:80]!r} needs a field and a value.",
            "Write it as FIELD=VALUE or FIELD!=VALUE.",
        )
    return _FilterCondition(name, value, is_wanted=not before.endswith("!"))


def _as_typed(value: object) -> str:
    """A kept value is text, with a number or a boolean as JSON writes it."""
    if isinstance(value, bool):
        return "true" if value else "false"
    if isinstance(value, float) and value.is_integer():
        return str(int(value))
    if isinstance(value, str | int | float):
        return str(value).strip()
    raise UsageError(
        f"A filter cannot take a value of the type {type(value).__name__}.",
        "Give text, a number or a boolean.",
    )
