"""How a source's records are read, and how a later run inherits that."""

import dataclasses
import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from ri_stream.errors import UsageError
from ri_stream.times import TimeFormat

PRODUCED_FORMATS = ("text", "json", "msgpack")  # `produce` can write these.
REGISTRY_FORMATS = ("avro", "protobuf")  # These are never read from files.
TOPIC_FORMATS = (*PRODUCED_FORMATS, *REGISTRY_FORMATS)
FORMATS = (*PRODUCED_FORMATS, "csv", "tsv", "parquet", "mail", *REGISTRY_FORMATS)

# These change no tokens that could be read before, so they need no --change-source-options.
FREE_TO_CHANGE = ("encoding", "json_as_text", "as_text", "title_field", "link_field", "keep_field")
# How to connect is given at each run, as the brokers are. It may hold a password.
NOT_REMEMBERED = ("schema_registry", "schema_registry_ca", "schema_registry_cert")
# These need a format that has fields.
FIELD_OPTIONS = (
    "text_field",
    "id_field",
    "time_field",
    "time_format",
    "title_field",
    "link_field",
    "keep_field",
    "where",
    "records",
)
ID_OPTIONS = ("id_field", "id_from_key", "id_from_text")

_OPERATOR = re.compile(r"!=|==?")
_REGISTRY_URL = re.compile(
    r"https?://([^/?#\[\]\s]*@)?([\w.-]+|\[[\da-fA-F:]+\])(:\d+)?(/[^@?#\s]*)?"
)


class Condition(NamedTuple):
    """One --where."""

    field: str
    operator: str  # "=", "!=", or "" for a field that must have a value
    value: str

    @classmethod
    def parse(cls, text: str) -> "Condition":
        match = _OPERATOR.search(text)
        if not match:
            return cls(text.strip(), "", "")
        operator = "!=" if match[0] == "!=" else "="
        return cls(text[: match.start()].strip(), operator, text[match.end() :].strip())


def _option(default: Any, meaning: str, secret: bool = False, **metadata: Any) -> Any:
    """A field that the command line turns into an option."""
    metadata = {"help": meaning, "type": str, **metadata}
    return field(default=default, repr=not secret, metadata=metadata)


def _field_option(meaning: str) -> Any:
    return _option(None, meaning, metavar="NAME")


def _switch(meaning: str) -> Any:
    return _option(False, meaning, type=bool)


