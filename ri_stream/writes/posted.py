"""The body of POST /v1/documents becomes a write. What is not understood is refused."""

from collections.abc import Sequence
from typing import Any, NamedTuple

from ri_stream.errors import InputError
from ri_stream.sources.options import ReadOptions
from ri_stream.sources.records import BadRecord
from ri_stream.sources.records.extractor import Extractor, Origin
from ri_stream.sources.records.fields import MISSING, Field
from ri_stream.sources.records.ids import id_of_field
from ri_stream.sources.records.sample import (
    MAX_LINK_CHARACTERS,
    MAX_TITLE_CHARACTERS,
    kept_fields,
    label_of,
)
from ri_stream.sources.records.values import load_json
from ri_stream.store.model import Edit, Fields
from ri_stream.sums.settings import Settings
from ri_stream.text.tokens import encode_text
from ri_stream.times import BadTime, parse_time
from ri_stream.writes.model import Write

MAX_DOCUMENTS = 10_000
MAX_NAME_CHARACTERS = 256
SHORT_CHARACTERS = 100_000  # Such a text is within every limit, so it needs no further check.
KEYS = ("id", "text", "title", "link", "time", "fields")
SHAPE = 'Send {"documents": [{"id": "a", "text": "..."}]}.'

# The extractor asks for a time if the index has periods. Here a document need not have one.
_ANY_TIME = Origin(time=0)


class TooManyDocuments(InputError):
    pass


class BadDocument(InputError):
    def __init__(self, place: int, cause: str, remedy: str = "") -> None:
        refusal = f"documents[{place}] is refused, so nothing was written."
        super().__init__(f"{refusal} {cause}", remedy)
        self.place = place


class PostedBatch(NamedTuple):
    write: Write
    places: dict[str, int]  # of each id in the request's list


class BodyReader:
    def __init__(self, settings: Settings, kept_names: Sequence[str]) -> None:
        """`kept_names` are those of --keep-field."""
        self._extractor = Extractor(ReadOptions(), settings)
        self._kept = [Field(name) for name in kept_names]
        self._keys = {*KEYS, *kept_names, *(field.path[0] for field in self._kept)}

    def read(self, body: bytes) -> PostedBatch:
        """Of two documents with one id the later counts, and a blank text deletes, as in a file."""
        edits = {}
        places = {}
        for place, document in enumerate(_documents(body)):
            try:
                edit = self._edit(place, document)
            except BadRecord as bad:
                raise BadDocument(place, f"{bad.detail[0].upper()}{bad.detail[1:]}.") from None
            except BadTime as bad:
                raise BadDocument(place, f"Its time {bad}.") from None
            edits[edit.id] = edit
            places[edit.id] = place
        write = Write(
            edits=[edit for edit in edits.values() if edit.text is not None],
            deleted_ids=[edit.id for edit in edits.values() if edit.text is None],
        )
        return PostedBatch(write, places)

    def _edit(self, place: int, document: Any) -> Edit:
        if type(document) is not dict:
            raise BadDocument(place, "It is not an object.", SHAPE)
        if not self._keys.issuperset(document):
            raise self._unknown_key(place, document)
        if "id" not in document:
            raise BadDocument(place, "It has no id.", "With one, a retry cannot count it twice.")
        name = id_of_field(document["id"])
        # A null text is more often a mistake than a wish to delete.
        if document.get("text") is None:
            raise BadDocument(place, "It has no text.", "To delete it, use DELETE /v1/document.")
        text = self._text(document["text"])
        if len(document) == 2 and not self._kept:
            return Edit(name, text)

        time = document.get("time")
        if time is not None:
            time = parse_time(time)
        title, link = _labels(document)
        return Edit(name, text, time=time, title=title, link=link, fields=self._fields(document))

    def _text(self, value: object) -> bytes | None:
        """None if it is blank."""
        if type(value) is str and len(value) < SHORT_CHARACTERS:
            return encode_text(value) if value.strip() else None
        return self._extractor.samples([{"text": value}], _ANY_TIME)[0].text

    def _unknown_key(self, place: int, document: dict[str, Any]) -> BadDocument:
        key = next(key for key in document if key not in self._keys)
        known = dict.fromkeys([*KEYS, *(field.name for field in self._kept)])
        return BadDocument(
            place,
            f"It has the unknown key {key[:64]!r}, and a document takes {', '.join(known)}.",
            'To keep that value for filters, put it into "fields", or start the daemon with'
            " --keep-field.",
        )

    def _fields(self, document: dict[str, Any]) -> Fields | None:
        values = document.get("fields")
        if values is None:
            values = {}
        if type(values) is not dict:
            raise BadRecord("not_text", 'its "fields" is not an object')
        if not all(0 < len(name) <= MAX_NAME_CHARACTERS for name in values):
            limit = f"1 to {MAX_NAME_CHARACTERS} characters"
            raise BadRecord("too_large", f'a name in its "fields" does not have {limit}')
        values = dict(values)
        for field in self._kept:
            value = field.find([document])
            if value is MISSING:
                continue
            if values.setdefault(field.name, value) != value:
                raise BadRecord("not_text", f'it has another {field.name} in its "fields"')
        return kept_fields(values)


def _documents(body: bytes) -> list[Any]:
    try:
        loaded = load_json(body)
    except BadRecord as bad:
        raise InputError(f"The body is refused: {bad.detail}.", SHAPE) from None
    if type(loaded) is not dict or type(loaded.get("documents")) is not list:
        raise InputError("The body has no list of documents.", SHAPE)
    for key in loaded:
        if key != "documents":
            raise InputError(f"The body has the unknown key {key[:64]!r}.", SHAPE)
    documents: list[Any] = loaded["documents"]
    if not documents:
        raise InputError("The list of documents is empty, so there is nothing to write.")
    if len(documents) > MAX_DOCUMENTS:
        raise TooManyDocuments(
            f"The body has more than {MAX_DOCUMENTS:,} documents.", "Send them in several requests."
        )
    return documents


def _labels(document: dict[str, Any]) -> tuple[str | None, str | None]:
    """The title, which is cut as a source's is, and the link."""
    title = _label(document, "title")
    link = _label(document, "link")
    if link and len(link) > MAX_LINK_CHARACTERS:
        raise BadRecord("too_large", f"its link has more than {MAX_LINK_CHARACTERS:,} characters")
    if title:
        title = title[:MAX_TITLE_CHARACTERS]
    return title, link


def _label(document: dict[str, Any], key: str) -> str | None:
    value = document.get(key)
    if value is not None and type(value) not in (str, int):
        raise BadRecord("not_text", f"its {key} is not text")
    return label_of(value)
