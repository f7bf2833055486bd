"""Samples on their way into the sum, or out of it."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ri_stream.native.arrays import I64
from ri_stream.sums.settings import Settings
from ri_stream.sums.vectors import hash_names, hash_samples
from ri_stream.text.scan import Tokens


@dataclass(frozen=True)
class Contribution:
    sign: int
    tokens: Tokens
    contexts: I64  # each sample's hash, where samples are the contexts

    @classmethod
    def of(
        cls, settings: Settings, sign: int, tokens: Tokens, ids: Sequence[str] | None = None
    ) -> "Contribution":
        if settings.window:
            return cls(sign, tokens, np.empty(0, np.int64))
        tokens = tokens.without_breaks()
        return cls(sign, tokens, hash_samples(tokens) if ids is None else hash_names(ids))

    def weight(self, settings: Settings) -> int:
        """The memory that accumulating takes, in tokens. A word costs more than a token."""
        contexts = len(self.tokens.vocabulary) + len(self.contexts)
        return len(self.tokens.ids) + max(8, 2 * settings.nonzeros) * contexts
