"""The tokenisers: one text at a time in Python, or a batch of texts in kernels."""

import bisect
import functools
import itertools
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple, Protocol

from ri_stream.patterns import lazy_pattern
from ri_stream.text.batches import FIELD_BREAK as FIELD_BREAK
from ri_stream.text.batches import VERBATIM_RULES, BatchTokenizer
from ri_stream.text.characters import kinds_of
from ri_stream.text.languages import Language
from ri_stream.text.normal_forms import CASEFOLDED, JOINER, NON_JOINER, NormalForm
from ri_stream.text.rewriting import Rewriter
from ri_stream.text.scan import MAX_TOKEN_BYTES, Tokens, concatenate
from ri_stream.text.scan_table import VERBATIM, scan_table
from ri_stream.text.scan_words import ITEM_SPACE, Rules
from ri_stream.text.segmentation import split_unspaced, warn_if_unsegmented
from ri_stream.text.standard import NEWEST_VERSION, VERSIONS, StandardRules

TOKENIZERS = ("standard", "words", "whitespace", "items")
MAX_TOKEN_CHARACTERS = 64
# Normalising multiplies a text's bytes by at most this, which U+FDFA reaches.
MAX_EXPANSION = 11
# How many rewritten chunks are remembered, and the size of the largest.
CACHED_CHUNKS = 1 << 15
CACHED_LOCATIONS = 1 << 13
MAX_CACHED_LENGTH = 64
# A long text is measured in pieces of this size, so that its normal form is never held whole.
CHARACTERS_AT_ONCE = 1 << 18
# How far from the token before it a token is looked for, so that `spans` takes linear time.
MAX_TOKEN_DISTANCE = 1024

# Patterns over the kinds of a text's characters.
_WORD = {
    "words": lazy_pattern("(?:L[LM]*+(?:QL[LM]*+)*+|D[DM]*+)++|AM*+"),
    "whitespace": lazy_pattern("[^S]+"),
}
# Patterns over the text itself.
_ITEM = lazy_pattern(f"[^\0- ](?:[^\0- ]|{ITEM_SPACE:c})*+")
_CHUNK = lazy_pattern("[^\0- ]+")
_SEPARATOR = lazy_pattern("[\0- ]")
_SURROGATE = lazy_pattern("[\ud800-\udfff]")

_NO_LANGUAGE = Language()


class TokenizerSettings(Protocol):
    @property
    def tokenizer(self) -> str: ...
    @property
    def tokenizer_version(self) -> int: ...
    @property
    def truncate(self) -> int: ...
    @property
    def language(self) -> str | None: ...


class TokenSpan(NamedTuple):
    word: str
    start: int
    end: int


def newest_version(kind: str) -> int:
    """Only the standard tokeniser has more than one version."""
    return NEWEST_VERSION if kind == "standard" else 1


