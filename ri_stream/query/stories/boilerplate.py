"""How much of each text is boilerplate: pairs of words that the stream uses all the time.

A routine report is a formula with other names and figures in it, in any language.
"""

import numpy as np

from ri_stream.native.arrays import F32, I32, U8
from ri_stream.native.kernel import inline, kernel
from ri_stream.native.ops import get, shift_right

# The texts are cut into so many stretches, and a pair is boilerplate if it is in all of them. So
# the words of a story are not, however large it is.
STRETCHES = 8
IN_ALL = (1 << STRETCHES) - 1
MAX_TABLE_BITS = 20
# This many other pairs are added to each text, so that a short one is not judged by a few.
SMOOTHING = 6
NUMBER = -1


def boilerplate_shares(ids: I32, is_term: U8, texts: int, max_tokens: int) -> F32:
    """`ids` are the texts' tokens, with a 0 after each text. All numbers count as one word."""
    bits = min(len(ids).bit_length() + 2, MAX_TABLE_BITS)
    stretches = np.zeros(1 << bits, np.uint8)
    shares = np.zeros(texts, np.float32)
    _measure(ids, is_term, max_tokens, bits, stretches, shares)
    return shares


@kernel
def _measure(ids: I32, is_term: U8, max_tokens: int, bits: int, stretches: U8, shares: F32) -> None:
    """`stretches` is a hash table of pairs, with a bit for each stretch that has the pair."""
    start = 0
    for text in range(len(shares)):
        end = _end_of_text(ids, start)
        for at in range(start + 1, min(end, start + max_tokens)):
            stretches[_slot(ids, is_term, at, bits)] |= 1 << (STRETCHES * text // len(shares))
        start = end + 1

    start = 0
    for text in range(len(shares)):
        end = _end_of_text(ids, start)
        pairs = SMOOTHING
        found = 0
        for at in range(start + 1, min(end, start + max_tokens)):
            pairs += 1
            if get(stretches, _slot(ids, is_term, at, bits)) == IN_ALL:
                found += 1
        shares[text] = found / pairs
        start = end + 1


@inline
def _end_of_text(ids: I32, at: int) -> int:
    while get(ids, at) != 0:
        at += 1
    return at


@inline
def _slot(ids: I32, is_term: U8, at: int, bits: int) -> int:
    """That of the pair which ends at a token."""
    first = get(ids, at - 1) if get(is_term, get(ids, at - 1)) else NUMBER
    second = get(ids, at) if get(is_term, get(ids, at)) else NUMBER
    return shift_right(((first << 32) + second) * 0x2545F4914F6CDD1D, 64 - bits)
