"""A bounded sample of the documents' passages, on which a table is fitted.

Passages are chosen by a hash of their document's tokens. So copies of a text count once, the order
of ingest changes nothing, and a growing index keeps most of its sample.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from ri_stream.native.arrays import F32, I64
from ri_stream.snapshot.builder.context import Build
from ri_stream.snapshot.builder.texts import cells
from ri_stream.snapshot.builder.texts.spool import SpooledDocuments
from ri_stream.snapshot.builder.texts.vocabulary import TableWords
from ri_stream.snapshot.linalg.dense import spans, top_k
from ri_stream.snapshot.linalg.sparse import Quantized, SparseMatrix, multiply
from ri_stream.snapshot.texts.terms import NO_PAIRS, TermIndex, join_pairs
from ri_stream.snapshot.texts.weights import rarity
from ri_stream.text.scan import Tokens
from ri_stream.text.tokens import STORED

# Documents are cut into passages of about this many tokens, which every teacher reads whole.
PASSAGE_TOKENS = 32
MAX_PASSAGES = 20_000
MAX_TOKENS = 400_000
LONG_DOCUMENT_TOKENS = 60
MIN_PAIR_COUNT = 3
MAX_PAIRS = 30_000
PAIR_WEIGHT = 0.6  # of a pair, beside a word that is as rare
GOLDEN = 0x9E3779B97F4A7C15 - 2**64

# Gives a row for each of some terms.
TermRows = Callable[[I64], F32]


class _Places(NamedTuple):
    """Where some passages are."""

    keys: I64  # a hash of the passage
    documents: I64
    starts: I64  # in tokens
    ends: I64
    document_lengths: I64

    def take(self, indexes: I64) -> "_Places":
        return _Places(*(column[indexes] for column in self))


@dataclass(frozen=True)
class PassageSample:
    """Its matrices have a row for each passage, and a column for each of `used_terms`."""

    terms: TermIndex  # the table's words, and the pairs that are frequent here
    passages: list[bytes]  # as tokens are stored
    keys: I64
    document_hashes: I64
    document_lengths: I64  # in tokens
    used_terms: I64
    counts: SparseMatrix  # the square root of each, as the encoder takes
    weights: F32  # of each column, in a regression

    def __len__(self) -> int:
        return len(self.passages)

    @property
    def long_share(self) -> float:
        """About the share of the passages that are from long documents. It changes gradually."""
        squares = np.square(self.document_lengths / LONG_DOCUMENT_TOKENS)
        return float(np.mean(squares / (1 + squares)))

    def sums(self, rows: TermRows, width: int) -> F32:
        """Each passage's sum of its terms' rows."""
        blocks = (rows(self.used_terms[span]) for span in spans(len(self.used_terms), width))
        used_rows = Quantized.of_blocks(blocks, len(self.used_terms), width)
        return multiply(self.counts.cells, used_rows, width)

    def rows_by_term(self, used_rows: Quantized) -> TermRows:
        """`used_rows` has a row for each column. Every other term gets zeros."""
        columns = np.full(len(self.terms), -1)
        columns[self.used_terms] = np.arange(len(self.used_terms))

        def rows(terms: I64) -> F32:
            is_used = columns[terms] >= 0
            found = np.zeros((len(terms), used_rows.width), np.float32)
            found[is_used] = used_rows.rows(columns[terms[is_used]])
            return found

        return rows


def draw_sample(spooled: SpooledDocuments, words: TableWords, build: Build) -> PassageSample:
    places = _choose_places(spooled)
    passages = _read_passages(spooled, places)
    tokens = STORED.scan(passages)
    terms = words.index
    pair_counts = NO_PAIRS
    if build.settings.has_spelling:
        pairs, pair_counts = _frequent_pairs(tokens, terms)
        terms = TermIndex(words.words, pairs)
    word_weights = rarity(words.counts, words.tokens)
    pair_weights = PAIR_WEIGHT * rarity(pair_counts, len(tokens))

    counts = terms.count(tokens)
    used_terms, columns = np.unique(counts.columns, return_inverse=True)
    damped = counts._replace(columns=columns.astype(np.int32), values=np.sqrt(counts.values))
    return PassageSample(
        terms=terms,
        passages=passages,
        keys=places.keys,
        document_hashes=spooled.hashes[places.documents],
        document_lengths=places.document_lengths,
        used_terms=used_terms.astype(np.int64),
        counts=SparseMatrix(damped, len(used_terms)),
        weights=np.concatenate([word_weights, pair_weights])[used_terms],
    )


def _choose_places(spooled: SpooledDocuments) -> _Places:
    """The passages with the lowest keys, in the order of those."""
    chosen = _Places(*np.empty((len(_Places._fields), 0), np.int64))
    first = 0
    for lines in spooled.lines():
        lengths = np.array([line.count(b" ") + (line != b"\n") for line in lines], np.int64)
        found = _cut(spooled.hashes, first, lengths)
        both = _Places(*map(np.concatenate, zip(chosen, found, strict=True)))
        _, distinct = np.unique(both.keys, return_index=True)
        chosen = both.take(distinct[:MAX_PASSAGES])
        first += len(lines)
    fits = np.cumsum(chosen.ends - chosen.starts) <= MAX_TOKENS
    return chosen.take(np.flatnonzero(fits))


def _cut(hashes: I64, first: int, lengths: I64) -> _Places:
    """Cuts consecutive documents into passages. Those of one document are equally long."""
    parts = np.rint(lengths / PASSAGE_TOKENS).astype(np.int64)
    parts = np.maximum(parts, np.minimum(lengths, 1))
    documents = np.repeat(np.arange(len(lengths)), parts)
    numbers = np.arange(len(documents)) - np.repeat(np.cumsum(parts) - parts, parts)
    lengths = lengths[documents]
    parts = parts[documents]
    return _Places(
        keys=hashes[first + documents] + numbers * GOLDEN,
        documents=first + documents,
        starts=lengths * numbers // parts,
        ends=lengths * (numbers + 1) // parts,
        document_lengths=lengths,
    )


def _read_passages(spooled: SpooledDocuments, places: _Places) -> list[bytes]:
    wanted: dict[int, list[int]] = {}
    for passage, document in enumerate(places.documents.tolist()):
        wanted.setdefault(document, []).append(passage)
    passages = [b""] * len(places.keys)
    with spooled.path.open("rb") as file:
        for document, line in enumerate(file):
            if document in wanted:
                tokens = line.split()
                for passage in wanted[document]:
                    span = slice(places.starts[passage], places.ends[passage])
                    passages[passage] = b" ".join(tokens[span])
    return passages


def _frequent_pairs(tokens: Tokens, terms: TermIndex) -> tuple[I64, I64]:
    """Their keys, in order, and their counts."""
    numbers = np.concatenate([[-1], terms.numbers(tokens.vocabulary)])[tokens.ids]
    firsts = numbers[:-1]
    seconds = numbers[1:]
    is_pair = (firsts >= 0) & (seconds >= 0)
    pairs, counts = np.unique(join_pairs(firsts[is_pair], seconds[is_pair]), return_counts=True)
    frequent = top_k(counts.astype(np.float32), MAX_PAIRS)
    kept = np.sort(frequent[counts[frequent] >= MIN_PAIR_COUNT])
    return pairs[kept], counts[kept]


def features(sample: PassageSample, passages: int) -> tuple[SparseMatrix, F32]:
    """The first passages' weighted terms at length 1, and the lengths that they had."""
    weighted = cells.weighted(sample.counts.part(slice(0, passages)), sample.weights)
    matrix = SparseMatrix(cells.unit_rows(weighted), sample.counts.width)
    return matrix, cells.row_lengths(weighted)
