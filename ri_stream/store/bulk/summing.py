"""The map: tokenises batches and sums them into runs, without an index."""

import heapq
import itertools
import operator
from collections.abc import Sequence

import msgspec
import numpy as np

from ri_stream.store.bulk.model import PartialSums, TokenisedEdit
from ri_stream.store.bulk.rows import write_runs
from ri_stream.store.bulk.sorted_files import ScratchFiles, write_items
from ri_stream.store.changes import Piece, scan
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
# So many bytes of edits are sorted at once.
SORT_BYTES = 64 << 20
# Several times the journal's. Fewer and larger runs repeat fewer words, so less is moved.
RUN_WEIGHT = 48_000_000

_id_of = operator.attrgetter("edit.id")


class PieceSummer:
    """Takes the batches of one piece after another, and then gives their sums."""

    def __init__(self, settings: Settings, keeps_text: bool, scratch: ScratchFiles) -> None:
        self._settings = settings
        self._keeps_text = keeps_text
        self._scratch = scratch
        self._sums = PartialSums()
        # What waits to be tokenised.
        self._batches: list[Batch] = []
        self._edits: list[TokenisedEdit] = []
        self._text_bytes = 0
        # What waits to be sorted.
        self._tokenised: list[TokenisedEdit] = []
        self._tokenised_bytes = 0
        # What waits to be summed, with its period.
        self._contributions: list[tuple[int | None, Contribution]] = []
        self._weight = 0

    def begin_piece(self) -> None:
        self._sums.edit_counts.append(0)

    def add(self, batch: Batch) -> None:
        self._batches.append(batch)
        self._text_bytes += sum(map(len, batch.texts))
        counts = self._sums.edit_counts
        piece = len(counts) - 1
        has_filtered = batch.filtered > 0
        for number, edit in enumerate(batch.edits, counts[piece]):
            self._edits.append(TokenisedEdit(piece, number, edit, b"", 0, has_filtered))
            self._text_bytes += EDIT_BYTES + len(edit.text or b"")
        counts[piece] += len(batch.edits)

        if self._text_bytes >= SCAN_BYTES:
            self._tokenise()
        if self._tokenised_bytes >= SORT_BYTES:
            self._write_edits()
        if self._weight >= RUN_WEIGHT:
            self._write_rows()

    def finish(self) -> PartialSums:
        self._tokenise()
        self._write_edits()
        self._write_rows()
        return self._sums

    def _tokenise(self) -> None:
        self._count_samples()
        self._count_edits([each for each in self._edits if each.edit.text is not None])
        self._tokenised += self._edits
        self._tokenised_bytes += sum(map(_size_of, self._edits))
        self._batches = []
        self._edits = []
        self._text_bytes = 0

    def _count_samples(self) -> None:
        sums = self._sums
        texts = list(itertools.chain.from_iterable(batch.texts for batch in self._batches))
        times = list(itertools.chain.from_iterable(batch.times for batch in self._batches))
        for period, _, tokens in self._scan(texts, times):
            self._contribute(period, tokens, None)
            size = Size(tokens.samples, len(tokens))
            sums.sizes[period] = sums.sizes.get(period, Size()).plus(size)
        horizon = clock() + MAX_AHEAD
        credible = [moment for moment in reversed(times) if moment <= horizon]
        sums.latest_times = heapq.nlargest(LATEST_SAMPLES, sums.latest_times + credible)

    def _count_edits(self, with_text: Sequence[TokenisedEdit]) -> None:
        texts = [each.edit.text or b"" for each in with_text]
        times = [each.edit.time for each in with_text]
        for period, places, tokens in self._scan(texts, times):
            some = [with_text[place] for place in places]
            self._contribute(period, tokens, list(map(_id_of, some)))
            for each, joined, length in zip(some, tokens.joined(), _lengths(tokens), strict=True):
                each.tokens = joined
                each.length = length
        if not self._keeps_text:
            for each in with_text:
                each.edit = each.edit._replace(text=b"")

    def _scan(self, texts: Sequence[bytes], times: Sequence[int | None]) -> list[Piece]:
        pieces = scan(Tokenizer.of(self._settings), self._settings.period, texts, times)
        self._sums.tokens_dropped += sum(piece.tokens.dropped for piece in pieces)
        return pieces

    def _contribute(self, period: int | None, tokens: Tokens, ids: list[str] | None) -> None:
        contribution = Contribution.of(self._settings, 1, tokens, ids)
        self._contributions.append((period, contribution))
        self._weight += contribution.weight(self._settings)

    def _write_edits(self) -> None:
        if not self._tokenised:
            return
        edits = sorted(self._tokenised, key=_id_of)
        ids = list(map(_id_of, edits))
        keys = list(map(str.encode, ids))
        self._sums.edits += write_items(self._scratch, keys, edits, list(map(_size_of, edits)))
        self._sums.ids.append(msgspec.msgpack.encode(list(dict.fromkeys(ids))))
        self._tokenised = []
        self._tokenised_bytes = 0

    def _write_rows(self) -> None:
        self._contributions.sort(key=lambda dated: dated[0] or 0)
        new = accumulate(self._settings, self._contributions)
        # Each period's tokens are now freed as soon as they are summed.
        self._contributions = []
        self._weight = 0
        self._sums.rows += write_runs(self._scratch, new)


def _size_of(tokenised: TokenisedEdit) -> int:
    return EDIT_BYTES + len(tokenised.tokens) + len(tokenised.edit.text or b"")


def _lengths(tokens: Tokens) -> list[int]:
    """How many tokens each text has."""
    field_ends = np.flatnonzero(tokens.ids == 0)
    tokens_before = field_ends - np.arange(len(field_ends))
    ends_text = ~np.isin(field_ends, tokens.breaks)
    lengths: list[int] = np.diff(tokens_before[ends_text], prepend=0).tolist()
    return lengths
