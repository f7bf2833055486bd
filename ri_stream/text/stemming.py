"""Snowball stems, which join the forms of a word."""

from collections.abc import Sequence

from Stemmer import Stemmer

DEFAULT_LANGUAGE = "en"


def stems(words: Sequence[str], language: str | None) -> list[str]:
    """The words stay as they are in a language that Snowball has no rules for."""
    try:
        # A stemmer must not be shared between threads, and is cheap to make.
        stemmer = Stemmer(language or DEFAULT_LANGUAGE, maxCacheSize=0)
    except KeyError:
        return list(words)
    found: list[str] = stemmer.stemWords(words)
    return found
