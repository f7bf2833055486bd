"""Vectors for texts, with an account of the words that were left out."""

from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from ri_stream.native.arrays import F32
from ri_stream.progress import Progress, silent
from ri_stream.snapshot.reader import Snapshot
from ri_stream.snapshot.texts.encoder import LIVE_BATCH_BYTES
from ri_stream.snapshot.texts.inputs import as_utf8
from ri_stream.snapshot.texts.short import HAS_OTHER_WORDS
from ri_stream.store.state import State
from ri_stream.text.scan import Tokens, concatenate, cut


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
    snapshot: Snapshot,
    open_state: Callable[[], AbstractContextManager[State | None]],
    texts: Sequence[str],
    progress: Progress = silent,
) -> EncodedTexts:
    """With the index's state, words that are newer than the snapshot count too."""
    encoder = snapshot.text_encoder
    encoded = as_utf8(texts, snapshot.tokenizer)
    vectors = np.empty((len(encoded), encoder.dimensions), np.float32)
    whole = concatenate(encoded)
    total_tokens = encoder.encode_if_short(encoder.tokenizer, whole, vectors)
    if total_tokens is not None and total_tokens != HAS_OTHER_WORDS:
        return EncodedTexts(vectors, [[] for _ in encoded], total_tokens)

    dropped: list[list[str]] = []
    total_tokens = 0
    with open_state() as state:
        for batch, span in cut(whole, LIVE_BATCH_BYTES):
            progress("Embedding", span.start, len(encoded))
            tokens = encoder.tokenizer.scan(batch, span.stop - span.start)
            numbers = encoder.encode_tokens(tokens, vectors[span], state)
            dropped += _words_by_text(tokens, numbers < 0)
            total_tokens += len(tokens)
    return EncodedTexts(vectors, dropped, total_tokens)


def _words_by_text(tokens: Tokens, is_wanted: NDArray[np.bool_]) -> list[list[str]]:
    """Which of some words each text has. `is_wanted` has a value for each of `tokens.words()`."""
    found: list[list[str]] = [[] for _ in range(tokens.samples)]
    if not is_wanted.any():
        return found
    words = tokens.words()
    ids = tokens.without_breaks().ids
    places = np.flatnonzero(np.concatenate([[False], is_wanted]).take(ids))
    texts = np.flatnonzero(ids == 0).searchsorted(places)
    occurrences = zip(texts.tolist(), ids[places].tolist(), strict=True)
    for text, id in dict.fromkeys(occurrences):
        found[text].append(words[id - 1])
    return found
