"""Scripts that are written without spaces between words: Chinese, Japanese, Thai and others.

Ingest does not split them, since a sample's tokens may depend on nothing but the sample. It only
warns. A query is split into the words that its index knows.
"""

import functools
import logging
import re
from collections.abc import Callable
from typing import NamedTuple

from ri_stream.patterns import lazy_pattern
from ri_stream.text.characters import kinds_of

log = logging.getLogger(__name__)

# The warning looks only at so much of each batch.
SAMPLE_BYTES = 16 << 10
# No longer word is looked for in a query. Long Thai compounds have about so many characters.
MAX_WORD_CHARACTERS = 24

_SOUTHEAST_ASIAN = "\u0e01-\u0eff\u1000-\u109f\u1780-\u17ff"  # Thai, Lao, Burmese and Khmer
_HAN_AND_HIRAGANA = "ぁ-ゖ一-鿿"
_KATAKANA_AND_RARE_HAN = "々-〇ゝ-ヿ\u3400-\u4dbf\uf900-\ufaff\U00020000-\U0003134f"
_UNSPACED = lazy_pattern(f"[{_SOUTHEAST_ASIAN}{_HAN_AND_HIRAGANA}{_KATAKANA_AND_RARE_HAN}]")

# The first bytes of those characters in UTF-8.
_LEAD_BYTES = bytes([0xE0, 0xE1, *range(0xE3, 0xEA)])
# Runs too long to be one word. With its first character apart, a pattern is found faster.
_LONG_RUN = (
    f"[{_SOUTHEAST_ASIAN}][{_SOUTHEAST_ASIAN}]{{24}}"
    f"|[{_HAN_AND_HIRAGANA}][{_HAN_AND_HIRAGANA}]{{11}}"
)


def is_unspaced(token: str) -> bool:
    """Whether a token has characters of a script that is written without spaces."""
    return _UNSPACED.search(token) is not None


def warn_if_unsegmented(utf8: bytes) -> None:
    """Looks only at the start of the text, and warns once in a process."""
    head = utf8[:SAMPLE_BYTES]
    if not any(lead in head for lead in _LEAD_BYTES):
        return
    run = re.search(_LONG_RUN, head.decode(errors="replace"))
    if run is None:
        return
    if re.match(f"[{_HAN_AND_HIRAGANA}]", run[0]):
        _warn_once(
            "Some of the text is Chinese or Japanese without spaces between words, so it is not"
            " split into words. If that is much of your text, put spaces between its words with a"
            " segmenter, such as jieba, MeCab or ICU, and ingest the result into a new index with"
            " --tokenizer whitespace."
        )
    else:
        _warn_once(
            "Some of the text is Thai, Lao, Burmese or Khmer without spaces between words, so a"
            " whole clause counts as one word or is dropped. If that is much of your text, put"
            " spaces between its words with a segmenter, such as PyThaiNLP or ICU, and ingest the"
            " result into a new index."
        )


@functools.cache
def _warn_once(message: str) -> None:
    log.warning(message)


class _Split(NamedTuple):
    """A way to split the start of a token. The lowest in the order of these fields is the best."""

    unknown_characters: int = 0
    words: int = 0
    single_characters: int = 0
    last_start: int = 0  # where its last piece begins
    last_is_known: bool = False


def split_unspaced(token: str, is_known: Callable[[str], bool]) -> list[str]:
    """Splits a token in a script without spaces into known words, and the stretches between them.

    A known token, and one in another script, stays whole. This is maximal matching by dynamic
    programming: the split covers as much as it can with known words, and has as few as it can.

    >>> split_unspaced("水獭喜欢游泳吗", {"水", "水獭", "喜欢", "游泳"}.__contains__)
    ['水獭', '喜欢', '游泳', '吗']
    """
    if not is_unspaced(token) or is_known(token):
        return [token]

    boundaries = _possible_boundaries(token)
    best = {0: _Split()}  # for the text up to each boundary
    for number, end in enumerate(boundaries[1:], 1):
        previous = boundaries[number - 1]
        candidates = [_extended(best[previous], previous, end, is_known=False)]
        for start in boundaries[max(number - MAX_WORD_CHARACTERS, 0) : number]:
            if is_known(token[start:end]):
                candidates.append(_extended(best[start], start, end, is_known=True))
        best[end] = min(candidates)

    # Walk back from the end. Unknown pieces that touch each other stay together.
    pieces = []
    piece_end = end = len(token)
    while end > 0:
        start = best[end].last_start
        if start == 0 or best[end].last_is_known or best[start].last_is_known:
            pieces.append(token[start:piece_end])
            piece_end = start
        end = start
    return pieces[::-1]


def _extended(split: _Split, start: int, end: int, *, is_known: bool) -> _Split:
    unknown_characters, words, single_characters, _, _ = split
    if not is_known:
        unknown_characters += end - start
    else:
        words += 1
        if end - start == 1:
            single_characters += 1
    return _Split(unknown_characters, words, single_characters, start, is_known)


def _possible_boundaries(token: str) -> list[int]:
    """A word may begin anywhere but at a combining mark, or inside a word of a spaced script."""
    kinds = kinds_of(token)
    boundaries = [0]
    for at in range(1, len(token)):
        is_inside_word = kinds[at - 1] in "LDM" and kinds[at] in "LD"
        is_spaced_script = not is_unspaced(token[at - 1 : at + 1])
        if kinds[at] != "M" and not (is_inside_word and is_spaced_script):
            boundaries.append(at)
    boundaries.append(len(token))
    return boundaries
