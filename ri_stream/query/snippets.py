"""The part of a document that best shows why it was found."""

import re
from collections.abc import Set

from ri_stream.store.model import Document
from ri_stream.text.tokens import FIELD_BREAK, Tokenizer, TokenSpan, stored_words

SNIPPET_WORDS = 32
LEADING_WORDS = 8  # before the first match, unless its sentence begins later
MAX_CHARACTERS = 400
# Of a longer document, only so much around the first match is tokenised.
MAX_SCANNED_BYTES = 32 << 10
ELLIPSIS = "…"

Marks = list[tuple[int, int]]

_SENTENCE_END = re.compile(r"[.!?。]\S*\s|\n")
_SPACES = re.compile(r"\s+")
_UNSPACED = re.compile(r"\S{0,8}")


def readable(document: Document, tokenizer: Tokenizer) -> tuple[str, list[TokenSpan]]:
    """The text without markup, or the tokens if no text is kept, and where each token is in it."""
    if document.text is not None:
        text, found = tokenizer.spans(document.text)
        return text, list(found)
    words = stored_words(document.tokens)
    spans = []
    start = 0
    for word in words:
        spans.append(TokenSpan(word, start, start + len(word)))
        start += len(word) + 1
    return " ".join(words), spans


def snippet(document: Document, words: Set[str], tokenizer: Tokenizer) -> tuple[str, Marks]:
    """Plain text, and the [start, end) of each of `words` in it, in code points."""
    text, spans = readable(_scanned_part(document, words), tokenizer)
    if not spans:
        return " ".join(text[:MAX_CHARACTERS].split()), []
    first = _first_word(text, spans, words)
    start = spans[first].start
    candidates = spans[first : first + SNIPPET_WORDS]
    shown = [span for span in candidates if span.end - start <= MAX_CHARACTERS]
    end = shown[-1].end if shown else start + MAX_CHARACTERS
    after = first + len(shown)
    has_more = after < len(spans)

    # Punctuation that is attached to the first or the last word stays with it.
    previous_end = spans[first - 1].end if first else 0
    next_start = spans[after].start if has_more else len(text)
    start -= _attached(text[previous_end:start][::-1])
    end += _attached(text[end:next_start])

    result = ELLIPSIS if first else ""
    marks = []
    for span in shown:
        if span.word in words and span.start >= start:
            result += _SPACES.sub(" ", text[start : span.start])
            word = text[span.start : span.end]
            marks.append((len(result), len(result) + len(word)))
            result += word
            start = span.end
    result += _SPACES.sub(" ", text[start:end])
    if has_more:
        result += ELLIPSIS
    return result, marks


def _attached(gap: str) -> int:
    """How many characters at the start of a gap between words come before its first space."""
    match = _UNSPACED.match(gap)
    return match.end() if match else 0


def _first_word(text: str, spans: list[TokenSpan], words: Set[str]) -> int:
    """Where to begin so that the most of the words are shown. Longer words tell more."""
    if len(spans) <= SNIPPET_WORDS and len(text) <= MAX_CHARACTERS:
        return 0  # a short document is shown whole

    def worth(at: int) -> int:
        window = spans[at : at + SNIPPET_WORDS - LEADING_WORDS]
        found = {span.word for span in window if span.word in words}
        return sum(map(len, found))

    matches = [at for at, span in enumerate(spans) if span.word in words]
    best = max(matches, key=worth, default=0)
    # A few words of the same sentence lead up to the match.
    first = best
    while first > max(best - LEADING_WORDS, 0):
        previous = spans[first - 1]
        is_far = spans[best].end - previous.start > MAX_CHARACTERS // 2
        if is_far or _SENTENCE_END.search(text, previous.end, spans[first].start):
            break
        first -= 1
    return first


def _scanned_part(document: Document, words: Set[str]) -> Document:
    """Of a long document, only the part around the longest of the words is tokenised again."""
    content = document.tokens if document.text is None else document.text
    if len(content) <= MAX_SCANNED_BYTES:
        return document
    # The place among the tokens says about how far into the text the word is.
    middle = _place_of_longest(document.tokens, words) * len(content)
    middle //= max(len(document.tokens), 1)
    start = max(middle - MAX_SCANNED_BYTES // 2, 0)
    part = content[start : start + MAX_SCANNED_BYTES].replace(FIELD_BREAK, b"\n")
    part = part.decode(errors="ignore").encode()  # the cuts may have split a character
    return document._replace(tokens=part, text=None if document.text is None else part)


def _place_of_longest(tokens: bytes, words: Set[str]) -> int:
    for word in sorted(words, key=len, reverse=True):
        place = tokens.find(b" %b " % word.encode())
        if place >= 0:
            return place
    return 0
