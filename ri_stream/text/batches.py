"""Leads a batch of texts through a tokeniser's steps: rewriting, scanning and respelling."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from ri_stream.native.arrays import U8
from ri_stream.text.rewriting import Rewriter
from ri_stream.text.scan import MAX_TOKEN_BYTES, STORED_BREAK, Tokens, concatenate, scan
from ri_stream.text.scan_table import END_OF_FIELD
from ri_stream.text.scan_words import Rules

# Separates the fields of one sample. No window or phrase crosses it. It is never in UTF-8.
FIELD_BREAK = bytes([END_OF_FIELD])
VERBATIM_RULES = Rules(np.empty(0, np.int32), MAX_TOKEN_BYTES, MAX_TOKEN_BYTES, False)


@dataclass(frozen=True)
class BatchTokenizer:
    """It takes what `concatenate` gives."""

    rules: Rules
    rewriter: Rewriter | None = None  # items need none
    # The last steps, if the scanner cannot take them. It gets words between newlines.
    finish: Callable[[str], str] | None = None

    def prepare(self, batch: bytes) -> U8:
        """The batch as the scanner reads it."""
        if self.rewriter is None:
            return np.frombuffer(batch.replace(STORED_BREAK, FIELD_BREAK), np.uint8)
        return self.rewriter.rewrite(batch)

    def scan(self, batch: bytes, samples: int) -> Tokens:
        tokens = scan(self.prepare(batch), samples, self.rules)
        if self.finish is None:
            return tokens
        return _with_words(tokens, self.finish(tokens.vocabulary.to_bytes().decode()))


def _with_words(tokens: Tokens, lines: str) -> Tokens:
    """Replaces each distinct word. Words that become equal get one id."""
    batch = concatenate([lines.encode()])
    scanned = scan(np.frombuffer(batch, np.uint8), 1, VERBATIM_RULES)
    # The list ends with a 0, which is also the new id of the empty word 0.
    new_ids = np.roll(scanned.ids, 1)
    return replace(tokens, vocabulary=scanned.vocabulary, ids=new_ids[tokens.ids])
