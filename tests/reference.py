"""Slow, plain versions of the tokenisers and the sum. They say what the right answer is.

Nothing here comes from the product: of a `Settings`, only the fields are read. A text is a string,
or bytes in which FF separates fields.
"""

import dataclasses
import functools
import hashlib
import json
import math
import struct
import unicodedata
from collections import Counter, defaultdict
from fractions import Fraction

from tests import reference_standard

SELECTORS = {
    0x34F,
    0x180F,
    *range(0x180B, 0x180E),
    *range(0xFE00, 0xFE10),
    *range(0xE0100, 0xE01F0),
}
ALONE_NAMES = ("CJK UNIFIED IDEOGRAPH", "CJK COMPATIBILITY IDEOGRAPH", "HIRAGANA", "HENTAIGANA")


def kind(char):
    category = unicodedata.category(char)
    if category[0] == "Z" or category == "Cc" or char == "\u200b":
        return "space"
    if category == "Cf" or ord(char) in SELECTORS:
        return "invisible"
    if (
        category[0] == "L" and unicodedata.name(char, "").startswith(ALONE_NAMES)
    ) or char in "々〇〻":
        return "alone"
    return {"L": "letter", "M": "mark", "N": "digit"}.get(category[0], "other")


def normalize(text):
    text = "".join(char for char in text if kind(char) != "invisible")
    text = unicodedata.normalize("NFKC", unicodedata.normalize("NFKC", text).casefold())
    return text.replace("\u2019", "'").replace("\u2018", "'")


def split_words(text):
    words, last = [], "other"
    kinds = [kind(char) for char in text] + ["other"]
    for at, char in enumerate(text):
        here = kinds[at]
        if char == "'" and last == "letter" and kinds[at + 1] == "letter":
            here = "letter"
        if here == "mark":
            if last in ("letter", "digit", "alone"):
                words[-1] += char
            continue
        if here in ("letter", "digit") and last in ("letter", "digit"):
            words[-1] += char
        elif here in ("letter", "digit", "alone"):
            words.append(char)
        last = here
    return words


def tokenise(text, tokenizer="standard", truncate=0, language=None, version=2):
    if tokenizer == "items":
        items = "".join(" " if char <= " " and char != "\x1e" else char for char in text).split(" ")
        items = [item.lstrip("\x1e").replace("\x1e", " ") for item in items]
        return [item for item in items if 0 < len(item.encode()) <= 256]
    if tokenizer == "standard":
        words = reference_standard.terms(text, kind, language, version)
    elif tokenizer == "words":
        words = split_words(normalize(text))
    else:
        words = "".join(" " if kind(char) == "space" else char for char in normalize(text)).split()
    words = [word for word in words if len(word) <= 64]
    words = [reference_standard.respell(word, language, version) for word in words]
    return [word[: truncate or None] for word in words]


def fields(settings, text):
    """The tokens of each field that has any."""
    texts = [text] if isinstance(text, str) else [part.decode() for part in text.split(b"\xff")]
    rules = settings.tokenizer, settings.truncate, settings.language, settings.tokenizer_version
    return [words for part in texts if (words := tokenise(part, *rules))]


WORD = 2**64 - 1
GOLDEN = 0x9E3779B97F4A7C15
EITHER, LEFT, RIGHT, SAMPLE = range(4)


def fnv(text):
    state = 0xCBF29CE484222325
    for byte in text.encode():
        state = (state ^ byte) * 0x100000001B3 & WORD
    return state


def mix(state):
    state &= WORD
    state = (state ^ state >> 30) * 0xBF58476D1CE4E5B9 & WORD
    state = (state ^ state >> 27) * 0x94D049BB133111EB & WORD
    return state ^ state >> 31


@functools.cache
def index_vector(settings, context_hash, side):
    """{column: sign}, in the order of drawing."""
    state = mix(mix(mix(settings.seed + GOLDEN) + side) ^ context_hash)
    vector = {}
    while len(vector) < settings.nonzeros:
        state += GOLDEN
        is_signed = settings.preset in ("samples", "window")
        is_negative = is_signed and len(vector) >= settings.nonzeros // 2
        vector.setdefault((mix(state) >> 32) * settings.dimensions >> 32, -1 if is_negative else 1)
    return vector


def weight_at(settings, distance):
    if settings.weighting == "harmonic":
        return math.floor(Fraction(settings.window, distance) + Fraction(1, 2))
    return {"flat": 1, "linear": settings.window + 1 - distance}[settings.weighting]


def neighbours(settings, words, first, last):
    """The hash, the side and the weight of each context about words[first] to words[last]."""
    for distance in range(1, settings.window + 1):
        for other, side in (first - distance, LEFT), (last + distance, RIGHT):
            if 0 <= other < len(words):
                side = side if distance <= settings.directed else EITHER
                yield fnv(words[other]), side, weight_at(settings, distance)


def occurrences(settings, text, name):
    """Each word and listed phrase of a sample, by its row's key, with its contexts."""
    parts = fields(settings, text)
    every = [word for words in parts for word in words]
    if settings.preset == "samples":
        unnamed = functools.reduce(lambda state, word: mix(state + fnv(word)), every, GOLDEN)
        yield from ((word, [(unnamed if name is None else fnv(name), SAMPLE, 1)]) for word in every)
        return
    for words in parts:
        for at, word in enumerate(words):
            yield word, neighbours(settings, words, at, at)
            for phrase in map(str.split, settings.phrases):
                if words[at : at + len(phrase)] == phrase:
                    key = " " + " ".join(phrase)
                    yield key, neighbours(settings, words, at, at + len(phrase) - 1)


def rows(settings, texts=(), documents=None):
    """{key: (count, {column: value})} of samples, and of documents by their ids."""
    counts, cells = Counter(), defaultdict(Counter)
    for name, text in [*((None, text) for text in texts), *(documents or {}).items()]:
        for key, contexts in occurrences(settings, text, name):
            counts[key] += 1
            for context, side, weight in contexts:
                for column, sign in index_vector(settings, context, side).items():
                    cells[key][column] += sign * weight
    return {
        word: (
            counts[word],
            {column: value for column, value in sorted(cells[word].items()) if value},
        )
        for word in sorted(counts)
    }


def stored_tokens(settings, text):
    parts = (
        " ".join(word.replace(" ", "\x1e") for word in words) for words in fields(settings, text)
    )
    return " \x1f ".join(parts).encode()


def settings_json(settings):
    named = dataclasses.asdict(settings)
    unset = [name for name in ("period", "language", "phrases") if not named[name]]
    if settings.tokenizer_version == 1:
        unset.append("tokenizer_version")
    return json.dumps({name: named[name] for name in named if name not in unset}, sort_keys=True)


def digest(settings, texts=(), documents=None):
    table = rows(settings, texts, documents)
    stored = {
        name.encode(): stored_tokens(settings, text)
        for name, text in sorted((documents or {}).items())
    }
    parts = [
        settings_json(settings).encode(),
        "".join(word + "\n" for word in table).encode(),
        b"".join(struct.pack("<q", count) for count, _ in table.values()),
        b"".join(struct.pack("<q", len(cells)) for _, cells in table.values()),
        b"".join(struct.pack("<i", column) for _, cells in table.values() for column in cells),
        b"".join(struct.pack("<q", v) for _, cells in table.values() for v in cells.values()),
        b"".join(b"%d %b%b\n" % (len(name), name, tokens) for name, tokens in stored.items()),
    ]
    return hashlib.sha256(b"".join(hashlib.sha256(part).digest() for part in parts)).hexdigest()
