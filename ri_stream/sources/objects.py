"""The library's input: texts, tokens and documents as Python objects, checked and batched."""

import itertools
from collections.abc import Iterable, Iterator, Mapping, Sized
from typing import Any

import numpy as np

from ri_stream.errors import InputError
from ri_stream.sources.options import ReadOptions
from ri_stream.sources.records import BadRecord, Sample, checked_id, checked_text
from ri_stream.sources.records.extractor import Extractor
from ri_stream.sources.records.sample import kept_fields, label_of
from ri_stream.sources.scalars import plain
from ri_stream.store.model import Batch, Fields
from ri_stream.sums.settings import Settings
from ri_stream.text.tokens import encode_text, join_items
from ri_stream.times import BadTime, parse_time

ITEM_OVERHEAD = 64  # the bytes that an item takes beside its text


class BatchBuilder:
    """An item is a text, a list of tokens, or a map with the key "text".

    The map may also have "time", and for a document "title", "link" and "fields". The last is a
    map of the fields to keep for filters.
    """

    def __init__(self, settings: Settings, have_ids: bool) -> None:
        """With `have_ids`, each item comes in a pair, after its id."""
        self._extractor = Extractor(ReadOptions(), settings)
        self._has_periods = bool(settings.period)
        self._have_ids = have_ids
        self._batch = Batch()
        self.size = 0  # of the batch in bytes, roughly

    def take(self) -> Batch:
        batch = self._batch
        self._batch = Batch()
        self.size = 0
        return batch

    def append(self, number: int, item: object, time: object) -> None:
        """`number` names the item in an error. `time` serves unless the item has its own."""
        try:
            sample = self._document(item, time) if self._have_ids else self._sample(item, time)
        except (BadRecord, BadTime) as bad:
            cause = bad.detail if isinstance(bad, BadRecord) else f"its time {bad}"
            raise InputError(
                f"Item {number} is refused: {cause}.", "The items before it were added."
            ) from None
        sample.add_to(self._batch)
        self.size += _size_of(sample)

    def _sample(self, item: object, time: object) -> Sample:
        parts = item if isinstance(item, Mapping) else {"text": item}
        if "text" not in parts:
            raise BadRecord("missing_field", 'it has no key "text"')
        text = _encode(parts["text"])
        moment = None
        if text is not None and (self._has_periods or "time" in parts):
            moment = parse_time(plain(parts.get("time", time)))
        sample = self._extractor.from_text(text, None, moment)
        sample.time = moment  # A document keeps its time in an index without periods too.
        return sample

    def _document(self, pair: object, time: object) -> Sample:
        if not isinstance(pair, tuple | list) or len(pair) != 2:
            raise BadRecord("not_text", "it is not a pair of an id and a text")
        name, item = pair
        sample = self._sample(item, time)
        sample.id = checked_id(plain(name))
        if isinstance(item, Mapping):
            title = label_of(plain(item.get("title")))
            link = label_of(plain(item.get("link")))
            sample.set_labels(title, link)
            sample.fields = _kept(item.get("fields"))
        return sample


def with_times(items: Iterable[Any], times: object) -> Iterator[tuple[Any, object]]:
    """Pairs each item with its time. `times` is one for all the items, or one for each."""
    # A loop over a data frame gives its columns or their names, and not its rows.
    if hasattr(items, "columns"):
        raise InputError(
            f"A {type(items).__name__} is a table, and not a list of texts.",
            'Give a column, as in add(frame["text"]) or put(zip(frame["id"], frame["text"])).',
        )
    if isinstance(times, Mapping):
        raise InputError("times is a mapping.", 'Give a list, or a "time" in each document.')
    if hasattr(times, "columns"):
        raise InputError("times is a table.", 'Give a column, as in times=frame["date"].')
    if isinstance(times, str) or not isinstance(times, Iterable):
        return zip(items, itertools.repeat(times))
    if isinstance(items, Sized) and isinstance(times, Sized) and len(items) != len(times):
        raise InputError(f"There are {len(items):,} items and {len(times):,} times.")
    then_missing = itertools.chain(times, itertools.repeat(None))
    return zip(items, then_missing, strict=False)


def _encode(text: object) -> bytes | None:
    """None if it is blank."""
    if isinstance(text, str):
        return checked_text(encode_text(text))
    tokens = text.tolist() if isinstance(text, np.ndarray) else text
    if isinstance(tokens, list | tuple):
        return join_items(map(_token, tokens)) or None
    kind = type(text).__name__
    raise BadRecord("not_text", f"its text is of type {kind}, not a str or a list of tokens")


def _token(token: object) -> str:
    token = plain(token)
    if isinstance(token, bool) or not isinstance(token, str | int):
        kind = type(token).__name__
        raise BadRecord("not_text", f"it has a token of type {kind}, not str or int")
    return str(token)


def _kept(fields: object) -> Fields | None:
    if fields is None:
        return None
    if not isinstance(fields, Mapping):
        raise BadRecord("not_text", 'its "fields" is not a map')
    values = {}
    for name, value in fields.items():
        is_several = isinstance(value, list | tuple | set | np.ndarray)
        values[str(name)] = [plain(each) for each in value] if is_several else plain(value)
    return kept_fields(values)


def _size_of(sample: Sample) -> int:
    size = (
        ITEM_OVERHEAD + len(sample.text or b"") + len(sample.title or "") + len(sample.link or "")
    )
    for values in (sample.fields or {}).values():
        size += sum(map(len, values))
    return size
