"""Collects samples that enter or leave the sum, and what they do to the totals."""

from collections.abc import Iterator, Sequence

from ri_stream.space.contribution import Contribution
from ri_stream.space.settings import Settings
from ri_stream.store.model import Totals
from ri_stream.text.scan import Tokens
from ri_stream.text.tokens import Tokenizer

# Text is scanned in pieces of this size, so that a piece's vocabulary stays in the cache.
SCAN_BYTES = 6 << 20
# Reads a document's stored tokens back.
STORED = Tokenizer("whitespace")


def pieces(texts: Sequence[bytes]) -> Iterator[slice]:
    start = size = 0
    if sum(map(len, texts)) > SCAN_BYTES:
        for at, text in enumerate(texts):
            if size + len(text) > SCAN_BYTES and at > start:
                yield slice(start, at)
                start, size = at, 0
            size += len(text)
    if texts:
        yield slice(start, len(texts))


class Changes:
    def __init__(self, settings: Settings) -> None:
        self.settings = settings
        self.contributions: list[Contribution] = []
        self.totals = Totals()

    def count(self, sign: int, tokens: Tokens, ids: Sequence[str] | None = None) -> None:
        self.contributions.append(Contribution.of(self.settings, sign, tokens, ids))
        self.totals.samples += sign * tokens.samples
        self.totals.tokens += sign * len(tokens)
        if ids is not None:
            self.totals.documents += sign * tokens.samples
        if sign > 0:
            self.totals.samples_added += tokens.samples
            self.totals.tokens_added += len(tokens)
        else:
            self.totals.samples_removed += tokens.samples

    def count_documents(self, sign: int, documents: Sequence[tuple[str, bytes]]) -> None:
        """Documents as they are stored: an id, and tokens with spaces between them."""
        ids, texts = [name for name, _ in documents], [tokens for _, tokens in documents]
        for piece in pieces(texts):
            self.count(sign, STORED.scan(texts[piece]), ids[piece])
