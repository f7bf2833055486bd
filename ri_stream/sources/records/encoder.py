"""Writes samples as records again, for `produce`."""

from typing import Any

import msgpack
import msgspec

from ri_stream.errors import UsageError
from ri_stream.sources.options import ReadOptions
from ri_stream.sources.records.sample import Sample
from ri_stream.text.tokens import FIELD_BREAK
from ri_stream.times import to_datetime


class RecordEncoder:
    """A record holds the fields that the options name, so that a reader can name the same."""

    def __init__(self, format: str, options: ReadOptions) -> None:
        if format == "text" and len(options.text_field) > 1:
            raise UsageError("The format text cannot hold several fields.", "Use --format json.")
        self._format = format
        self._options = options
        self._text_names = [name.removesuffix("?") for name in options.text_field]
        self._dump: Any = msgspec.json.encode if format == "json" else msgpack.packb
        self._has_only_text = len(self._text_names) == 1 and not (
            options.time_field or options.title_field or options.link_field or options.keep_field
        )

    def encode(self, sample: Sample) -> bytes:
        text = sample.text or b""
        if self._format == "text":
            return text.replace(FIELD_BREAK, b"\n")
        if self._has_only_text and FIELD_BREAK not in text:
            record = {self._text_names[0]: text.decode()}
        else:
            record = self._other_fields(sample) | self._text_fields(text)
        encoded: bytes = self._dump(record)
        return encoded

    def reading_options(self) -> list[str]:
        """The words of a command line that reads these records back."""
        options = self._options
        words = ["--format", self._format]
        if self._format != "text":
            names = {
                "--text-field": options.text_field if options.text_field != ("text",) else (),
                "--title-field": [options.title_field],
                "--link-field": [options.link_field],
                "--keep-field": options.keep_field,
            }
            for flag, fields in names.items():
                for name in filter(None, fields):
                    words += [flag, name]
        if options.has_ids:
            words.append("--id-from-key")
        return words

    def _text_fields(self, text: bytes) -> dict[str, Any]:
        """A list's items can give more texts than there are names. They share the last field."""
        names = self._text_names
        texts = text.split(FIELD_BREAK, len(names) - 1)
        fields: dict[str, Any] = dict.fromkeys(names)
        for name, part in zip(names, texts, strict=False):
            fields[name] = part.replace(FIELD_BREAK, b"\n").decode()
        return fields

    def _other_fields(self, sample: Sample) -> dict[str, Any]:
        options = self._options
        kept = sample.fields or {}
        fields: dict[str, Any] = {name: kept.get(name) for name in options.keep_field}
        if options.time_field:
            fields[options.time_field] = None if sample.time is None else iso_time(sample.time)
        if options.title_field:
            fields[options.title_field] = sample.title
        if options.link_field:
            fields[options.link_field] = sample.link
        return fields


def iso_time(time: int) -> str:
    return to_datetime(time).isoformat(timespec="milliseconds")
