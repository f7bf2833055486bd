"""Collects samples that enter or leave the sum, and what they do to the totals."""

import itertools
from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from ri_stream.native.arrays import I64
from ri_stream.parallel import cores, ordered_map
from ri_stream.store.model import Size, Totals
from ri_stream.store.periods import period_start
from ri_stream.store.versions import Version
from ri_stream.sums.contribution import Contribution
from ri_stream.sums.settings import Settings
from ri_stream.text.scan import Tokens
from ri_stream.text.tokens import STORED, Tokenizer

# A smaller piece repeats too much of the vocabulary, and a larger one's does not fit the cache.
MIN_SCAN_BYTES = 1 << 20
MAX_SCAN_BYTES = 10 << 20

Counted = tuple[str, Version]  # a document's id, and a version that has tokens
Part = tuple[int | None, Sequence[int]]  # a period, and the places of some of its texts


class Piece(NamedTuple):
    """Some of the texts of one period, tokenised."""

    period: int | None
    places: Sequence[int]  # where they stand among all the texts
    tokens: Tokens


def scan(
    tokenizer: Tokenizer, period: str | None, texts: Sequence[bytes], times: Sequence[int | None]
) -> list[Piece]:
    """Tokenises the texts, on all cores if they are many."""
    if not texts:
        return []

    def scan_part(part: Part) -> Piece:
        start, places = part
        if period is None:
            return Piece(start, places, tokenizer.scan(texts[places[0] : places[-1] + 1]))
        return Piece(start, places, tokenizer.scan([texts[place] for place in places]))

    sizes = np.fromiter(map(len, texts), np.int64, len(texts))
    parts: list[Part] = []
    if period is None:
        parts += [(None, range(len(texts))[span]) for span in _cut(sizes)]
    else:
        for start, places in _by_period(period, times):
            parts += [(start, places[span]) for span in _cut(sizes[places])]
    if len(parts) > 1 and sizes.sum() >= MIN_SCAN_BYTES:
        return list(ordered_map(scan_part, parts))
    return [scan_part(part) for part in parts]


def _by_period(period: str, times: Sequence[int | None]) -> Iterator[tuple[int, list[int]]]:
    """Each period's start, and the places of its times."""
    starts = period_start(period, np.array(times, np.int64))
    order = np.argsort(starts, kind="stable")
    boundaries = np.flatnonzero(np.diff(starts[order])) + 1
    for places in np.split(order, boundaries):
        yield int(starts[places[0]]), places.tolist()


def _cut(sizes: I64) -> Iterator[slice]:
    """Pieces of like size: one for each core, as far as the bounds on their size allow."""
    ends = np.concatenate([[0], np.cumsum(sizes)])
    total = int(ends[-1])
    fewest = total // MAX_SCAN_BYTES + 1
    most = total // MIN_SCAN_BYTES
    count = max(min(cores(), most), fewest)
    cuts = {int(np.searchsorted(ends, total * piece // count)) for piece in range(count)}
    cuts.add(len(sizes))
    for first, end in itertools.pairwise(sorted(cuts)):
        yield slice(first, end)


class Changes:
    def __init__(self, settings: Settings) -> None:
        self.settings = settings
        self.contributions: list[tuple[int | None, Contribution]] = []
        self.sizes: list[Size] = []  # of each contribution
        self.totals = Totals()
        self.periods: dict[int, Size] = defaultdict(Size)

    def count(self, sign: int, pieces: Sequence[Piece], ids: Sequence[str] | None = None) -> None:
        """Adds the pieces' samples to the sums for a sign of 1, and takes them out for -1."""
        for period, places, tokens in pieces:
            names = None if ids is None else [ids[place] for place in places]
            size = Size(tokens.samples, len(tokens), len(names) if names else 0)
            self.add(period, Contribution.of(self.settings, sign, tokens, names), size)

    def add(self, period: int | None, contribution: Contribution, size: Size) -> None:
        self.contributions.append((period, contribution))
        self.sizes.append(size)
        self.count_size(contribution.sign, period, size)

    def count_size(self, sign: int, period: int | None, size: Size) -> None:
        """Changes only the totals. By itself, it is for rows that are summed elsewhere."""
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

    def count_passing(self, versions: Sequence[Version]) -> None:
        """Versions that come and go within one commit change the counters, but no sum."""
        if not versions:
            return
        tokens = STORED.scan([version.tokens or b"" for version in versions])
        self.totals.samples_added += len(versions)
        self.totals.tokens_added += len(tokens)
        self.totals.samples_removed += len(versions)
