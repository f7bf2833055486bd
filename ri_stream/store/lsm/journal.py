"""Committed tokens that are not yet in a run. Appending them costs the same at any index size."""

import struct
from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np

from ri_stream.native.arrays import I64
from ri_stream.store import keys
from ri_stream.store.transaction import Transaction
from ri_stream.sums.contribution import Contribution
from ri_stream.sums.settings import Settings
from ri_stream.text.lookup import WantedWords
from ri_stream.text.scan import Tokens
from ri_stream.text.vocabulary import Vocabulary

# How much is accumulated at once. This bounds the memory of a fold, and of a read.
FOLD_WEIGHT = 8_000_000
# Each entry costs a read of a live word a little, however small it is.
MIN_WEIGHT = 8_000
# For more words than this, hashing an entry's vocabulary is quicker than searching it for each.
MAX_SEARCHED_WORDS = 4
HEAD = struct.Struct("<7q")


class Head(NamedTuple):
    sign: int
    weight: int
    samples: int
    contexts: int  # the number of samples' hashes
    ids: int  # the number of tokens, with a 0 after each sample
    id_bytes: int  # the size of each
    word_bytes: int  # the size of the vocabulary

    @property
    def tokens(self) -> int:
        return self.ids - self.samples


class JournalEntry(NamedTuple):
    period: int | None
    data: bytes | memoryview
    number: int = 0

    @property
    def key(self) -> bytes:
        return keys.JOURNAL + keys.time(self.period) + keys.number(self.number)

    @property
    def head(self) -> Head:
        return Head(*HEAD.unpack_from(self.data))

    def mentions(self, wanted: WantedWords) -> bool:
        vocabulary = bytes(self.data[-self.head.word_bytes :])
        if len(wanted) <= MAX_SEARCHED_WORDS:
            return any(b"\n%b\n" % word in vocabulary for word in wanted.words)
        places, _ = wanted.in_vocabulary(Vocabulary.of(vocabulary))
        return len(places) > 0

    def add_counts(self, wanted: WantedWords, counts: I64) -> None:
        """`counts` has a number for each of the words."""
        tokens = self.unpack().tokens
        places, ids = wanted.in_vocabulary(tokens.vocabulary)
        if len(places):
            by_id = np.bincount(tokens.ids, minlength=len(tokens.vocabulary) + 1)
            counts[places] += self.head.sign * by_id[ids]

    def unpack(self) -> Contribution:
        """A copy, which outlives the transaction."""
        data = self.data
        head = self.head
        contexts = np.frombuffer(data, np.int64, head.contexts, HEAD.size).copy()
        ids = np.frombuffer(data, f"u{head.id_bytes}", head.ids, HEAD.size + contexts.nbytes)
        vocabulary = Vocabulary.of(bytes(data[-head.word_bytes :]))
        tokens = Tokens(vocabulary, ids.astype(np.int32), head.samples)
        return Contribution(head.sign, tokens, contexts)


def pack(settings: Settings, contribution: Contribution) -> bytes:
    tokens = contribution.tokens
    ids = tokens.ids.astype(np.min_scalar_type(len(tokens.vocabulary)))
    words = tokens.vocabulary.to_bytes()
    head = Head(
        sign=contribution.sign,
        weight=max(contribution.weight(settings), MIN_WEIGHT),
        samples=tokens.samples,
        contexts=len(contribution.contexts),
        ids=len(ids),
        id_bytes=ids.itemsize,
        word_bytes=len(words),
    )
    return b"".join([HEAD.pack(*head), contribution.contexts.data, ids.data, words])


def read(
    txn: Transaction, since: int | None = None, until: int | None = None
) -> Iterator[JournalEntry]:
    """By period, and within a period oldest first."""
    for key, data in txn.items(keys.JOURNAL, keys.time(since), keys.time_limit(until)):
        period = keys.time_of(key) if len(key) > keys.NUMBER_BYTES else None
        yield JournalEntry(period, data, keys.number_of(key[-keys.NUMBER_BYTES :]))


def groups(entries: Iterable[JournalEntry]) -> Iterator[list[JournalEntry]]:
    """A fold's worth at a time."""
    group: list[JournalEntry] = []
    weight = 0
    for entry in entries:
        group.append(entry)
        weight += entry.head.weight
        if weight >= FOLD_WEIGHT:
            yield group
            group = []
            weight = 0
    if group:
        yield group
