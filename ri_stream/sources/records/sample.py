"""What a record gives."""

import itertools
from collections.abc import Iterable, Mapping
from typing import NamedTuple

from msgspec import Struct

from ri_stream.sources.records.fields import as_typed
from ri_stream.sources.records.ids import id_of_text
from ri_stream.sources.records.rejects import BadRecord
from ri_stream.store.model import Batch, Edit, Fields
from ri_stream.text.tokens import encode_text

MAX_TITLE_CHARACTERS = 500
MAX_LINK_CHARACTERS = 2000
MAX_KEPT_CHARACTERS = 16_384  # of all of a document's kept values


class Sample(Struct):
    text: bytes | None  # UTF-8. None is no sample, and with an id it deletes that document.
    id: str | None = None
    time: int | None = None  # ms since 1970, with periods or --time-field
    title: str | None = None
    link: str | None = None
    fields: Fields | None = None  # those of --keep-field
    filtered: bool = False  # --where left it out.
    skipped_tombstone: bool = False  # a deletion in a source that has no documents
    # The rest are for change events.
    table: str = ""
    only_if_present: bool = False  # It may replace a document, but not add one.
    is_delete_event: bool = False  # A tombstone for the same row may follow.
    truncates: bool = False  # It deletes all of its table's documents.

    @classmethod
    def of_edit(cls, edit: Edit) -> "Sample":
        if edit.is_truncation:
            return cls(None, table=edit.table, truncates=True)
        return cls(
            edit.text,
            edit.id,
            edit.time,
            edit.title,
            edit.link,
            edit.fields,
            table=edit.table,
            only_if_present=edit.only_if_present,
        )

    @property
    def is_blank(self) -> bool:
        """Whether it says nothing, and so does not show that the options are right."""
        return self.text is None and self.id is None and not (self.filtered or self.truncates)

    def set_labels(self, title: str | None, link: str | None) -> None:
        """A long title is cut. A long link is left out, since part of it would lead elsewhere."""
        self.title = title[:MAX_TITLE_CHARACTERS] if title else None
        self.link = link if link and len(link) <= MAX_LINK_CHARACTERS else None

    def add_to(self, batch: Batch, offset: int = 0, timestamp: int = 0) -> None:
        if self.filtered:
            batch.filtered += 1
        if self.skipped_tombstone:
            batch.skipped_tombstones += 1
        if self.id is not None:
            batch.edits.append(self._edit(self.id, offset, timestamp))
        elif self.text is not None:
            batch.texts.append(self.text)
            if self.time is not None:
                batch.times.append(self.time)
        elif self.truncates:
            batch.edits.append(Edit.truncation(self.table, offset, timestamp))

    def _edit(self, id: str, offset: int, timestamp: int) -> Edit:
        return Edit(
            id,
            self.text,
            offset,
            timestamp,
            self.time,
            self.title,
            self.link,
            self.fields,
            self.table,
            self.only_if_present,
        )


class Samples(NamedTuple):
    """Records that each have a text, as columns. A column that does not apply is empty."""

    texts: list[bytes]
    ids: list[str]
    times: list[int]

    def with_ids_from_text(self) -> "Samples":
        return self._replace(ids=list(map(id_of_text, self.texts, self._each_time())))

    def add_to(
        self, batch: Batch, offsets: Iterable[int] = (), timestamps: Iterable[int] = ()
    ) -> None:
        """Only Kafka's documents have offsets and timestamps."""
        if not self.ids:
            batch.texts += self.texts
            batch.times += self.times
            return
        offsets = offsets or itertools.repeat(0)
        timestamps = timestamps or itertools.repeat(0)
        batch.edits += map(Edit, self.ids, self.texts, offsets, timestamps, self._each_time())

    def _each_time(self) -> Iterable[int | None]:
        return self.times or itertools.repeat(None)


def label_of(value: object) -> str | None:
    """A value as a title or a link. None if it is blank."""
    if value is None:
        return None
    return _storable(str(value)) or None


def kept_fields(values: Mapping[str, object]) -> Fields | None:
    """Each field's values, written as in --where and --filter. Null and blank are no values."""
    fields: Fields = {}
    size = 0
    for name, value in values.items():
        members = value if isinstance(value, list) else [value]
        texts = [_kept_value(name, member) for member in members if member is not None]
        texts = list(dict.fromkeys(text for text in texts if text))
        size += sum(map(len, texts))
        if texts:
            fields[name] = texts
    if size > MAX_KEPT_CHARACTERS:
        detail = f"its kept fields have more than {MAX_KEPT_CHARACTERS:,} characters"
        raise BadRecord("too_large", detail)
    return fields or None


def _kept_value(name: str, value: object) -> str:
    text = as_typed(value)
    if text is None:
        detail = f"its kept field {name} is neither a plain value nor a list of them"
        raise BadRecord("not_text", detail)
    return _storable(text)


def _storable(text: str) -> str:
    """Without half a surrogate pair, which UTF-8 cannot hold."""
    return encode_text(text).decode().strip()
