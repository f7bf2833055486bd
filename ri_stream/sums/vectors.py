"""Index vectors, computed from the seed and a context. docs/method.md specifies the hash."""

from collections.abc import Sequence

import numpy as np

from ri_stream.native.arrays import I32, I64, U8
from ri_stream.native.kernel import inline, kernel
from ri_stream.native.ops import get, put, shift_right
from ri_stream.sums.settings import Settings
from ri_stream.text.scan import Tokens
from ri_stream.text.vocabulary import Vocabulary

# Where a context stands, seen from the word. Each side has index vectors of its own.
EITHER, LEFT, RIGHT, SAMPLE = range(4)

# The constants of FNV-1a and of SplitMix64. Kernels need them as signed 64-bit numbers.
FNV_BASIS = 0xCBF29CE484222325 - 2**64
FNV_PRIME = 0x100000001B3
GOLDEN = 0x9E3779B97F4A7C15 - 2**64
MIX_FIRST = 0xBF58476D1CE4E5B9 - 2**64
MIX_SECOND = 0x94D049BB133111EB - 2**64


def index_vectors(
    settings: Settings, contexts: Sequence[str], side: int = EITHER
) -> tuple[I32, I32]:
    """Each context's non-zero columns, and the signs that they share."""
    return columns_of(settings, hash_names(contexts), side), signs_of(settings)


def columns_of(settings: Settings, hashes: I64, side: int) -> I32:
    """A line of non-zero columns for each context's hash."""
    columns = np.empty((len(hashes), settings.nonzeros), np.int32)
    _draw_columns(hashes, settings.seed, side, settings.dimensions, settings.nonzeros, columns)
    return columns


def signs_of(settings: Settings) -> I32:
    signs = np.ones(settings.nonzeros, np.int32)
    if settings.signed:
        signs[settings.nonzeros // 2 :] = -1
    return signs


def hash_words(vocabulary: Vocabulary) -> I64:
    """By id, so the empty word's hash comes first."""
    hashes = np.empty(len(vocabulary) + 1, np.int64)
    _hash_strings(vocabulary.utf8, vocabulary.starts, hashes)
    return hashes


def hash_names(names: Sequence[str]) -> I64:
    encoded = list(map(str.encode, names))
    utf8 = np.frombuffer(b"\n".join(encoded), np.uint8)
    sizes = np.fromiter(map(len, encoded), np.int32, len(encoded))
    starts = np.append(0, sizes + 1).cumsum(dtype=np.int32)
    hashes = np.empty(len(encoded), np.int64)
    _hash_strings(utf8, starts, hashes)
    return hashes


def hash_samples(tokens: Tokens) -> I64:
    """Names samples that have no id, by their tokens."""
    hashes = np.empty(tokens.samples, np.int64)
    _hash_sequences(tokens.ids, hash_words(tokens.vocabulary), hashes)
    return hashes


@inline
def _mix(state: int) -> int:
    """SplitMix64's finaliser."""
    state = (state ^ shift_right(state, 30)) * MIX_FIRST
    state = (state ^ shift_right(state, 27)) * MIX_SECOND
    return state ^ shift_right(state, 31)


@kernel
def _hash_strings(utf8: U8, starts: I32, hashes: I64) -> None:
    """FNV-1a of each string, without the byte that ends it."""
    for string in range(len(hashes)):
        state = FNV_BASIS
        for at in range(get(starts, string), get(starts, string + 1) - 1):
            state = (state ^ get(utf8, at)) * FNV_PRIME
        put(hashes, string, state)


@kernel
def _hash_sequences(ids: I32, word_hashes: I64, hashes: I64) -> None:
    """Mixes the hashes of each sample's words, in their order. A 0 ends a sample."""
    sample = 0
    state = GOLDEN
    for at in range(len(ids)):
        word = get(ids, at)
        if word:
            state = _mix(state + get(word_hashes, word))
        else:
            put(hashes, sample, state)
            sample += 1
            state = GOLDEN


@kernel
def _draw_columns(
    hashes: I64, seed: int, side: int, dimensions: int, nonzeros: int, columns: I32
) -> None:
    """Each context seeds a SplitMix64 generator, which draws until it has different columns."""
    key = _mix(_mix(seed + GOLDEN) + side)
    for context in range(len(hashes)):
        state = _mix(key ^ get(hashes, context))
        first = context * nonzeros
        end = first
        while end < first + nonzeros:
            state += GOLDEN
            # Scale 32 random bits to the width, which is faster than a division.
            column = (shift_right(_mix(state), 32) * dimensions) >> 32
            put(columns, end, column)
            earlier = first
            while get(columns, earlier) != column:
                earlier += 1
            is_new = earlier == end
            if is_new:
                end += 1