@dataclass(frozen=True)
class Tokenizer:
    kind: str = "standard"
    truncate: int = 0
    language: str | None = None
    version: int = 0  # 0 stands for the newest

    def __post_init__(self) -> None:
        if not self.version:
            object.__setattr__(self, "version", newest_version(self.kind))

    @classmethod
    def of(cls, settings: TokenizerSettings) -> "Tokenizer":
        return cls(
            settings.tokenizer, settings.truncate, settings.language, settings.tokenizer_version
        )

    def words(self, text: str | bytes) -> list[str]:
        """A text's tokens, as ingest counts them.

        >>> Tokenizer().words("Don’t STOP: ﬁne C++, हिन्दी, 漢字 https://t.co/x")
        ["don't", 'stop', 'fine', 'c++', 'हिन्दी', '漢', '字']
        """
        words = []
        for field in self.visible_fields(text):
            words += self._finished(self._within_limit(self._split(field)))
        return words

    def query_words(self, text: str, is_known: Callable[[str], bool]) -> list[str]:
        """As `words`, but unspaced Chinese, Japanese or Thai is split into the known words."""
        if text.isascii() or self.kind == "items":
            return self.words(text)

        def has_known_token(word: str) -> bool:
            return is_known(self._finished([word])[0])

        words = []
        for field in self.visible_fields(text):
            for token in self._split(field):
                words += split_unspaced(token, has_known_token)
        return self._finished(self._within_limit(words))

    def scan(self, texts: Sequence[bytes]) -> Tokens:
        """The same tokens as `words`, as ids. Each text is valid UTF-8, but for FIELD_BREAK."""
        batch = concatenate(texts)
        if self.kind != "items":
            warn_if_unsegmented(batch)
        return self.for_batches().scan(batch, len(texts))

    def for_batches(self) -> BatchTokenizer:
        return _batch_tokenizer(self)

    def normalize(self, text: str) -> str:
        """The text in the case and the Unicode form of this tokeniser's words."""
        if self.kind == "items":
            return text
        return self._normal_form.apply(self._language.prepare(text))

    def exceeds(self, text: bytes, limit: int) -> bool:
        """Whether a text has more than `limit` bytes, as it is or once it is normalised."""
        if len(text) > limit:
            return True
        if len(text) <= limit // MAX_EXPANSION:
            return False
        if text.isascii() and b"&" not in text:
            return False

        visible = "\n".join(self.visible_fields(text))
        size = 0
        for start in range(0, len(visible), CHARACTERS_AT_ONCE):
            piece = visible[start : start + CHARACTERS_AT_ONCE]
            size += len(self.normalize(piece).encode())
            if size > limit:
                return True
        return False

    def spans(self, text: str | bytes) -> tuple[str, list[TokenSpan]]:
        """The text as a reader sees it, a line for each field, and each token's place in it."""
        visible = "\n".join(self.visible_fields(text))
        pattern = _ITEM if self.kind == "items" else _CHUNK
        locate = _chunk_locator(self)
        spans: list[TokenSpan] = []
        for chunk in pattern.finditer(self._language.with_affixes_joined(visible)):
            offset = chunk.start()
            for word, start, end in locate(chunk[0]):
                spans.append(TokenSpan(word, offset + start, offset + end))
        return visible.replace(chr(ITEM_SPACE), " "), spans

    @property
    def _standard(self) -> StandardRules:
        return VERSIONS[self.version]

    @property
    def _normal_form(self) -> NormalForm:
        return self._standard.normal_form if self.kind == "standard" else CASEFOLDED

    @property
    def _language(self) -> Language:
        if self.language is None:
            return _NO_LANGUAGE
        return self._standard.languages.get(self.language, _NO_LANGUAGE)

    def visible_fields(self, text: str | bytes) -> list[str]:
        encoded = encode_text(text) if isinstance(text, str) else text
        fields = [field.decode() for field in encoded.split(FIELD_BREAK)]
        if self.kind != "standard":
            return fields
        return [self._standard.visible_text(field) for field in fields]

    def _split(self, text: str) -> Iterable[str]:
        """The words of a text without markup, of any length."""
        if self.kind == "items":
            return [item.replace(chr(ITEM_SPACE), " ") for item in _ITEM.findall(text)]
        if self.kind == "standard":
            language = self._language
            return self._standard.terms(language.prepare(text), language)
        text = CASEFOLDED.apply(text)
        matches = _WORD[self.kind].finditer(kinds_of(text))
        return [text[match.start() : match.end()] for match in matches]

    def _within_limit(self, words: Iterable[str]) -> list[str]:
        if self.kind == "items":
            return [item for item in words if len(item.encode()) <= MAX_TOKEN_BYTES]
        return [word for word in words if len(word) <= MAX_TOKEN_CHARACTERS]

    def _finished(self, words: list[str]) -> list[str]:
        """The last steps, which make one token of each word."""
        if not words or not (self._language.respells or self.truncate):
            return words
        lines = "\n" + "\n".join(words) + "\n"
        return self._finished_lines(lines)[1:-1].split("\n")

    def _finished_lines(self, lines: str) -> str:
        """The same for words that each stand between newlines."""
        lines = self._language.respell(lines)
        if self.truncate:
            lines = "\n".join(word[: self.truncate] for word in lines.split("\n"))
        return lines

    def _rewrite_chunk(self, chunk: bytes) -> bytes:
        """Puts a chunk in a form that the scanner can read a character at a time."""
        text = chunk.decode()
        if self.kind != "standard":
            return CASEFOLDED.apply(text).encode()
        standard = self._standard
        plain = standard.plain_form(text)
        if plain is not None:
            return plain.encode()
        terms = bytearray()
        for term in standard.terms(text, self._language):
            terms += b"%c%b " % (VERBATIM, term.encode())
        return bytes(terms)

    def _locate(self, chunk: str) -> Iterator[TokenSpan]:
        """Finds each token in the normal form of its chunk, and maps that place back."""
        if chunk.isascii():
            normalized: Sequence[str] = self.normalize(chunk)
        else:
            normalized = [self.normalize(character) for character in chunk]
        searched = "".join(normalized).replace("ς", "σ")
        # Where each character of the chunk begins in `searched`.
        starts = list(itertools.accumulate(map(len, normalized), initial=0))

        words = self._within_limit(self._split(chunk))
        done = 0
        for word, token in zip(words, self._finished(words), strict=True):
            wanted = word[: self.truncate or None].replace("ς", "σ")
            if wanted not in searched[done : done + MAX_TOKEN_DISTANCE]:
                # A joiner is invisible when it is normalised alone.
                wanted = wanted.replace(NON_JOINER, "").replace(JOINER, "")
            start = searched.find(wanted, done, done + MAX_TOKEN_DISTANCE)
            if start >= 0:
                end = start + len(wanted)
                done = end
            else:
                # Normalising has changed the word beyond finding, so it gets the rest of the chunk.
                start, end = done, len(searched)
            first = bisect.bisect_right(starts, start) - 1
            last = bisect.bisect_right(starts, end) - 1
            last = min(max(last, first + 1), len(chunk))
            yield TokenSpan(token, first, last)