@dataclass(frozen=True)
class ReadOptions:
    format: str | None = _option(
        None,
        "What a record is. Files: by extension. Kafka: required on first use.",
        allowed=FORMATS,
    )
    text_field: tuple[str, ...] = _option(
        ("text",),
        "The field or column with the text, `text` unless given. Dots reach into maps. May be"
        " repeated.",
        metavar="NAME",
        multiple=True,
    )
    records: str | None = _option(
        None, "The records are the items of this list inside each value.", metavar="PATH"
    )
    id_field: str | None = _field_option("The field with the id. Makes samples documents.")
    id_from_key: bool = _switch("Kafka: the key is the id. Makes samples documents.")
    id_from_text: bool = _switch(
        "The id is a hash of the text, and of its time if it has one. Makes samples documents."
    )
    time_field: str | None = _field_option(
        "The field with the record's time. Kafka: the record's timestamp unless given."
    )
    time_format: str | None = _option(
        None,
        "How the time field is written: as for strptime, such as %d.%m.%Y, or days, seconds,"
        " milliseconds, microseconds, nanoseconds or excel.",
        metavar="FORMAT",
    )
    title_field: str | None = _field_option("The field with a document's title.")
    link_field: str | None = _field_option("The field with a document's link.")
    keep_field: tuple[str, ...] = _option(
        (),
        "A field to keep with each document, for --filter. May be repeated.",
        metavar="NAME",
        multiple=True,
    )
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
    json_as_text: bool = _switch("With the format text, accept records that are JSON.")
    as_text: bool = _switch(
        "With the format text, accept what looks like any other format, such as XML or subtitles."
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
    # The index sets the last two.
    id_prefix: str = ""  # "TOPIC:", where several topics are read
    key_ids: str = "payload"  # "raw" for a topic that format 1 began, whose ids are its keys' text

    def __post_init__(self) -> None:
        for name in ("text_field", "keep_field", "where"):
            object.__setattr__(self, name, _normalized(name, getattr(self, name)))
        if not self.id_from_key:
            object.__setattr__(self, "key_ids", _default("key_ids"))
        self._check_fields()
        self._check_ids()
        self._check_time_format()
        self._check_encoding()
        self._check_registry()

    @property
    def conditions(self) -> list[Condition]:
        return [Condition.parse(each) for each in self.where]

    @property
    def fields(self) -> tuple[str, ...]:
        """The name of every field that the options mention, each once."""
        names = [*self.text_field, self.id_field, self.time_field]
        names += [self.title_field, self.link_field, *self.keep_field]
        names += [condition.field for condition in self.conditions]
        return tuple(dict.fromkeys(name for name in names if name))

    @property
    def has_ids(self) -> bool:
        """Whether the samples are documents."""
        return self.ids_name_rows or self.id_from_text

    @property
    def ids_name_rows(self) -> bool:
        """Whether an id stays the same when its text changes, so that a record can replace it."""
        return bool(self.id_field or self.id_from_key)

    def as_dict(self) -> dict[str, Any]:
        """What the index remembers, as JSON values.

        Earlier releases stored other shapes, so compare the results of `from_dict`, never these.
        """
        always = ["format", "text_field"]
        if self.id_from_key:
            always.append("key_ids")
        stored = {}
        for name, value in vars(self).items():
            is_default = value == _default(name)
            if name in always or not (is_default or name in NOT_REMEMBERED):
                stored[name] = list(value) if isinstance(value, tuple) else value
        return stored

    @classmethod
    def from_dict(cls, remembered: Mapping[str, Any]) -> "ReadOptions":
        """Reads what any release has stored."""
        known = {option.name for option in dataclasses.fields(cls)}
        values = {name: value for name, value in remembered.items() if name in known}
        # Format 1 had one rule for ids from keys, and did not store it.
        values.setdefault("key_ids", "raw")
        return cls(**values)

    def _given(self, names: tuple[str, ...]) -> list[str]:
        """The flags of those of these options that are not at their defaults."""
        return [_flag(name) for name in names if getattr(self, name) != _default(name)]

    def _check_fields(self) -> None:
        flags = self._given(FIELD_OPTIONS)
        if self.format == "text" and flags:
            raise UsageError(
                f"The format text has no fields, so {flags[0]} cannot be used.",
                "Leave it out, or name the right --format.",
            )
        if self.records and self.format in ("csv", "tsv", "parquet", "mail"):
            raise UsageError(
                f"--records cannot be used with the format {self.format}.",
                "To read the items of a list in a column, give --text-field COLUMN.FIELD.",
            )
        if not all(condition.field for condition in self.conditions):
            raise UsageError("--where names no field.", "Write it as --where FIELD=VALUE.")

    def _check_ids(self) -> None:
        flags = self._given(ID_OPTIONS)
        if len(flags) > 1:
            raise UsageError(f"{flags[0]} and {flags[1]} exclude each other.", "Give one.")

    def _check_time_format(self) -> None:
        if self.time_format:
            TimeFormat(self.time_format)

    def _check_encoding(self) -> None:
        try:
            "a".encode(self.encoding or "utf-8")
        except (LookupError, ValueError):
            raise UsageError(
                f"There is no encoding {self.encoding}.", "Use a name such as cp1252 or utf-16-le."
            ) from None

    def _check_registry(self) -> None:
        if self.schema_registry and not _REGISTRY_URL.fullmatch(self.schema_registry):
            raise UsageError(
                "--schema-registry is not an http or https address.",
                "Write it as https://USER:PASSWORD@HOST:PORT, with any / ? # or [ in the password"
                " percent-encoded.",
            )


def resolve(
    source_name: str, given: Mapping[str, Any], remembered: Mapping[str, Any] | None, change: bool
) -> ReadOptions:
    """The given options, over those that the index remembers. They differ only with `change`."""
    before = ReadOptions.from_dict(remembered or {})
    given = {name: _normalized(name, value) for name, value in given.items()}
    if remembered and not change:
        _refuse_differences(source_name, before, given)
    if given.get("format") == "text":
        without_fields = {name: _default(name) for name in FIELD_OPTIONS}
        given = without_fields | given
    return dataclasses.replace(before, **given)


def require_companions(options: ReadOptions) -> None:
    """Refuses an option that does nothing without another.

    This is for a source's whole options, since a later run may give only one of the two.
    """
    if options.keep_field and not options.has_ids:
        raise UsageError(
            "--keep-field keeps a field with a document, and the samples have no ids.",
            "Add --id-field or --id-from-text.",
        )
    if options.time_format and not options.time_field:
        raise UsageError("--time-format says how a field is written.", "Add --time-field.")


def _refuse_differences(source_name: str, before: ReadOptions, given: Mapping[str, Any]) -> None:
    differences = []
    for name, value in given.items():
        old = getattr(before, name)
        if old != value and name not in FREE_TO_CHANGE + NOT_REMEMBERED:
            differences.append(f"{_as_typed(name, old)}, not {_as_typed(name, value)}")
    if differences:
        raise UsageError(
            f"The index has read {source_name} with {'; '.join(differences)}.",
            "Leave the option out to go on as before, or add --change-source-options to use it"
            " for what is still unread.",
        )


def _default(name: str) -> Any:
    return getattr(ReadOptions, name)


def _normalized(name: str, value: Any) -> Any:
    """An empty value turns an option off. An option that may be repeated is a tuple."""
    if isinstance(_default(name), tuple):
        values = [value] if isinstance(value, str) else value
        value = tuple(dict.fromkeys(each for each in values if each))
    return value or _default(name)


def _flag(name: str) -> str:
    return "--" + name.replace("_", "-")


def _as_typed(name: str, value: object) -> str:
    flag = _flag(name)
    if not value:
        return f"no {flag}"
    if value is True:
        return flag
    values = value if isinstance(value, tuple) else (value,)
    return " ".join(f"{flag} {each}" for each in values)
