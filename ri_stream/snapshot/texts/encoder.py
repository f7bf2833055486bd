"""Leads texts through the steps that make their vectors."""

import functools
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, TypeAlias

import numpy as np

from ri_stream.native.arrays import F32, I32, I64
from ri_stream.native.kernel import kernel
from ri_stream.snapshot.linalg.dense import for_each
from ri_stream.snapshot.texts.pieces import allocate_spellings, spell_missing
from ri_stream.snapshot.texts.short import HAS_OTHER_WORDS, MAX_SHORT_BYTES, Workspace, encode_short
from ri_stream.snapshot.texts.summing import EncoderRows, OtherWords, TextSums, sum_texts
from ri_stream.snapshot.texts.terms import TermIndex
from ri_stream.text.batches import BatchTokenizer
from ri_stream.text.scan import TextBatch, Tokens, concatenate, cut
from ri_stream.text.tokens import STORED, Tokenizer
from ri_stream.text.vocabulary import Vocabulary

if TYPE_CHECKING:
    from ri_stream.store.state import State

# Given some of a vocabulary's words by their places, it finds those that are newer than the
# snapshot in the index. It returns their places and their rows, or None if there can be none.
LiveRows: TypeAlias = Callable[[Vocabulary, I64, "State"], tuple[I64, F32] | None]

# This leaves room for the text that crosses the limit.
BATCH_BYTES = MAX_SHORT_BYTES * 3 // 4
# Each distinct word of a batch is looked up in the index once, so large batches are faster there.
LIVE_BATCH_BYTES = 1 << 19


class TextEncoder:
    """A text's vector has length 1, or is zero if none of its words has a row.

    It depends on that text alone, and not on the others that are encoded with it. With the
    index's `state`, words that are newer than the snapshot count too. Threads may share an encoder.
    """

    def __init__(
        self,
        tokenizer: Tokenizer,
        terms: TermIndex,
        rows: EncoderRows,
        live_rows: LiveRows | None = None,
    ) -> None:
        self.dimensions = rows.width
        self._tokenizer = tokenizer
        self._terms = terms
        self._rows = rows
        self._live_rows = live_rows
        self._idle_workspaces: list[Workspace] = []

    @functools.cached_property
    def tokenizer(self) -> BatchTokenizer:
        """Its tables take time to make, and stored tokens need none."""
        return self._tokenizer.for_batches()

    def encode(self, texts: Sequence[bytes], state: "State | None" = None) -> F32:
        """A vector for each text, which is valid UTF-8."""
        return self._encode_all(self.tokenizer, texts, state)

    def encode_stored(self, tokens: Sequence[bytes], state: "State | None" = None) -> F32:
        """A vector for each `Document.tokens`. Without `state`, it is the one a snapshot stores."""
        return self._encode_all(STORED.for_batches(), tokens, state)

    def encode_if_short(self, tokenizer: BatchTokenizer, batch: bytes, out: F32) -> int | None:
        """Writes the vectors to `out`, without live words, and returns what `encode_short` does.

        It does nothing and returns None for a batch that one kernel cannot encode.
        """
        if len(batch) > MAX_SHORT_BYTES or tokenizer.finish is not None:
            return None
        text = tokenizer.prepare(batch)
        if len(text) > MAX_SHORT_BYTES:
            return None
        try:
            workspace = self._idle_workspaces.pop()
        except IndexError:
            workspace = Workspace.allocate(self._terms, self._rows)
        tokens = encode_short(text, tokenizer.rules, workspace, out)
        self._idle_workspaces.append(workspace)
        return tokens

    def encode_tokens(self, tokens: Tokens, out: F32, state: "State | None" = None) -> I32:
        """Writes the vectors to `out`. Returns each word's number, which is -1 if it has no row."""
        vocabulary = tokens.vocabulary
        numbers = self._terms.numbers(vocabulary)
        missing = np.flatnonzero(numbers < 0)
        live_rows = np.empty((0, self.dimensions), np.float32)
        if len(missing) and state is not None and self._live_rows is not None:
            live = self._live_rows(vocabulary, missing, state)
            if live is not None:
                places, live_rows = live
                numbers[places] = len(self._terms) + np.arange(len(places))

        others = OtherWords(live_rows, allocate_spellings(len(missing)))
        first_spelt = len(self._terms) + len(live_rows)
        _spell_missing(
            vocabulary.utf8,
            vocabulary.starts,
            self._rows.pieces,
            first_spelt,
            numbers,
            others.spellings,
        )
        counts = self._terms.count(tokens, numbers)
        _sum_texts(counts, self._rows, others, TextSums.allocate(self.dimensions), out)
        return numbers

    def _encode_all(
        self, tokenizer: BatchTokenizer, texts: Sequence[bytes], state: "State | None"
    ) -> F32:
        vectors = np.empty((len(texts), self.dimensions), np.float32)
        whole = concatenate(texts)
        if len(whole) <= BATCH_BYTES:
            self._encode_batch(tokenizer, whole, vectors, state)
            return vectors

        def encode_batch(batch: TextBatch) -> None:
            self._encode_batch(tokenizer, batch.text, vectors[batch.rows], state)

        if state is None:
            for_each(encode_batch, cut(whole, BATCH_BYTES))
            return vectors
        # A state's transaction belongs to one thread.
        for batch in cut(whole, LIVE_BATCH_BYTES):
            encode_batch(batch)
        return vectors

    def _encode_batch(
        self, tokenizer: BatchTokenizer, batch: bytes, out: F32, state: "State | None"
    ) -> None:
        tokens = self.encode_if_short(tokenizer, batch, out)
        if tokens is None or (state is not None and tokens == HAS_OTHER_WORDS):
            self.encode_tokens(tokenizer.scan(batch, len(out)), out, state)


_spell_missing = kernel(spell_missing)
_sum_texts = kernel(sum_texts)
