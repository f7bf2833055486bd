"""The map: tokenises batches and sums them into runs, without an index."""

import heapq
import itertools
from collections.abc import Sequence

import msgspec
import numpy as np

from ri_stream.store.bulk.model import PartialSums, ScratchFiles, ScratchSpan, TokenisedEdits
from ri_stream.store.bulk.run_files import write_runs
from ri_stream.store.changes import Piece, scan
from ri_stream.store.checksum import crc
from ri_stream.store.lsm.summation import accumulate
from ri_stream.store.model import Batch, Size
from ri_stream.store.timeline import LATEST_SAMPLES, MAX_AHEAD, clock
from ri_stream.sums.contribution import Contribution
from ri_stream.sums.settings import Settings
from ri_stream.text.scan import Tokens
from ri_stream.text.tokens import Tokenizer

# So much text is tokenised at once.
SCAN_BYTES = 8 << 20
EDIT_BYTES = 128  # what an edit costs beside its text
# Several times the journal's. Fewer and larger runs repeat fewer words, so less is moved.
RUN_WEIGHT = 48_000_000


class PieceSummer:
    """Takes the batches of one piece after another, and then gives their sums."""

    def __init__(self, settings: Settings, keeps_text: bool, scratch: ScratchFiles) -> None:
        self._settings = settings
        self._keeps_text = keeps_text
        self._scratch = scratch
        self._sums = PartialSums()
        # What waits to be tokenised, with the number of its piece.
        self._batches: list[tuple[int, Batch]] = []
        self._bytes = 0
        # What waits to be summed, with its period.
        self._contributions: list[tuple[int | None, Contribution]] = []
        self._weight = 0

    def begin_piece(self) -> None:
        self._sums.edits.append([])

    def add(self, batch: Batch) -> None:
        self._batches.append((len(self._sums.edits) - 1, batch))
        self._bytes += sum(map(len, batch.texts))
        self._bytes += sum(EDIT_BYTES + len(edit.text or b"") for edit in batch.edits)
        if self._bytes >= SCAN_BYTES:
            self._tokenise()
        if self._weight >= RUN_WEIGHT:
            self._write_runs()

    def finish(self) -> PartialSums:
        self._tokenise()
        self._write_runs()
        return self._sums

    def _tokenise(self) -> None:
        self._count_samples([batch for _, batch in self._batches])
        self._count_edits([(number, batch) for number, batch in self._batches if batch.edits])
        self._batches = []
        self._bytes = 0

    def _count_samples(self, batches: Sequence[Batch]) -> None:
        sums = self._sums
        texts = list(itertools.chain.from_iterable(batch.texts for batch in batches))
        times = list(itertools.chain.from_iterable(batch.times for batch in batches))
        for period, _, tokens in self._scan(texts, times):
            self._contribute(period, tokens, None)
            size = Size(tokens.samples, len(tokens))
            sums.sizes[period] = sums.sizes.get(period, Size()).plus(size)
        horizon = clock() + MAX_AHEAD
        credible = [moment for moment in reversed(times) if moment <= horizon]
        sums.latest_times = heapq.nlargest(LATEST_SAMPLES, sums.latest_times + credible)

    def _count_edits(self, batches: Sequence[tuple[int, Batch]]) -> None:
        if not batches:
            return
        edits = [edit for _, batch in batches for edit in batch.edits if edit.text is not None]
        joined = [b""] * len(edits)
        lengths = np.zeros(len(edits), np.int64)
        texts = [edit.text or b"" for edit in edits]
        for period, places, tokens in self._scan(texts, [edit.time for edit in edits]):
            self._contribute(period, tokens, [edits[place].id for place in places])
            lengths[places] = _lengths(tokens)
            for place, text in zip(places, tokens.joined(), strict=True):
                joined[place] = text
        self._write_edits(batches, joined, lengths.tolist())

    def _write_edits(
        self, batches: Sequence[tuple[int, Batch]], tokens: list[bytes], lengths: list[int]
    ) -> None:
        values = []
        first = 0
        for _, batch in batches:
            edits = batch.edits
            end = first + sum(edit.text is not None for edit in edits)
            if not self._keeps_text:
                edits = [edit._replace(text=b"") if edit.text else edit for edit in edits]
            tokenised = TokenisedEdits(edits, tokens[first:end], lengths[first:end], batch.filtered)
            value = msgspec.msgpack.encode(tokenised)
            values.append(value + crc(value))
            first = end
        name = self._scratch.write(b"".join(values))
        start = 0
        for (number, _), value in zip(batches, values, strict=True):
            self._sums.edits[number].append(ScratchSpan(name, start, len(value)))
            start += len(value)

    def _scan(self, texts: Sequence[bytes], times: Sequence[int | None]) -> list[Piece]:
        pieces = scan(Tokenizer.of(self._settings), self._settings.period, texts, times)
        self._sums.tokens_dropped += sum(piece.tokens.dropped for piece in pieces)
        return pieces

    def _contribute(self, period: int | None, tokens: Tokens, ids: list[str] | None) -> None:
        contribution = Contribution.of(self._settings, 1, tokens, ids)
        self._contributions.append((period, contribution))
        self._weight += contribution.weight(self._settings)

    def _write_runs(self) -> None:
        self._contributions.sort(key=lambda dated: dated[0] or 0)
        new = accumulate(self._settings, self._contributions)
        self._contributions = []
        self._weight = 0
        if file := write_runs(self._scratch, new):
            self._sums.runs.append(file)


def _lengths(tokens: Tokens) -> list[int]:
    """How many tokens each text has."""
    field_ends = np.flatnonzero(tokens.ids == 0)
    tokens_before = field_ends - np.arange(len(field_ends))
    ends_text = ~np.isin(field_ends, tokens.breaks)
    lengths: list[int] = np.diff(tokens_before[ends_text], prepend=0).tolist()
    return lengths
