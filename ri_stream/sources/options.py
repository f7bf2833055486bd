"""How a source's records are read, and how a later run inherits that."""

import dataclasses
import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from ri_stream.errors import UsageError


class Format(NamedTuple):
    in_topics: bool = False
    produced: bool = False  # `produce` can write it
    needs_registry: bool = False  # and so is never read from files


FORMATS = {
    **dict.fromkeys(("text", "json", "msgpack"), Format(in_topics=True, produced=True)),
    **dict.fromkeys(("csv", "tsv", "parquet"), Format()),
    **dict.fromkeys(("avro", "protobuf"), Format(in_topics=True, needs_registry=True)),
}
TOPIC_FORMATS = tuple(name for name, format in FORMATS.items() if format.in_topics)
PRODUCED_FORMATS = tuple(name for name, format in FORMATS.items() if format.produced)
REGISTRY_FORMATS = tuple(name for name, format in FORMATS.items() if format.needs_registry)
# These change no sample that could be read before, so they change without the flag.
FREE_TO_CHANGE = ("encoding", "json_as_text", "title_field", "link_field")
# How to connect is given at each run, as the brokers are. It may hold a password.
NOT_REMEMBERED = ("schema_registry", "schema_registry_ca", "schema_registry_cert")
FIELD_OPTIONS = ("text_field", "id_field", "time_field", "title_field", "link_field", "where")
FORMAT_1_OPTIONS = (
    *("format", "text_field", "id_field", "id_from_key"),
    *("sample_per", "encoding", "json_as_text"),
)


class Condition(NamedTuple):
    field: str
    operator: str  # "=", "!=", or "" for a field that must have a value
    value: str


def _option(default: Any, meaning: str, secret: bool = False, **metadata: Any) -> Any:
    return field(
        default=default, repr=not secret, metadata={"help": meaning, "type": str, **metadata}
    )


def _field_option(meaning: str) -> Any:
    return _option(None, meaning, metavar="NAME")


