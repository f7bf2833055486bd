"""Regular differences of spelling: British and American, and letters with and without accents."""

import itertools
import operator
import re
import unicodedata
from collections.abc import Iterator, Sequence

# From British to American spelling, in a list with a word on each line. A look-behind comes after
# the letters that it is about, since a pattern that starts with letters is searched much faster.
ENGLISH_RULES = [
    (re.compile(pattern, re.MULTILINE), replacement)
    for pattern, replacement in [
        (r"our(?<=\w\wour)", "or"),
        (r"is(?<=\w{3}is)(?=(?:e[sdr]?|ers|ing|abl[ey]|ation(?:s|al)?)$)", "iz"),
        (r"lys(?=(?:e[sdr]?|ers|ing)$)", "lyz"),
        (r"re(?<=\w\w[btv]re)(?=(?:s|line|piece)?$)", "er"),
        (r"tr(?<=\w\wntr)(?=(?:ed|ing)$)", "ter"),
        (r"ae(?=[cdmov]\w|an|sar|sth|ti)", "e"),
        (r"oe(?=dem|str|soph|t(?:al|us)|liac|uv|a$)", "e"),
        (r"ll(?<=\w\w[aeio]ll)(?=(?:ed|ing|[eo]rs?|ous|ists?)$)", "l"),
        (r"ss(?<=\w{3}[au]ss)(?=(?:ed|es|ing)$)", "s"),
        (r"tt(?<=\w{4}[ei]tt)(?=(?:ed|ing)$)", "t"),
        (r"pp(?<=\w{4}[aio]pp)(?=(?:ed|ing|ers?)$)", "p"),
        (r"lment(?<=\w\w[aio]lment)", "llment"),
        (r"ilful(?<=[kw]ilful)", "illful"),
        (r"fulfil(?=s?$)", "fulfill"),
        (r"ence(?<=(?:def|off|lic|ret)ence)", "ense"),
        (r"ogue(?<=\w{3}ogue)(?=s?$)", "og"),
        (r"gramme(?=s?$)", "gram"),
        (r"dgement", "dgment"),
        (r"sulph", "sulf"),
        (r"scept(?=ic)", "skept"),
        (r"mould", "mold"),
        (r"inium$", "inum"),
    ]
]
# These are the same letters, whatever the word.
SAME_LETTERS = {"ß": "ss", "ё": "е", "œ": "oe", "æ": "ae"}
_LATIN_ACCENT = re.compile("(?<=[a-z])[\u0300-\u036f]+")


def american_spellings(words: Sequence[str]) -> Iterator[tuple[str, str]]:
    """Each word that a rule changes, with the result, which may be no word at all.

    >>> list(american_spellings(["colour", "four", "organised", "rise"]))
    [('colour', 'color'), ('organised', 'organized')]
    """
    lines = "\n".join(words)
    for pattern, replacement in ENGLISH_RULES:
        lines = pattern.sub(replacement, lines)
    return _changed(words, lines)


def plain_letters(words: Sequence[str]) -> Iterator[tuple[str, str]]:
    """Each word with one of SAME_LETTERS, and its other spelling."""
    return _changed(words, "\n".join(words).translate(str.maketrans(SAME_LETTERS)))


def without_accents(words: Sequence[str]) -> Iterator[tuple[str, str]]:
    """Each word with an accent on a Latin letter, and the word without it."""
    lines = _LATIN_ACCENT.sub("", unicodedata.normalize("NFD", "\n".join(words)))
    return _changed(words, unicodedata.normalize("NFC", lines))


def _changed(words: Sequence[str], lines: str) -> Iterator[tuple[str, str]]:
    new_words = lines.split("\n")
    is_changed = map(operator.ne, words, new_words)
    return itertools.compress(zip(words, new_words, strict=False), is_changed)
