"""Learns how to place a new word in a table, from the words that have both a vector and a row."""

import numpy as np

from ri_stream.native.arrays import I64
from ri_stream.snapshot.builder.texts.fit import TableRows
from ri_stream.snapshot.builder.texts.vocabulary import TableWords
from ri_stream.snapshot.linalg.dense import normalize
from ri_stream.snapshot.texts.table import Placement
from ri_stream.snapshot.texts.weights import word_weights

MAX_EXAMPLES = 10_000
PENALTY = 1.0


def fit_placement(table: TableRows, words: TableWords) -> Placement:
    is_fitted = table.fitted_counts > 0
    examples = np.flatnonzero(is_fitted & (words.vector_indexes >= 0))[:MAX_EXAMPLES]
    vectors = words.vectors(examples)
    directions = normalize(table.rows.rows(examples))
    gram = vectors.T @ vectors + PENALTY * np.eye(vectors.shape[1])
    word_map = np.linalg.solve(gram, vectors.T @ directions).astype(np.float32)
    if not len(examples):
        examples = np.flatnonzero(is_fitted)[:MAX_EXAMPLES]
    row_length = _typical_length(table, words, examples)
    return Placement(word_map, row_length, table.speller, table.piece_rows)


def _typical_length(table: TableRows, words: TableWords, examples: I64) -> float:
    if not len(examples):
        return 0.0
    lengths = np.linalg.norm(table.rows.rows(examples), axis=1)
    return float(np.median(lengths / word_weights(words.counts[examples], words.tokens)))
