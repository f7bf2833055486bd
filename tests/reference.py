"""Slow, plain versions of the tokeniser and the sum. They say what the right answer is."""

import unicodedata

SELECTORS = {0x34F, 0x180F, *range(0x180B, 0x180E), *range(0xFE00, 0xFE10), *range(0xE0100, 0xE01F0)}
ALONE_NAMES = ("CJK UNIFIED IDEOGRAPH", "CJK COMPATIBILITY IDEOGRAPH", "HIRAGANA", "HENTAIGANA")


def kind(char):
    category = unicodedata.category(char)
    if category[0] == "Z" or category == "Cc" or char == "\u200b":
        return "space"
    if category == "Cf" or ord(char) in SELECTORS:
        return "invisible"
    if category[0] == "L" and unicodedata.name(char, "").startswith(ALONE_NAMES) or char in "々〇〻":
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
