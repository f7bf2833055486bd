"""Collects samples that enter or leave the sum, and what they do to the totals."""

import itertools
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

import numpy as np

from ri_stream.native.arrays import I64
from ri_stream.parallel import cores, ordered_map
from ri_stream.store.documents import Rewrite, Version, is_same, winner
from ri_stream.store.model import Size, Totals
from ri_stream.store.periods import period_start
from ri_stream.sums.contribution import Contribution
from ri_stream.sums.settings import Settings
from ri_stream.text.scan import Tokens
from ri_stream.text.tokens import STORED, Tokenizer

# A smaller piece repeats too much of the vocabulary, and a larger one's does not fit the cache.
MIN_SCAN_BYTES, MAX_SCAN_BYTES = 1 << 20, 10 << 20

Counted = tuple[str, Version]  # a document's id, and a version that has tokens


class Piece(NamedTuple):
    """Some of the texts of one period, tokenised."""

    period: int | None
    places: Sequence[int]  # where they stand among all the texts
    tokens: Tokens


def scan(
    tokenizer: Tokenizer, period: str | None, texts: Sequence[bytes], times: Sequence[int | None]
) -> list[Piece]:
    def work(part: tuple[int | None, Sequence[int]]) -> Piece:
        places = part[1]
        chosen = [texts[at] for at in places] if period else texts[places[0] : places[-1] + 1]
        return Piece(*part, tokenizer.scan(chosen))

    sizes = np.fromiter(map(len, texts), np.int64, len(texts))
    parts = [
        (start, places[span])
        for start, places in _by_period(period, times, len(texts))
        for span in _cut(sizes[places] if period else sizes)
    ]
    is_large = len(parts) > 1 and sizes.sum() >= MIN_SCAN_BYTES
    return list(ordered_map(work, parts) if is_large else map(work, parts))


def _by_period(
    period: str | None, times: Sequence[int | None], count: int
) -> Iterator[tuple[int | None, Sequence[int]]]:
    if count and period is None:
        yield None, range(count)
    elif count and period:
        starts = period_start(period, np.array(times, np.int64))
        order = np.argsort(starts, kind="stable")
        for places in np.split(order, np.flatnonzero(np.diff(starts[order])) + 1):
            yield int(starts[places[0]]), places.tolist()


def _cut(sizes: I64) -> Iterator[slice]:
    """Pieces of like size: one for each core, as far as the bounds on their size allow."""
    ends = np.concatenate([[0], np.cumsum(sizes)])
    total = int(ends[-1])
    count = max(min(cores(), total // MIN_SCAN_BYTES), total // MAX_SCAN_BYTES + 1)
    cuts = {int(np.searchsorted(ends, total * piece // count)) for piece in range(count)}
    return itertools.starmap(slice, itertools.pairwise(sorted(cuts | {len(sizes)})))


class Changes:
    def __init__(self, settings: Settings) -> None:
        self.settings = settings
        self.contributions: list[tuple[int | None, Contribution]] = []
        self.totals = Totals()
        self.periods: dict[int, Size] = defaultdict(Size)

    def count(self, sign: int, pieces: Sequence[Piece], ids: Sequence[str] | None = None) -> None:
        for period, places, tokens in pieces:
            names = None if ids is None else [ids[place] for place in places]
            self.contributions.append((period, Contribution.of(self.settings, sign, tokens, names)))
            size = Size(tokens.samples, len(tokens), len(names or ()))
            self.totals = self.totals.holding(self.totals.size.plus(size, sign))
            if period is not None:
                self.periods[period] = self.periods[period].plus(size, sign)
            if sign > 0:
                self.totals.samples_added += size.samples
                self.totals.tokens_added += size.tokens
            else:
                self.totals.samples_removed += size.samples

    def count_documents(self, sign: int, documents: Sequence[Counted]) -> None:
        texts = [version.tokens or b"" for _, version in documents]
        times = [version.time for _, version in documents]
        pieces = scan(STORED, self.settings.period, texts, times)
        self.count(sign, pieces, [name for name, _ in documents])

    def count_edits(self, edits: Iterable[Rewrite]) -> None:
        """Exchanges each document's old winner for its new one, where they differ."""
        added: list[Counted] = []
        removed: list[Counted] = []
        for name, before, after in edits:
            old, new = winner(before), winner(after)
            if not is_same(self.settings, old, new):
                removed += [(name, old)] if old else []
                added += [(name, new)] if new else []
        self.count_documents(-1, removed)
        self.count_documents(1, added)
