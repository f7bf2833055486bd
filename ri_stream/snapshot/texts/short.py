"""Encodes a short batch in one kernel, since the steps between kernels would take most of the time.

The kernel has the steps of `TextEncoder.encode_tokens`, and writes to arrays that are used again.
"""

from typing import NamedTuple, Self

import numpy as np

from ri_stream.native.arrays import F32, I32, U8
from ri_stream.native.kernel import kernel
from ri_stream.snapshot.texts.pieces import allocate_spellings, spell_missing
from ri_stream.snapshot.texts.summing import EncoderRows, OtherWords, TextSums, sum_texts
from ri_stream.snapshot.texts.terms import TermIndex, TermTables, count_terms, number_words
from ri_stream.sums.cells import Cells
from ri_stream.text.scan import ScanBuffers, scan_text
from ri_stream.text.scan_table import TEXT_PADDING
from ri_stream.text.scan_words import Rules
from ri_stream.text.word_ids import WORDS_AT_ONCE, WordIdTable, emptied

MAX_SHORT_BYTES = 1 << 15
# A word takes at least two bytes, with what ends it.
MIN_WORD_BYTES = 2
HAS_OTHER_WORDS = -1


class Workspace(NamedTuple):
    """All that the kernel needs for a batch of up to MAX_SHORT_BYTES. It serves one call at a time.

    Only the part that a batch uses takes memory.
    """

    terms: TermTables
    rows: EncoderRows
    words: WordIdTable
    scanned: ScanBuffers
    numbers: I32
    places: I32
    counts: Cells
    others: OtherWords
    sums: TextSums

    @classmethod
    def allocate(cls, terms: TermIndex, rows: EncoderRows) -> Self:
        size = MAX_SHORT_BYTES
        words = size // MIN_WORD_BYTES
        return cls(
            terms=terms.tables,
            rows=rows,
            words=WordIdTable.allocate(words + WORDS_AT_ONCE, 2 * size),
            scanned=ScanBuffers.allocate(size, breaks=size),
            numbers=np.empty(words, np.int32),
            places=np.empty(len(terms) + words, np.int32),
            # A token is at most a word and the end of a pair.
            counts=Cells.allocate(size, 2 * words),
            others=OtherWords(np.empty(0, np.float32), allocate_spellings(words)),
            sums=TextSums.allocate(rows.width),
        )


@kernel
def encode_short(text: U8, rules: Rules, work: Workspace, out: F32) -> int:
    """Returns the number of tokens or, if some word is not a term, HAS_OTHER_WORDS."""
    table = emptied(work.words, (len(text) - TEXT_PADDING) // MIN_WORD_BYTES)
    size, words, breaks, _ = scan_text(text, rules, table, work.scanned)
    numbers = work.numbers[:words]
    missing = number_words(table.utf8, table.starts, work.terms, numbers)
    if missing:
        first_number = len(work.rows.scales)
        spellings = work.others.spellings
        spell_missing(table.utf8, table.starts, work.rows.pieces, first_number, numbers, spellings)
    ids = work.scanned.ids[:size]
    count_terms(ids, work.scanned.breaks[:breaks], numbers, work.terms, work.places, work.counts)
    sum_texts(work.counts, work.rows, work.others, work.sums, out)
    if missing:
        return HAS_OTHER_WORDS
    texts = len(out) // work.rows.width
    return size - breaks - texts
