"""Adds up the rows of a text's terms."""

import itertools
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, TypeAlias

import numpy as np

from ri_stream.native.arrays import F32, I8, I64
from ri_stream.native.kernel import float_kernel, inline
from ri_stream.native.ops import get
from ri_stream.parallel import ordered_map
from ri_stream.snapshot.linalg.products import Quantized, prefetch_row
from ri_stream.snapshot.texts.terms import TermIndex
from ri_stream.sums.cells import Cells
from ri_stream.text.scan import Tokens
from ri_stream.text.tokens import FIELD_BREAK, STORED, Tokenizer
from ri_stream.text.vocabulary import Vocabulary

if TYPE_CHECKING:
    from ri_stream.store.state import State

# Gives a row for each word that is not a term, of zeros if it has none. It may consult the index.
OtherRows: TypeAlias = Callable[[list[str], "State | None"], F32]

# Each distinct word of a batch is looked up once, so large batches are faster.
BATCH_BYTES = 1 << 19
# For less text than this, starting the tokeniser's kernels takes longer than Python does.
MIN_SCANNED_BYTES = 400
LOOK_AHEAD = 8


@dataclass(frozen=True)
class TextEncoder:
    """A text's vector has length 1, or is zero if none of its words has a row.

    It depends on that text alone, and not on the others that are encoded with it. With the
    index's `state`, words that are newer than the snapshot count too.
    """

    tokenizer: Tokenizer
    terms: TermIndex
    rows: Quantized  # one for each term
    other_rows: OtherRows
    damping: Callable[[F32], F32] = np.sqrt  # of the number of times that a text has a term

    @property
    def dimensions(self) -> int:
        return self.rows.width

    def encode(self, texts: Sequence[bytes], state: "State | None" = None) -> F32:
        """A vector for each text, which is valid UTF-8."""
        return self._encode_all(self.tokenizer, texts, state)

    def encode_stored(self, tokens: Sequence[bytes], state: "State | None" = None) -> F32:
        """A vector for each `Document.tokens`. Without `state`, it is the one a snapshot stores."""
        return self._encode_all(STORED, tokens, state)

    def encode_tokens(self, tokens: Tokens, out: F32, state: "State | None" = None) -> I64:
        """Writes the vectors to `out`. Returns which of `tokens.words()` have no row."""
        words = tokens.words()
        numbers = self.terms.numbers(words)
        missing = (numbers < 0).nonzero()[0]
        others = [words[at] for at in missing.tolist()]
        other_rows = np.empty((0, self.dimensions), np.float32)
        if others:
            other_rows = self.other_rows(others, state)
            has_row = other_rows.any(axis=1)
            numbers[missing] = np.where(has_row, len(self.terms) + np.arange(len(others)), -1)
            missing = missing[~has_row]
        counts = self.terms.count(tokens, numbers)
        weights = counts._replace(values=self.damping(counts.values))
        _sum_rows(weights, self.rows, other_rows, out, self.dimensions)
        return missing

    def _encode_all(
        self, tokenizer: Tokenizer, texts: Sequence[bytes], state: "State | None"
    ) -> F32:
        vectors = np.empty((len(texts), self.dimensions), np.float32)

        def encode_batch(batch: slice) -> None:
            self.encode_tokens(tokenize(tokenizer, texts[batch]), vectors[batch], state)

        spans = list(batches(texts))
        # A state's transaction belongs to one thread.
        is_serial = len(spans) == 1 or state is not None
        list(map(encode_batch, spans) if is_serial else ordered_map(encode_batch, spans))
        return vectors


def tokenize(tokenizer: Tokenizer, texts: Sequence[bytes]) -> Tokens:
    """What `tokenizer.scan` gives. One short text, as a query is, takes a quicker way."""
    # Only the kernels keep the breaks between fields, and stored tokens have their own.
    is_plain = len(texts) == 1 and FIELD_BREAK not in texts[0] and tokenizer.kind != "items"
    if not is_plain or len(texts[0]) >= MIN_SCANNED_BYTES:
        return tokenizer.scan(texts)
    words = tokenizer.words(texts[0])
    id_of = dict(zip(dict.fromkeys(words), itertools.count(1)))
    vocabulary = Vocabulary.of("\n".join(["", *id_of, ""]).encode())
    ids = np.array([*map(id_of.get, words), 0], np.int32)
    return Tokens(vocabulary, ids, samples=1)


def batches(texts: Sequence[bytes]) -> Iterator[slice]:
    """Cuts texts into runs of about BATCH_BYTES."""
    if len(texts) == 1:
        yield slice(0, 1)
        return
    ends = np.cumsum(np.fromiter(map(len, texts), np.int64, len(texts)) + 1)
    start = 0
    while start < len(texts):
        stop = int(np.searchsorted(ends, ends[start] + BATCH_BYTES))
        yield slice(start, stop)
        start = stop


@float_kernel
def _sum_rows(weights: Cells, rows: Quantized, other_rows: F32, out: F32, width: int) -> None:
    """Columns beyond the table's `rows` stand for `other_rows`."""
    terms = len(rows.scales)
    for text in range(len(weights.starts) - 1):
        start = get(weights.starts, text)
        end = get(weights.starts, text + 1)
        total = out[text * width :]
        for k in range(width):
            total[k] = 0
        if terms:
            _add_table_rows(weights, start, end, rows, total, width)
        for at in range(start, end):
            other = get(weights.columns, at) - terms
            if other >= 0:
                weight = weights.values[at]
                row = other_rows[other * width :]
                for k in range(width):
                    total[k] += weight * row[k]
        _normalize(total, width)


@inline
def _add_table_rows(
    weights: Cells, start: int, end: int, rows: Quantized, total: F32, width: int
) -> None:
    """Four at a time, so that the total is loaded and stored a quarter as often."""
    for at in range(start, end, 4):
        a, p = _table_row(weights, at, end, rows, width)
        b, q = _table_row(weights, at + 1, end, rows, width)
        c, r = _table_row(weights, at + 2, end, rows, width)
        d, s = _table_row(weights, at + 3, end, rows, width)
        for k in range(width):
            first_two = p * np.float32(a[k]) + q * np.float32(b[k])
            total[k] += first_two + r * np.float32(c[k]) + s * np.float32(d[k])


@inline
def _table_row(
    weights: Cells, at: int, end: int, rows: Quantized, width: int
) -> tuple[I8, np.float32]:
    """A cell's row and its weight, which is 0 past the end, and for a column beyond the table."""
    ahead = min(at + LOOK_AHEAD, len(weights.columns) - 1)
    prefetch_row(rows, get(weights.columns, ahead), width)
    term = get(weights.columns, min(at, end - 1))
    if at >= end or term >= len(rows.scales):
        return rows.cells[0:], np.float32(0)
    return rows.cells[term * width :], weights.values[at] * rows.scales[term]


@inline
def _normalize(vector: F32, width: int) -> None:
    square = np.float32(0)
    for k in range(width):
        square += vector[k] * vector[k]
    if square > 0:
        factor = np.float32(1) / np.sqrt(square)
        for k in range(width):
            vector[k] *= factor
