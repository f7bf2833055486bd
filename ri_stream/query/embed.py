"""Vectors for texts, with an account of the words that were left out."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ri_stream.native.arrays import F32, I64
from ri_stream.progress import Progress, silent
from ri_stream.snapshot.reader import Snapshot
from ri_stream.snapshot.texts.encoder import batches, tokenize
from ri_stream.snapshot.texts.inputs import as_utf8
from ri_stream.store.state import State
from ri_stream.text.scan import Tokens


@dataclass(frozen=True)
class Embedding:
    vector: list[float] | None  # None for a text without a known word
    dropped: list[str]  # the unknown words, each once


@dataclass(frozen=True)
class EncodedTexts:
    vectors: F32  # of length 1, or zero for a text without a known word
    dropped: list[list[str]]  # each text's unknown words, each once
    tokens: int  # of all the texts

    def embeddings(self) -> list[Embedding]:
        rows = zip(self.vectors.tolist(), self.dropped, strict=True)
        return [Embedding(vector if any(vector) else None, dropped) for vector, dropped in rows]


def encode_texts(
    snapshot: Snapshot, state: State | None, texts: Sequence[str], progress: Progress = silent
) -> EncodedTexts:
    """With the index's state, words that are newer than the snapshot count too."""
    encoder = snapshot.text_encoder
    encoded = as_utf8(texts, encoder.tokenizer)
    vectors = np.empty((len(encoded), encoder.dimensions), np.float32)
    dropped: list[list[str]] = []
    total_tokens = 0
    for batch in batches(encoded):
        progress("Embedding", batch.start, len(encoded))
        tokens = tokenize(encoder.tokenizer, encoded[batch])
        unknown = encoder.encode_tokens(tokens, vectors[batch], state)
        dropped += _words_by_text(tokens, unknown)
        total_tokens += len(tokens)
    return EncodedTexts(vectors, dropped, total_tokens)


def _words_by_text(tokens: Tokens, wanted: I64) -> list[list[str]]:
    """Which of some words each text has. `wanted` are their places in `tokens.words()`."""
    found: list[dict[str, None]] = [{} for _ in range(tokens.samples)]
    if len(wanted):
        words = tokens.words()
        ids = tokens.without_breaks().ids
        places = np.flatnonzero(np.isin(ids, wanted + 1))
        texts = np.cumsum(ids == 0)[places]
        for text, word in zip(texts.tolist(), ids[places].tolist(), strict=True):
            found[text][words[word - 1]] = None
    return [list(each) for each in found]
