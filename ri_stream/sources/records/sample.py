"""What a record gives."""

import functools
import itertools
from collections.abc import Callable, Iterable, Mapping
from typing import Any

from msgspec import Struct

from ri_stream.sources.records.fields import as_typed
from ri_stream.sources.records.ids import id_of_text
from ri_stream.sources.records.rejects import BadRecord
from ri_stream.sources.records.unavailable import TEXT_FORMS
from ri_stream.store.model import Batch, Edit, Fields, NamedTable, Reject, UnchangedText
from ri_stream.text.tokens import encode_text

MAX_TITLE_CHARACTERS = 500
MAX_LINK_CHARACTERS = 2000
MAX_KEPT_CHARACTERS = 16_384  # of all of a document's kept values

# Makes an edit from all its fields, three times as fast as its constructor does.
_make_edit: Callable[[Iterable[Any]], Edit] = functools.partial(tuple.__new__, Edit)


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
    named_table: NamedTable | None = None  # for the index's check against mixed tables
    unchanged_id: str | None = None  # of a document whose text the update leaves out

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
        self.title = stored_title(title)
        self.link = stored_link(link)

    def add_to(self, batch: Batch, offset: int = 0, timestamp: int = 0) -> None:
        if self.filtered:
            batch.filtered += 1
        if self.skipped_tombstone:
            batch.skipped_tombstones += 1
        if self.named_table:
            batch.feed.tables.add(self.named_table)
        if self.id is not None:
            batch.edits.append(self._edit(self.id, offset, timestamp))
            batch.feed.unchanged_texts.pop(self.id, None)
        elif self.text is not None:
            batch.texts.append(self.text)
            if self.time is not None:
                batch.times.append(self.time)
        elif self.truncates:
            batch.edits.append(Edit.truncation(self.table, offset, timestamp))

    def expect_document(self, batch: Batch, stream: str, offset: int) -> None:
        """For an update without its text. It becomes a reject if the index lacks the document."""
        assert self.unchanged_id is not None
        detail = (
            "Debezium left its text out, and the index lacks the document (set REPLICA IDENTITY"
            " FULL on the table, and update the row again)"
        )
        reject = Reject(stream, offset, "unavailable_value", detail)
        batch.feed.unchanged_texts[self.unchanged_id] = UnchangedText(reject, self.time)

    def _edit(self, id: str, offset: int, timestamp: int) -> Edit:
        values = (
            id, self.text, offset, timestamp, self.time, self.title, self.link, self.fields,
            self.table, self.only_if_present,
        )  # fmt: skip
        return _make_edit(values)


class Samples(Struct):
    """Records that each have a text, as columns. A column that does not apply is empty."""

    texts: list[bytes]
    ids: list[str] = []
    times: list[int] = []
    titles: list[str | None] = []
    links: list[str | None] = []
    # For change events, which are all of one table.
    table: str = ""
    named_table: NamedTable | None = None

    def take_ids_from_text(self) -> None:
        self.ids = list(map(id_of_text, self.texts, self.times or itertools.repeat(None)))

    def add_to(
        self, batch: Batch, offsets: Iterable[int] = (), timestamps: Iterable[int] = ()
    ) -> None:
        """Only Kafka's documents have offsets and timestamps."""
        if not self.ids:
            batch.texts += self.texts
            batch.times += self.times
            return
        if self.named_table:
            batch.feed.tables.add(self.named_table)
        given: dict[str, Iterable[Any]] = {
            "id": self.ids,
            "text": self.texts,
            "offset": offsets,
            "timestamp": timestamps,
            "time": self.times,
            "title": self.titles,
            "link": self.links,
            "table": itertools.repeat(self.table),
        }
        defaults = Edit._field_defaults
        columns = [given.get(name) or itertools.repeat(defaults[name]) for name in Edit._fields]
        batch.edits += map(_make_edit, zip(*columns, strict=False))


def samples_of(batch: Batch) -> list[Sample]:
    """Those without ids, and then its edits."""
    times = batch.times or itertools.repeat(None)
    samples = list(map(Sample, batch.texts, itertools.repeat(None), times))
    return samples + list(map(Sample.of_edit, batch.edits))


def label_of(value: object) -> str | None:
    """A value as a title or a link. None if it is blank."""
    if value is None:
        return None
    return _storable(str(value)) or None


def label_in_field(value: object) -> str | None:
    """The same for a record's field, in which only text and whole numbers count."""
    if type(value) is bytes:
        value = value.decode(errors="replace")
    if type(value) not in (str, int) or value in TEXT_FORMS:
        return None
    return label_of(value)


def stored_title(title: str | None) -> str | None:
    return title[:MAX_TITLE_CHARACTERS] if title else None


def stored_link(link: str | None) -> str | None:
    """A long link is left out, since part of it would lead elsewhere."""
    return link if link and len(link) <= MAX_LINK_CHARACTERS else None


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
    if not text.isascii():
        text = encode_text(text).decode()
    return text.strip()
