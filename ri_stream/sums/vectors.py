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

FNV_BASIS, FNV_PRIME = 0xCBF29CE484222325 - 2**64, 0x100000001B3
GOLDEN = 0x9E3779B97F4A7C15 - 2**64
MIX_FIRST, MIX_SECOND = 0xBF58476D1CE4E5B9 - 2**64, 0x94D049BB133111EB - 2**64


def index_vectors(
    settings: Settings, contexts: Sequence[str], side: int = EITHER
) -> tuple[I32, I32]:
    """Each context's non-zero columns, and the signs that they share."""
    return columns_of(settings, hash_names(contexts), side), signs_of(settings)


def columns_of(settings: Settings, hashes: I64, side: int) -> I32:
    columns = np.empty((len(hashes), settings.nonzeros), np.int32)
    _draw_columns(hashes, settings.seed, side, settings.dimensions, settings.nonzeros, columns)
    return columns


def signs_of(settings: Settings) -> I32:
    signs = np.ones(settings.nonzeros, np.int32)
    if settings.signed:
        signs[settings.nonzeros // 2 :] = -1
    return signs


def hash_words(vocabulary: Vocabulary) -> I64:
    hashes = np.empty(len(vocabulary) + 1, np.int64)
    _hash_strings(vocabulary.utf8, vocabulary.starts, hashes)
    return hashes


def hash_names(names: Sequence[str]) -> I64:
    encoded = list(map(str.encode, names))
    hashes = np.empty(len(encoded), np.int64)
    sizes = np.fromiter(map(len, encoded), np.int32, len(encoded))
    starts = np.append(0, sizes + 1).cumsum(dtype=np.int32)
    _hash_strings(np.frombuffer(b"\n".join(encoded), np.uint8), starts, hashes)
    return hashes


def hash_samples(tokens: Tokens) -> I64:
    """Names samples that have no id, by their tokens."""
    hashes = np.empty(tokens.samples, np.int64)
    _chain_hashes(tokens.ids, hash_words(tokens.vocabulary), hashes)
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
def _chain_hashes(ids: I32, word_hashes: I64, hashes: I64) -> None:
    sample, state = 0, GOLDEN
    for at in range(len(ids)):
        word = get(ids, at)
        if word:
            state = _mix(state + get(word_hashes, word))
        else:
            put(hashes, sample, state)
            sample, state = sample + 1, GOLDEN


@kernel
def _draw_columns(
    hashes: I64, seed: int, side: int, dimensions: int, nonzeros: int, columns: I32
) -> None:
    key = _mix(_mix(seed + GOLDEN) + side)
    for context in range(len(hashes)):
        state = _mix(key ^ get(hashes, context))
        first = end = context * nonzeros
        while end < first + nonzeros:
            state += GOLDEN
            put(columns, end, shift_right(_mix(state), 32) * dimensions >> 32)
            earlier = first
            while get(columns, earlier) != get(columns, end):
                earlier += 1
            end += earlier == end
