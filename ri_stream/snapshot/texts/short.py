"""Encodes a short batch in one kernel, since the steps between kernels would take most of the time.

It gives the same bits as `TextEncoder.encode_tokens`. It looks each word up among the terms
directly, and writes to arrays that are used again.
"""

from typing import NamedTuple, Self

import numpy as np

from ri_stream.native.arrays import F32, I32, U8
from ri_stream.native.kernel import inline, kernel
from ri_stream.native.ops import get, put
from ri_stream.snapshot.texts.keys import has_keys
from ri_stream.snapshot.texts.pieces import allocate_spellings, spell_missing
from ri_stream.snapshot.texts.summing import EncoderRows, OtherWords, TextSums, sum_texts
from ri_stream.snapshot.texts.terms import (
    FIELD_END,
    NO_NUMBER,
    TEXT_END,
    TermIndex,
    TermTables,
    count_terms,
)
from ri_stream.sums.cells import Cells
from ri_stream.text.scan import ScanBuffers, ScanProgress, read_words
from ri_stream.text.scan_table import TEXT_PADDING
from ri_stream.text.scan_words import PendingWords, Rules
from ri_stream.text.word_ids import WordIdTable, assign_ids, emptied, find_ids

MAX_SHORT_BYTES = 1 << 17
# A word takes at least two bytes, with what ends it.
MIN_WORD_BYTES = 2
HAS_OTHER_WORDS = -1


class Workspace(NamedTuple):
    """All that the kernel needs for a batch of up to MAX_SHORT_BYTES. It serves one call at a time.

    Only the part that a batch uses takes memory.
    """

    terms: TermTables
    rows: EncoderRows
    scanned: ScanBuffers
    places: I32
    counts: Cells
    sums: TextSums
    # For the words that are not terms, where pieces can spell them.
    words: WordIdTable
    numbers: I32
    others: OtherWords

    @classmethod
    def allocate(cls, terms: TermIndex, rows: EncoderRows) -> Self:
        size = MAX_SHORT_BYTES
        words = size // MIN_WORD_BYTES
        return cls(
            terms=terms.tables,
            rows=rows,
            scanned=ScanBuffers.allocate(size, breaks=size),
            places=np.empty(len(terms) + words, np.int32),
            # A byte is at most a word, the end of a pair, or the end of a text.
            counts=Cells.allocate(size, size + 1),
            sums=TextSums.allocate(rows.width),
            words=WordIdTable.allocate(words - 1, 2 * size),
            numbers=np.empty(words, np.int32),
            others=OtherWords(np.empty(0, np.float32), allocate_spellings(words)),
        )


@kernel
def encode_short(text: U8, rules: Rules, work: Workspace, out: F32) -> int:
    """Returns the number of tokens or, if some word is not a term, HAS_OTHER_WORDS."""
    pending = work.scanned.pending
    can_spell = has_keys(work.rows.pieces)
    table = emptied(work.words, (len(text) - TEXT_PADDING) // MIN_WORD_BYTES if can_spell else 0)
    done = ScanProgress(0, 0, 0, 0)
    missing = 0
    other_words = 0
    while done.at < len(text) - TEXT_PADDING:
        first = done.tokens
        done = read_words(text, rules, work.scanned, done)
        numbers = work.scanned.ids[first : done.tokens]
        missing += _number_pending(pending, work.terms, numbers)
        if can_spell and missing:
            other_words = _note_others(pending, table, other_words, numbers)

    sequence = work.scanned.ids[: done.tokens]
    for at in range(done.breaks):
        put(sequence, get(work.scanned.breaks, at), FIELD_END)
    if other_words:
        _number_others(table, work.numbers[:other_words], work, sequence)
    count_terms(sequence, work.terms, work.places, work.counts)
    sum_texts(work.counts, work.rows, work.others, work.sums, out)
    if missing:
        return HAS_OTHER_WORDS
    texts = len(out) // work.rows.width
    return done.tokens - done.breaks - texts


@inline
def _number_pending(pending: PendingWords, terms: TermTables, numbers: I32) -> int:
    """Returns how many words are not terms."""
    find_ids(pending.utf8, pending.edges, terms.words, numbers)
    missing = 0
    for at in range(len(numbers)):
        is_empty = get(pending.edges, at + 1) - get(pending.edges, at) == 1
        number = TEXT_END if is_empty else get(numbers, at) - 1
        put(numbers, at, number)
        missing += int(number == NO_NUMBER)
    return missing


@inline
def _note_others(pending: PendingWords, table: WordIdTable, words: int, numbers: I32) -> int:
    """Gives each word that is not a term its id in the table, counted down from TEXT_END.

    The table knows `words` words before the call. Returns how many it knows now.
    """
    for at in range(len(numbers)):
        if get(numbers, at) == NO_NUMBER:
            words = assign_ids(pending.utf8, pending.edges[at:], table, words, numbers[at : at + 1])
            put(numbers, at, TEXT_END - get(numbers, at))
    return words


@inline
def _number_others(table: WordIdTable, numbers: I32, work: Workspace, sequence: I32) -> None:
    """Spells the words of `_note_others`, and puts their numbers into the sequence."""
    numbers[:] = NO_NUMBER
    first_number = len(work.rows.scales)
    spellings = work.others.spellings
    spell_missing(table.utf8, table.starts, work.rows.pieces, first_number, numbers, spellings)
    for at in range(len(sequence)):
        id = TEXT_END - get(sequence, at)
        if id > 0:
            put(sequence, at, get(numbers, id - 1))
