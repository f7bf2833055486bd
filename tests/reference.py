"""Slow, plain versions of the tokeniser and the sum. They say what the right answer is."""

import functools
import hashlib
import json
import struct
import unicodedata
from collections import Counter, defaultdict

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


def normalise(text):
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


def tokenise(text, tokenizer="words", truncate=0):
    text = normalise(text)
    if tokenizer == "words":
        words = split_words(text)
    else:
        words = "".join(" " if kind(char) == "space" else char for char in text).split()
    return [word[: truncate or None] for word in words if len(word) <= 64]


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
        is_negative = settings.signed and len(vector) >= settings.nonzeros // 2
        vector.setdefault((mix(state) >> 32) * settings.dimensions >> 32, -1 if is_negative else 1)
    return vector


def contexts(settings, words, at, name):
    """The hash, the side and the weight of each context of words[at]."""
    if settings.preset == "samples":
        unnamed = functools.reduce(lambda state, word: mix(state + fnv(word)), words, GOLDEN)
        yield unnamed if name is None else fnv(name), SAMPLE, 1
    for distance, weight in enumerate(settings.weights, 1):
        for other, side in (at - distance, LEFT), (at + distance, RIGHT):
            if 0 <= other < len(words):
                yield fnv(words[other]), side if distance <= settings.directed else EITHER, weight


def rows(settings, texts=(), documents=None):
    """{word: (count, {column: value})} of samples, and of documents by their ids."""
    counts, cells = Counter(), defaultdict(Counter)
    for name, text in [*((None, text) for text in texts), *(documents or {}).items()]:
        words = tokenise(text, settings.tokenizer, settings.truncate)
        for at, word in enumerate(words):
            counts[word] += 1
            for context, side, weight in contexts(settings, words, at, name):
                for column, sign in index_vector(settings, context, side).items():
                    cells[word][column] += sign * weight
    return {
        word: (
            counts[word],
            {column: value for column, value in sorted(cells[word].items()) if value},
        )
        for word in sorted(counts)
    }


def digest(settings, texts=(), documents=None):
    table = rows(settings, texts, documents)
    stored = {
        name.encode(): " ".join(tokenise(text, settings.tokenizer, settings.truncate)).encode()
        for name, text in sorted((documents or {}).items())
    }
    parts = [
        json.dumps(settings.as_dict(), sort_keys=True).encode(),
        "".join(word + "\n" for word in table).encode(),
        b"".join(struct.pack("<q", count) for count, _ in table.values()),
        b"".join(struct.pack("<q", len(cells)) for _, cells in table.values()),
        b"".join(struct.pack("<i", column) for _, cells in table.values() for column in cells),
        b"".join(struct.pack("<q", v) for _, cells in table.values() for v in cells.values()),
        b"".join(b"%d %b%b\n" % (len(name), name, tokens) for name, tokens in stored.items()),
    ]
    return hashlib.sha256(b"".join(hashlib.sha256(part).digest() for part in parts)).hexdigest()
