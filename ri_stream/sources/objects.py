"""The library's input: texts, tokens and documents as Python objects, checked and batched."""

import itertools
from collections.abc import Iterable, Iterator, Mapping, Sized
from datetime import date
from typing import Any

import numpy as np

from ri_stream.errors import InputError
from ri_stream.sources.options import ReadOptions
from ri_stream.sources.records import BadRecord, checked_id, checked_text
from ri_stream.sources.records.extractor import Extractor, label_of
from ri_stream.store.model import Batch
from ri_stream.sums.settings import Settings
from ri_stream.text.tokens import encode_text, join_items
from ri_stream.times import BadTime, parse_time

ITEM_OVERHEAD = 64
LABELS = ("title", "link")


class BatchBuilder:
    def __init__(self, settings: Settings, have_ids: bool) -> None:
        self._extractor = Extractor(ReadOptions(), settings)
        self._has_periods, self._have_ids = bool(settings.period), have_ids
        self._batch, self.size = Batch(), 0

    def take(self) -> Batch:
        batch, self._batch, self.size = self._batch, Batch(), 0
        return batch

    def append(self, number: int, item: object, time: object) -> None:
        try:
            if not self._have_ids:
                self._append(None, item, time)
            elif isinstance(item, tuple | list) and len(item) == 2:
                self._append(item[0], item[1], time)
            else:
                raise BadRecord("not_text", "it is not a pair of an id and a text")
        except (BadRecord, BadTime) as bad:
            cause = bad.detail if isinstance(bad, BadRecord) else f"its time {bad}"
            raise InputError(
                f"Item {number} is refused: {cause}.", "The items before it were added."
            ) from None

    def _append(self, name: object, item: object, time: object) -> None:
        fields = item if isinstance(item, Mapping) else {"text": item}
        if "text" not in fields:
            raise BadRecord("missing_field", 'it has no key "text"')
        text, moment = _encode(fields["text"]), None
        if text is not None and (self._has_periods or "time" in fields):
            moment = parse_time(plain(fields.get("time", time)))
        id = checked_id(plain(name)) if self._have_ids else None
        sample = self._extractor.from_text(text, id, moment)._replace(time=moment)
        if self._have_ids:
            sample = sample.with_labels(*(label_of(plain(fields.get(key))) for key in LABELS))
        sample.add_to(self._batch)
        self.size += (
            sum(len(part or "") for part in (text, sample.title, sample.link)) + ITEM_OVERHEAD
        )


def _encode(text: object) -> bytes | None:
    """None if it is blank."""
    if isinstance(text, str):
        return checked_text(encode_text(text))
    if isinstance(tokens := text.tolist() if isinstance(text, np.ndarray) else text, list | tuple):
        return join_items(map(_token, tokens)) or None
    kind = type(text).__name__
    raise BadRecord("not_text", f"its text is of type {kind}, not a str or a list of tokens")


def with_times(items: Iterable[Any], times: object) -> Iterator[tuple[Any, object]]:
    if isinstance(times, Mapping):
        raise InputError("times is a mapping.", 'Give a list, or a "time" in each document.')
    if not isinstance(times, Iterable) or isinstance(times, str):
        return zip(items, itertools.repeat(times))
    if isinstance(items, Sized) and isinstance(times, Sized) and len(items) != len(times):
        raise InputError(f"There are {len(items):,} items and {len(times):,} times.")
    return zip(items, itertools.chain(times, itertools.repeat(None)), strict=False)


def plain(value: object) -> Any:
    """NumPy's and pandas's scalars as Python's. Their missing values are unequal to themselves."""
    if isinstance(value, np.datetime64):
        value = value.astype("datetime64[ms]")
    if isinstance(value, np.generic):
        value = value.item()
    return None if isinstance(value, float | date) and value != value else value


def _token(token: object) -> str:
    if not isinstance(token := plain(token), str | int) or isinstance(token, bool):
        raise BadRecord(
            "not_text", f"it has a token of type {type(token).__name__}, not str or int"
        )
    return str(token)
