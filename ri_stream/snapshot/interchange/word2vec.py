"""Reads word2vec's text and binary formats, so that other tools' vectors can be scored."""

import codecs
import contextlib
import functools
import itertools
import logging
import re
from collections.abc import Iterable, Iterator
from io import BufferedReader
from pathlib import Path
from typing import Any

import numpy as np
from xopen import xopen

from ri_stream.errors import InputError, RiStreamError
from ri_stream.native.arrays import F32
from ri_stream.snapshot.vectors import WordVectors
from ri_stream.text.tokens import Tokenizer

MAX_DIMENSIONS = 1 << 20
MAX_WORD_BYTES = 1 << 12
MAX_NUMBER_BYTES = 32
PEEK_BYTES = 1 << 20
HEADER = re.compile(rb"\s*(\d{1,12})\s+(\d{1,7})\s*")
# Whole models, which hold more than vectors, by their first bytes.
MODELS = {
    b"\xba\x16\x4f\x2f": ("a fastText model", "Give the .vec file that belongs to it."),
    b"\x80": ("a Python pickle, as gensim's save() writes", "Use its save_word2vec_format()."),
}

log = logging.getLogger(__name__)

Entries = Iterator[tuple[bytes, F32]]

_normalize = Tokenizer("words").normalize


class ForeignVectors(WordVectors):
    """Words as some other tokeniser left them, perhaps in several letter cases."""

    def tokens(self, text: str) -> list[str]:
        """word2vec joins the words of a phrase with underscores."""
        words = super().tokens(text)
        joined = "_".join(words)
        return [joined] if joined in self else words

    def index_of(self, word: str) -> int | None:
        index = self.key_to_index.get(word)
        if index is not None:
            return index
        return self._normalized.get(_normalize(word))

    @functools.cached_property
    def _normalized(self) -> dict[str, int]:
        """Of the forms of one word, the first is the most frequent."""
        indexes: dict[str, int] = {}
        for index, word in enumerate(self.index_to_key):
            indexes.setdefault(_normalize(word), index)
        return indexes


def read_word2vec(path: Path) -> WordVectors:
    """The file may be compressed, and a text one may lack its header, as GloVe's do."""
    words: dict[str, None] = {}  # a set that keeps their order
    cells = bytearray()  # grows with what is really there, whatever the header claims
    blank = 0
    with path.open("rb") as raw, _refusing_damage(path), xopen(raw, "rb", threads=0) as stream:
        file = BufferedReader(stream, PEEK_BYTES)  # type: ignore[type-var]
        for start, (what, remedy) in MODELS.items():
            if file.peek().startswith(start):
                raise InputError(f"{path} is {what}, not a file of word vectors.", remedy)
        for name, row in _entries(file):
            # word2vec itself cuts long words in the middle of a character.
            word = name.decode(errors="replace")
            if not np.isfinite(row).all():
                raise ValueError(f"the vector of {word[:80]!r} is not finite")
            if not word:
                blank += 1
            elif word not in words:
                words[word] = None
                cells += row.data
        if not words:
            raise ValueError("it holds no word")
    if blank:
        log.warning("%s has %d vectors whose word is white space. They are left out.", path, blank)
    matrix = np.frombuffer(cells, np.float32).reshape(len(words), -1)
    return ForeignVectors(list(words), matrix)


@contextlib.contextmanager
def _refusing_damage(path: Path) -> Iterator[None]:
    try:
        yield
    except RiStreamError:
        raise
    except Exception as error:  # each decompressor has its own type for damaged data
        raise InputError(
            f"{path} is not a word2vec file: {error}.",
            "Give a snapshot, an index, or vectors in word2vec's text (UTF-8) or binary format.",
        ) from error


def _entries(file: "BufferedReader[Any]") -> Entries:
    lines = iter(functools.partial(file.readline, MAX_NUMBER_BYTES * MAX_DIMENSIONS), b"")
    first = next(lines, b"").removeprefix(codecs.BOM_UTF8)
    header = HEADER.fullmatch(first)
    if not header:
        width = len(first.split()) - 1
        if width < 2:
            raise ValueError("line 1 is neither a header nor a word with its numbers")
        yield from _text(itertools.chain([first], lines), 1, width)
        return
    promised, width = map(int, header.groups())
    if not promised or not 0 < width <= MAX_DIMENSIONS:
        raise ValueError(f"its header says {promised} words of {width} dimensions")
    entries = _text(lines, 2, width) if _is_text(file, width) else _binary(file, width)
    found = 0
    for entry in entries:
        found += 1
        yield entry
    if found == promised - 1:  # as in some of fastText's own releases
        log.warning("The vectors' header says %d words, and there is one fewer.", promised)
    elif found != promised:
        raise ValueError(f"its header says {promised} words, and it holds {found}")


def _is_text(file: "BufferedReader[Any]", width: int) -> bool:
    """The two formats differ first in what follows the first word."""
    start = file.peek()[: MAX_WORD_BYTES + MAX_NUMBER_BYTES * width]
    line, _, _ = start.lstrip().partition(b"\n")
    numbers = b" ".join(line.split()[1:])
    # A binary vector can hold a line end, but hardly so many digits before it.
    is_long_enough = len(numbers) >= min(2 * width - 1, 8)
    return is_long_enough and re.fullmatch(rb"[-+.,\w ]+", numbers) is not None


def _text(lines: Iterable[bytes], first_number: int, width: int) -> Entries:
    for number, line in enumerate(lines, first_number):
        # Split from the right, since a word may hold spaces.
        fields = line.rsplit(None, width)
        if not fields:
            continue
        if len(fields) == width and line[:1].isspace():
            fields.insert(0, b"")  # the word is white space
        try:
            with np.errstate(over="ignore"):
                row = np.array(fields[1:], np.float32).reshape(width)
        except ValueError:
            raise ValueError(f"line {number} is not a word and {width} numbers") from None
        yield fields[0].strip(), row


def _binary(file: "BufferedReader[Any]", width: int) -> Entries:
    """A word, a space and float32s. word2vec ends each entry with a line feed; gensim does not."""
    while True:
        word = bytearray()
        byte = file.read(1)
        while byte not in (b" ", b"") and len(word) < MAX_WORD_BYTES:
            word += byte
            byte = file.read(1)
        if not byte and not word.strip():
            return
        row = file.read(4 * width)
        if byte != b" " or len(row) < 4 * width:
            raise ValueError("it is cut short or damaged")
        yield bytes(word.lstrip(b"\n")), np.frombuffer(row, "<f4")
