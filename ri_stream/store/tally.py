"""Counts thousands of given words over many periods, which is quicker than merging all words."""

from collections.abc import Iterator, Sequence

import numpy as np

from ri_stream.native.arrays import I64, U8
from ri_stream.native.kernel import kernel
from ri_stream.native.ops import get
from ri_stream.space.rows import Block, word_blocks
from ri_stream.store.lsm import rollups, runs
from ri_stream.store.lsm.runs import Table
from ri_stream.store.lsm.tree import Tree
from ri_stream.store.state import State
from ri_stream.store.timeline import later
from ri_stream.text.vocabulary import NEWLINE


def tally(state: State, words: Sequence[str], per_sample: bool) -> tuple[I64, int]:
    """What `State.vocabulary` gives for these words, which are in its order, and for all."""
    wanted = np.frombuffer("".join(word + "\n" for word in words).encode(), np.uint8)
    counts, total = np.zeros(len(words), np.int64), 0
    for block in word_blocks(_unmerged(state, per_sample)):
        _add_matches(block.utf8, block.counts, wanted, counts)
        total += int(block.counts.sum())
    if not per_sample:
        state.require_total("tokens", total, state.totals.tokens)
    return counts, total


def _unmerged(state: State, per_sample: bool) -> Iterator[Block]:
    tree = Tree.read(state.txn, state.settings)
    tree = tree.between(later(state.since, state.cutoff), state.until)
    table = Table.SAMPLE_COUNTS if per_sample else Table.ROWS
    for run in rollups.cheapest([run for run in tree.runs if run.table == table], tree.rollups):
        yield from runs.read(state.txn, run, cells=False)
    journal = tree._replace(runs=[], rollups=[])
    yield from journal.sample_counts() if per_sample else journal.counts()


@kernel
def _add_matches(utf8: U8, counts: I64, wanted: U8, sums: I64) -> None:
    """Walks along two sorted lists of words."""
    row = word = ours = theirs = 0
    while row < len(counts) and word < len(sums):
        at = 0
        while get(utf8, ours + at) == get(wanted, theirs + at) and get(utf8, ours + at) != NEWLINE:
            at += 1
        order = get(utf8, ours + at) - get(wanted, theirs + at)
        if order == 0:
            sums[word] += counts[row]
        if order <= 0:
            while get(utf8, ours + at) != NEWLINE:
                at += 1
            row, ours = row + 1, ours + at + 1
        else:
            while get(wanted, theirs + at) != NEWLINE:
                at += 1
            word, theirs = word + 1, theirs + at + 1
