"""The tokenisers: one text at a time for queries, or many texts at once for ingest."""

import bisect
import functools
import itertools
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple, Protocol

import numpy as np

from ri_stream.text import standard
from ri_stream.text.characters import casefold, kinds_of, lowercase, normalize
from ri_stream.text.markup import visible_text
from ri_stream.text.rewriting import rewrite_chunks, strip_markup
from ri_stream.text.scan import MAX_TOKEN_BYTES, STORED_BREAK, Tokens, concatenate, scan
from ri_stream.text.scan_table import END_OF_FIELD, VERBATIM, scan_table
from ri_stream.text.scan_words import ITEM_SPACE, Rules
from ri_stream.text.segmentation import warn_if_unsegmented

TOKENIZERS = ("standard", "words", "whitespace", "items")
# Separates the fields of one sample. No window or phrase crosses it. It is never in UTF-8.
FIELD_BREAK = bytes([END_OF_FIELD])
MAX_TOKEN_CHARACTERS = 64
# Normalising multiplies a text's bytes by at most this, which U+FDFA reaches.
MAX_EXPANSION = 11
CACHED_CHUNKS, MAX_CACHED_BYTES = 1 << 15, 64
CHARACTERS_AT_ONCE = 1 << 18

# Patterns over the kinds of a text's characters.
_WORD = {
    "words": re.compile("(?:L[LM]*+(?:QL[LM]*+)*+|D[DM]*+)++|AM*+"),
    "whitespace": re.compile("[^S]+"),
}
_ITEM = re.compile(f"[^\0- ](?:[^\0- ]|{ITEM_SPACE:c})*+")
_CHUNK = re.compile("[^\0- ]+")
_SEPARATOR = re.compile("[\0- ]")
_SURROGATE = re.compile("[\ud800-\udfff]")


class TokenizerSettings(Protocol):
    @property
    def tokenizer(self) -> str: ...
    @property
    def truncate(self) -> int: ...
    @property
    def language(self) -> str | None: ...


class TokenSpan(NamedTuple):
    word: str
    start: int
    end: int


