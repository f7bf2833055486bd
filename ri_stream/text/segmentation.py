"""Tells the user about text in a script that is written without spaces between words."""

import functools
import logging
import re

log = logging.getLogger(__name__)

SAMPLE_BYTES = 16 << 10
# The first bytes of the characters below.
_LEAD_BYTES = bytes([0xE0, 0xE1, *range(0xE3, 0xEA)])
_SOUTHEAST_ASIAN, _HAN = "[\u0e01-\u0eff\u1000-\u109f\u1780-\u17ff]", "[ぁ-ゖ一-鿿]"
# Runs too long to be one word. With its first character apart, a pattern is found faster.
_UNSEGMENTED = re.compile(f"{_SOUTHEAST_ASIAN}{_SOUTHEAST_ASIAN}{{24}}|{_HAN}{_HAN}{{11}}")


def warn_if_unsegmented(utf8: bytes) -> None:
    """Looks only at the start of the text, and warns once in a process."""
    head = utf8[:SAMPLE_BYTES]
    if any(lead in head for lead in _LEAD_BYTES) and (
        match := _UNSEGMENTED.search(head.decode(errors="replace"))
    ):
        _warn(by_character=match[0][0] >= "ぁ")


@functools.cache
def _warn(by_character: bool) -> None:
    log.warning(
        "Some of the text is %s without spaces between words, so %s. If that is much of your text,"
        " put spaces between its words with a segmenter, such as %s or ICU, and ingest the result"
        " into a new index%s.",
        *(
            (
                "Chinese or Japanese",
                "it is not split into words",
                "jieba, MeCab",
                " with --tokenizer whitespace",
            )
            if by_character
            else (
                "Thai, Lao, Burmese or Khmer",
                "a whole clause counts as one word or is dropped",
                "PyThaiNLP",
                "",
            )
        ),
    )
