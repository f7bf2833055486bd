"""Example sentences for the glossary's entries.

They are read from the index for each query, so a deleted document gives none from then on.
"""

import functools
import re
from collections.abc import Iterator, Sequence

import numpy as np
from numpy.typing import NDArray

from ri_stream.glossary.pairs import TermPair
from ri_stream.query.documents import Documents
from ri_stream.query.snippets import ELLIPSIS
from ri_stream.snapshot.reader import Snapshot
from ri_stream.store.model import Document
from ri_stream.store.state import State

MAX_DOCUMENTS_TRIED = 25
MAX_PLACES_TRIED = 20
# On each side of the term.
MAX_CHARACTERS = 120
CACHED_DOCUMENTS = 16

_SENTENCE_END = re.compile(r"[.!?](?<=\S{4})[\"”')]?\s|。|\n\s*\n|\n\s\s")


class ExampleFinder:
    def __init__(self, snapshot: Snapshot, state: State) -> None:
        self._documents = Documents(snapshot)
        self._tokenizer = snapshot.tokenizer
        # A cached method would make a cycle, which keeps the snapshot's files mapped.
        self._document = functools.lru_cache(CACHED_DOCUMENTS)(state.document)

    def examples(self, pair: TermPair) -> list[str]:
        """A sentence for each term that has one. For an acronym, its definition comes first."""
        first, second = (term.split(" ") for term in pair.terms)
        if pair.kind == "acronym":
            sentences = [
                self._sentence(second, first + second) or self._sentence(second, second),
                self._sentence(first, first, backwards=True),
            ]
        else:
            sentences = [self._sentence(first, first), self._sentence(second, second)]
        return list(dict.fromkeys(filter(None, sentences)))

    def _sentence(self, term: list[str], words: list[str], backwards: bool = False) -> str | None:
        """One that holds the term, from a document that has all of the words."""
        rows = self._rows_with(words)
        tokens = f" {' '.join(term)} ".encode()
        for row in (rows[::-1] if backwards else rows)[:MAX_DOCUMENTS_TRIED].tolist():
            document = self._document(self._documents.ids[row])
            if document is None or tokens not in b" %b " % document.tokens:
                continue
            for sentence in _sentences_around(term, self._text_of(document)):
                if tokens.decode() in f" {' '.join(self._tokenizer.words(sentence))} ":
                    return sentence
        return None

    def _rows_with(self, words: Sequence[str]) -> NDArray[np.uint32]:
        rows, *others = sorted(map(self._documents.rows_with, words), key=len)
        for other in others:
            rows = rows[other.take(np.searchsorted(other, rows), mode="clip") == rows]
        return rows

    def _text_of(self, document: Document) -> str:
        """Without kept text, the tokens stand in for it, as they do in a search's snippets."""
        if document.text is None:
            return document.tokens.decode(errors="replace")
        return "\n\n".join(self._tokenizer.visible_fields(document.text))


def _sentences_around(term: list[str], text: str) -> Iterator[str]:
    """Those that probably hold the term. This is much quicker than tokenising the text."""
    lower = text.lower()
    if len(lower) != len(text):
        lower = text.replace("İ", "i").lower()
    start = -1
    tried = 0
    while tried < MAX_PLACES_TRIED:
        start = lower.find(term[0], start + 1)
        if start < 0:
            return
        end = _end_of(term, lower, start)
        if end:
            tried += 1
            yield _sentence_at(text, start, end)


def _end_of(term: list[str], lower: str, start: int) -> int | None:
    """Where the term ends, if it seems to begin at `start`."""
    end = start
    for word in term:
        at = lower.find(word, end, end + len(word) + 3)
        if at < 0:
            return None
        end = at + len(word)
    neighbours = lower[start - 1 : start] + lower[end : end + 1]
    is_inside_word = any(letter.isascii() and letter.isalnum() for letter in neighbours)
    return None if is_inside_word else end


def _sentence_at(text: str, start: int, end: int) -> str:
    before = text[max(start - MAX_CHARACTERS, 0) : start]
    *earlier, before = _SENTENCE_END.split(before)
    if not earlier and start > MAX_CHARACTERS:
        before = ELLIPSIS + before.split(" ", 1)[-1]
    stop = _SENTENCE_END.search(text, end, end + MAX_CHARACTERS)
    after = text[end : stop.end() if stop else end + MAX_CHARACTERS]
    if not stop and end + MAX_CHARACTERS < len(text):
        after = after.rsplit(" ", 1)[0] + ELLIPSIS
    return " ".join((before + text[start:end] + after).split())