@dataclass(frozen=True)
class Tokenizer:
    kind: str = "standard"
    truncate: int = 0
    language: str | None = None

    @classmethod
    def of(cls, settings: TokenizerSettings) -> "Tokenizer":
        return cls(settings.tokenizer, settings.truncate, settings.language)

    def words(self, text: str | bytes) -> list[str]:
        """
        >>> Tokenizer().words("Don’t STOP: ﬁne C++, हिन्दी, 漢字 https://t.co/x")
        ["don't", 'stop', 'fine', 'c++', 'हिन्दी', '漢', '字']
        """
        return [word for field in self._visible_fields(text) for word in self._kept_words(field)]

    def scan(self, texts: Sequence[bytes]) -> Tokens:
        """The same words, as ids. Each text is valid UTF-8, but for FIELD_BREAK."""
        text = concatenate(texts)
        if self.kind == "items":
            rules = Rules(np.empty(0, np.int32), MAX_TOKEN_BYTES, MAX_TOKEN_BYTES, False)
            return scan(text.replace(STORED_BREAK, FIELD_BREAK), len(texts), rules)
        warn_if_unsegmented(text)
        is_standard = self.kind == "standard"
        if is_standard:
            text = strip_markup(text)
            for old, new in standard.replacements(self.language).items():
                text = text.replace(old.encode(), new.encode())
        text = rewrite_chunks(text, self.kind, _rewriter(self.kind, self.language))
        keep = self.truncate or MAX_TOKEN_CHARACTERS
        rules = Rules(scan_table(self.kind), keep, MAX_TOKEN_CHARACTERS, is_standard)
        return scan(text, len(texts), rules)

    def normalize(self, text: str) -> str:
        """The text in the case and the Unicode form of this tokeniser's words."""
        if self.kind == "items":
            return text
        return normalize(self._localized(text), lowercase if self.kind == "standard" else casefold)

    def exceeds(self, text: bytes, limit: int) -> bool:
        """Whether a text has more than `limit` bytes, as it is or once it is normalised."""
        if not limit // MAX_EXPANSION < len(text) <= limit or (text.isascii() and b"&" not in text):
            return len(text) > limit
        visible = "\n".join(self._visible_fields(text))
        starts = range(0, len(visible), CHARACTERS_AT_ONCE)
        pieces = (self.normalize(visible[at : at + CHARACTERS_AT_ONCE]) for at in starts)
        return any(size > limit for size in itertools.accumulate(len(p.encode()) for p in pieces))

    def spans(self, text: str | bytes) -> tuple[str, list[TokenSpan]]:
        """The text as a reader sees it, a line for each field, and each token's place in it."""
        visible = "\n".join(self._visible_fields(text))
        chunks = (_ITEM if self.kind == "items" else _CHUNK).finditer(visible)
        spans = [span for chunk in chunks for span in self._locate(chunk[0], chunk.start())]
        return visible.replace(chr(ITEM_SPACE), " "), spans

    def _locate(self, chunk: str, offset: int) -> Iterator[TokenSpan]:
        """A token that normalising has changed beyond finding gets the rest of its chunk."""
        if chunk.isascii():
            pieces: Sequence[str] = self.normalize(chunk)
        else:
            pieces = [self.normalize(character) for character in chunk]
        searched = "".join(pieces).replace("ς", "σ")
        starts = list(itertools.accumulate(map(len, pieces), initial=0))
        done = 0
        for word in self._kept_words(chunk):
            found = searched.find(word.replace("ς", "σ"), done, done + 1024)
            start, end = (found, found + len(word)) if found >= 0 else (done, len(searched))
            first, last = (bisect.bisect_right(starts, at) - 1 for at in (start, end))
            yield TokenSpan(word, offset + first, offset + min(max(last, first + 1), len(chunk)))
            done = end if found >= 0 else done

    def _visible_fields(self, text: str | bytes) -> list[str]:
        encoded = encode_text(text) if isinstance(text, str) else text
        fields = [field.decode() for field in encoded.split(FIELD_BREAK)]
        return list(map(visible_text, fields)) if self.kind == "standard" else fields

    def _localized(self, text: str) -> str:
        for old, new in standard.replacements(self.language).items():
            text = text.replace(old, new)
        return text

    def _kept_words(self, text: str) -> list[str]:
        if self.kind == "items":
            items = (item.replace(chr(ITEM_SPACE), " ") for item in _ITEM.findall(text))
            return [item for item in items if len(item.encode()) <= MAX_TOKEN_BYTES]
        if self.kind == "standard":
            words: Iterable[str] = standard.terms(self._localized(text), self.language)
        else:
            text = normalize(text)
            matches = _WORD[self.kind].finditer(kinds_of(text))
            words = (text[slice(*match.span())] for match in matches)
        return [
            word[: self.truncate or None] for word in words if len(word) <= MAX_TOKEN_CHARACTERS
        ]


@functools.cache
def _rewriter(kind: str, language: str | None) -> Callable[[bytes], bytes]:
    """Puts a chunk in a form that the scanner can read a character at a time."""

    def rewrite(chunk: bytes) -> bytes:
        if kind != "standard":
            return normalize(chunk.decode()).encode()
        if (plain := standard.plain_form(chunk.decode())) is not None:
            return plain.encode()
        out = bytearray()
        for term in standard.terms(chunk.decode(), language):
            out += b"%c%b " % (VERBATIM, term.encode())
        return bytes(out)

    cached = functools.lru_cache(CACHED_CHUNKS)(rewrite)
    return lambda chunk: cached(chunk) if len(chunk) <= MAX_CACHED_BYTES else rewrite(chunk)


# Reads a document's stored tokens back, exactly.
STORED = Tokenizer("items")


def stored_words(tokens: bytes) -> list[str]:
    return STORED.words(tokens)


def encode_text(text: str) -> bytes:
    """UTF-8, in which half a surrogate pair has become a space."""
    try:
        return text.encode()
    except UnicodeEncodeError:
        return _SURROGATE.sub(" ", text).encode()


def join_items(items: Iterable[str]) -> bytes:
    """A list of tokens or items as one sample. The `items` tokeniser keeps each one whole."""
    return encode_text(" ".join(_SEPARATOR.sub(chr(ITEM_SPACE), item.strip()) for item in items))


def join_phrase(words: Sequence[str]) -> str:
    """A phrase as it is shown: with spaces, except between Chinese or Japanese characters."""
    shown = list(words[:1])
    for before, word in itertools.pairwise(words):
        is_unspaced = not word.isascii() and kinds_of(before + word) == "AA"
        shown.append(word if is_unspaced else " " + word)
    return "".join(shown)
