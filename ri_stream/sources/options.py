"""How a source's records are read, and how a later run inherits that."""

import dataclasses
from dataclasses import dataclass, field
from typing import Any

from ri_stream.errors import UsageError

FORMATS = ("text", "json", "msgpack", "csv", "tsv")
# These only let through what would otherwise be refused, so they change without the flag.
FREE_TO_CHANGE = ("encoding", "json_as_text")


def _option(default: Any, meaning: str, **metadata: Any) -> Any:
    return field(default=default, metadata={"help": meaning, **metadata})


@dataclass(frozen=True)
class ReadOptions:
    format: str | None = _option(
        None,
        "What a record is. Files: by extension. Kafka: required on first use.",
        allowed=FORMATS,
    )
    text_field: str = _option(
        "text", "The field or column with the text, `text` unless given. Dots reach into maps."
    )
    id_field: str | None = _option(
        None, "Files: the field or column with the id. Makes samples documents.", type=str
    )
    id_from_key: bool = _option(False, "Kafka: the key is the id. Makes samples documents.")
    sample_per: str = _option(
        "line",
        "What a sample is in a text file, a line unless given.",
        allowed=("line", "paragraph", "file"),
    )
    encoding: str | None = _option(
        None, "For files that are neither UTF-8 nor marked by a BOM.", type=str
    )
    json_as_text: bool = _option(False, "With the format text, accept records that are JSON.")
    shard: str | None = None  # "I/N". Its flag is among the Kafka options

    def __post_init__(self) -> None:
        if self.format == "text" and (self.id_field or self.text_field != "text"):
            raise UsageError(
                f"The format text has no fields, so {'--id' if self.id_field else '--text'}-field"
                " cannot be used.",
                "Leave it out, or name the right --format.",
            )
        try:
            "a".encode(self.encoding or "utf-8")
        except (LookupError, ValueError):
            raise UsageError(
                f"There is no encoding {self.encoding}.", "Use a name such as cp1252 or utf-16-le."
            ) from None

    def as_dict(self) -> dict[str, Any]:
        return dict(vars(self))


def resolve(
    source_name: str, given: dict[str, Any], remembered: dict[str, Any] | None, change: bool
) -> ReadOptions:
    """The given options, over those that the index remembers. They differ only with `change`."""
    known = {option.name for option in dataclasses.fields(ReadOptions)}
    kept = {name: value for name, value in (remembered or {}).items() if name in known}
    # An empty value turns an option off.
    given = {name: value or getattr(ReadOptions, name) for name, value in given.items()}
    differences = [
        f"{_spelt(name, kept[name])}, not {_spelt(name, value)}"
        for name, value in given.items()
        if kept.get(name, value) != value and name not in FREE_TO_CHANGE
    ]
    if differences and not change:
        raise UsageError(
            f"The index has read {source_name} with {'; '.join(differences)}.",
            "Leave the option out to go on as before, or add --change-source-options to use it"
            " for what is still unread.",
        )
    if given.get("format") == "text":
        kept |= {"text_field": "text", "id_field": None}
    return ReadOptions(**kept | given)


def _spelt(name: str, value: object) -> str:
    flag = "--" + name.replace("_", "-")
    return flag if value is True else f"{flag} {value}" if value else f"no {flag}"
