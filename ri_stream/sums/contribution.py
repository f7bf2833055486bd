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
    sign: int  # 1 to add the samples, and -1 to remove them
    tokens: Tokens
    contexts: I64  # each sample's hash, where samples are the contexts

    @classmethod
    def of(
        cls, settings: Settings, sign: int, tokens: Tokens, ids: Sequence[str] | None = None
    ) -> "Contribution":
        """`ids` names the samples, if they are documents."""
        if settings.window:
            return cls(sign, tokens, np.empty(0, np.int64))
        # The whole sample is one context, so its fields do not matter.
        tokens = tokens.without_breaks()
        contexts = hash_samples(tokens) if ids is None else hash_names(ids)
        return cls(sign, tokens, contexts)

    def weight(self, settings: Settings) -> int:
        """The memory that accumulating takes, in tokens. A word costs more than a token."""
        contexts = len(self.tokens.vocabulary) + len(self.contexts)
        cost_of_context = max(8, 2 * settings.nonzeros)
        return len(self.tokens.ids) + cost_of_context * contexts