@functools.cache
def _batch_tokenizer(tokenizer: Tokenizer) -> BatchTokenizer:
    kind = tokenizer.kind
    if kind == "items":
        return BatchTokenizer(VERBATIM_RULES)
    is_standard = kind == "standard"
    form = tokenizer._normal_form
    language = tokenizer._language
    markup = tokenizer._standard.markup if is_standard else ()
    rewriter = Rewriter(kind, form, markup, language, _chunk_rewriter(tokenizer))
    rules = Rules(scan_table(kind, form), MAX_TOKEN_CHARACTERS, MAX_TOKEN_CHARACTERS, is_standard)
    if language.respells:
        return BatchTokenizer(rules, rewriter, tokenizer._finished_lines)
    if tokenizer.truncate:
        rules = rules._replace(keep=tokenizer.truncate)
    return BatchTokenizer(rules, rewriter)


def _chunk_rewriter(tokenizer: Tokenizer) -> Callable[[bytes], bytes]:
    """`Tokenizer._rewrite_chunk`, with a cache for short chunks, which recur."""
    rewrite = tokenizer._rewrite_chunk
    cached = functools.lru_cache(CACHED_CHUNKS)(rewrite)

    def rewriter(chunk: bytes) -> bytes:
        return cached(chunk) if len(chunk) <= MAX_CACHED_LENGTH else rewrite(chunk)

    return rewriter


@functools.cache
def _chunk_locator(tokenizer: Tokenizer) -> Callable[[str], Iterable[TokenSpan]]:
    """`Tokenizer._locate`, with such a cache."""

    @functools.lru_cache(CACHED_LOCATIONS)
    def cached(chunk: str) -> tuple[TokenSpan, ...]:
        return tuple(tokenizer._locate(chunk))

    def locator(chunk: str) -> Iterable[TokenSpan]:
        return cached(chunk) if len(chunk) <= MAX_CACHED_LENGTH else tokenizer._locate(chunk)

    return locator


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
    whole_items = [_SEPARATOR.sub(chr(ITEM_SPACE), item.strip()) for item in items]
    return encode_text(" ".join(whole_items))


def join_phrase(words: Sequence[str]) -> str:
    """A phrase as it is shown: with spaces, except between Chinese or Japanese characters."""
    shown = list(words[:1])
    for before, word in itertools.pairwise(words):
        is_unspaced = not word.isascii() and kinds_of(before + word) == "AA"
        shown.append(word if is_unspaced else " " + word)
    return "".join(shown)