@dataclass(frozen=True)
class ReadOptions:
    format: str | None = _option(
        None,
        "What a record is. Files: by extension. Kafka: required on first use.",
        allowed=tuple(FORMATS),
    )
    text_field: tuple[str, ...] = _option(
        ("text",),
        "The field or column with the text, `text` unless given. Dots reach into maps. May be"
        " repeated.",
        metavar="NAME",
        multiple=True,
    )
    id_field: str | None = _field_option("The field with the id. Makes samples documents.")
    id_from_key: bool = _option(
        False, "Kafka: the key is the id. Makes samples documents.", type=bool
    )
    key_ids: str = _option(
        "payload",
        "Kafka: whether an id is a key's payload, as for a new source, or its raw text.",
        allowed=("payload", "raw"),
    )
    time_field: str | None = _field_option(
        "The field with the record's time. Kafka: the record's timestamp unless given."
    )
    title_field: str | None = _field_option("The field with a document's title.")
    link_field: str | None = _field_option("The field with a document's link.")
    where: tuple[str, ...] = _option(
        (),
        "Read only records with FIELD=VALUE, FIELD!=VALUE, or any value in FIELD. May be repeated.",
        metavar="FIELD=VALUE",
        multiple=True,
    )
    sample_per: str = _option(
        "line",
        "What a sample is in a text file, a line unless given.",
        allowed=("line", "paragraph", "file"),
    )
    encoding: str | None = _option(None, "For files that are neither UTF-8 nor marked by a BOM.")
    json_as_text: bool = _option(
        False, "With the format text, accept records that are JSON.", type=bool
    )
    schema_registry: str | None = _option(
        None,
        "Kafka: the Schema Registry. With a login: https://USER:PASSWORD@HOST.",
        secret=True,
        metavar="URL",
    )
    schema_registry_ca: str | None = _option(
        None, "The CA certificate of the Schema Registry.", metavar="FILE"
    )
    schema_registry_cert: str | None = _option(
        None, "A client certificate and its key, for the Schema Registry.", metavar="FILE"
    )
    id_prefix: str = ""  # "TOPIC:", where several topics are read

    def __post_init__(self) -> None:
        for name in ("text_field", "where"):
            object.__setattr__(self, name, _normalized(name, getattr(self, name)))
        changed = [name for name in FIELD_OPTIONS if getattr(self, name) != _default(name)]
        if self.format == "text" and changed:
            raise UsageError(
                f"The format text has no fields, so {_flag(changed[0])} cannot be used.",
                "Leave it out, or name the right --format.",
            )
        if self.id_field and self.id_from_key:
            raise UsageError("--id-field and --id-from-key exclude each other.", "Give one.")
        if not all(each.field for each in self.conditions):
            raise UsageError("--where names no field.", "Write it as --where FIELD=VALUE.")
        if self.schema_registry and not _REGISTRY_URL.fullmatch(self.schema_registry):
            raise UsageError(
                "--schema-registry is not an http or https address.",
                "Write it as https://USER:PASSWORD@HOST:PORT, with any / ? # or [ in the password"
                " percent-encoded.",
            )
        try:
            "a".encode(self.encoding or "utf-8")
        except (LookupError, ValueError):
            raise UsageError(
                f"There is no encoding {self.encoding}.", "Use a name such as cp1252 or utf-16-le."
            ) from None

    @property
    def conditions(self) -> list[Condition]:
        parts = (re.split(r"(!=|==?)", each, maxsplit=1) for each in self.where)
        return [
            Condition(name.strip(), rest[0].replace("==", "="), rest[1].strip())
            if rest
            else Condition(name.strip(), "", "")
            for name, *rest in parts
        ]

    @property
    def fields(self) -> tuple[str, ...]:
        """The name of every field that the options mention."""
        single = self.id_field, self.time_field, self.title_field, self.link_field
        filtered = (each.field for each in self.conditions)
        return tuple(dict.fromkeys([*self.text_field, *filter(None, single), *filtered]))

    @property
    def has_ids(self) -> bool:
        return bool(self.id_field or self.id_from_key)

    def as_dict(self) -> dict[str, Any]:
        """What the index remembers, as JSON values.

        A source that uses no newer option is stored as in format 1, so that shards of both
        formats compare as equal.
        """
        stored = {
            name: value
            for name, value in vars(self).items()
            if name in FORMAT_1_OPTIONS or (name not in NOT_REMEMBERED and value != _default(name))
        }
        stored["text_field"] = list(self.text_field) if self.text_field[1:] else self.text_field[0]
        stored.pop("key_ids", None)
        if self.id_from_key and self.key_ids != "raw":
            stored["key_ids"] = self.key_ids
        return stored | ({"where": list(self.where)} if self.where else {})

    @classmethod
    def from_dict(cls, remembered: Mapping[str, Any]) -> "ReadOptions":
        known = {option.name for option in dataclasses.fields(cls)}
        kept = {name: value for name, value in remembered.items() if name in known}
        # Format 1 had one rule for ids, and did not store it.
        if kept.get("id_from_key"):
            kept.setdefault("key_ids", "raw")
        return cls(**kept)


_REGISTRY_URL = re.compile(
    r"https?://([^/?#\[\]\s]*@)?([\w.-]+|\[[\da-fA-F:]+\])(:\d+)?(/[^@?#\s]*)?"
)


def resolve(
    source_name: str, given: Mapping[str, Any], remembered: Mapping[str, Any] | None, change: bool
) -> ReadOptions:
    """The given options, over those that the index remembers. They differ only with `change`."""
    before = ReadOptions.from_dict(remembered or {})
    given = {name: _normalized(name, value) for name, value in given.items()}
    differences = [
        f"{_as_typed(name, getattr(before, name))}, not {_as_typed(name, value)}"
        for name, value in given.items()
        if getattr(before, name) != value and name not in FREE_TO_CHANGE + NOT_REMEMBERED
    ]
    if remembered and differences and not change:
        raise UsageError(
            f"The index has read {source_name} with {'; '.join(differences)}.",
            "Leave the option out to go on as before, or add --change-source-options to use it"
            " for what is still unread.",
        )
    if given.get("format") == "text":
        given = {name: _default(name) for name in FIELD_OPTIONS} | given
    return dataclasses.replace(before, **given)


def _default(name: str) -> Any:
    return getattr(ReadOptions, name)


def _normalized(name: str, value: Any) -> Any:
    """An empty value turns an option off. One that may be repeated is a tuple."""
    if isinstance(_default(name), tuple):
        value = tuple(dict.fromkeys(filter(None, [value] if isinstance(value, str) else value)))
    return value or _default(name)


def _flag(name: str) -> str:
    return "--" + name.replace("_", "-")


def _as_typed(name: str, value: object) -> str:
    if not value or value is True:
        return _flag(name) if value else f"no {_flag(name)}"
    values = value if isinstance(value, tuple) else (value,)
    return " ".join(f"{_flag(name)} {each}" for each in values)
