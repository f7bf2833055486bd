"""Writes the JSON tables in ri_stream/text from Python 3.11's own Unicode data, version 14.0.

The files are part of the index format: with other classes, the same text gives other tokens.
"""

import itertools
import json
import string
import unicodedata
from collections.abc import Callable
from pathlib import Path

from ri_stream.text.normal_forms import CASEFOLDED, LOWERCASE, LOWERCASE_AS_WRITTEN, NormalForm
from ri_stream.text.standard import EMOJI

VERSION = "14.0.0"
EVERY = [chr(point) for point in range(0x110000)]
SELECTORS = {
    0x34F,
    0x180F,
    *range(0x180B, 0x180E),
    *range(0xFE00, 0xFE10),
    *range(0xE0100, 0xE01F0),
}
ALONE = ("CJK UNIFIED IDEOGRAPH", "CJK COMPATIBILITY IDEOGRAPH", "HIRAGANA", "HENTAIGANA")
HANGUL_VOWELS_AND_FINALS = {*range(0x1161, 0x1176), *range(0x11A8, 0x11C3)}
STABLE, STABLE_IF_SINGLE, UNSTABLE = "012"


def kind(char: str) -> str:
    """One of the letters that `characters.kinds_of` explains."""
    category = unicodedata.category(char)
    if category[0] == "Z" or category == "Cc" or char == "\u200b":
        return "S"
    if category == "Cf" or ord(char) in SELECTORS:
        return "I"
    if category == "Cn":
        return "U"
    if char == "'":
        return "Q"
    if (category[0] == "L" and unicodedata.name(char, "").startswith(ALONE)) or char in "々〇〻":
        return "A"
    if unicodedata.combining(unicodedata.normalize("NFKD", char)[0]):
        return "M"
    return {"L": "L", "M": "M", "N": "D"}.get(category[0], "O")


def composing_points() -> set[int]:
    """The characters that can compose with the one before them."""
    points = set(HANGUL_VOWELS_AND_FINALS)
    for char in EVERY:
        parts = unicodedata.decomposition(char).split()
        is_canonical_pair = len(parts) == 2 and not parts[0].startswith("<")
        if is_canonical_pair and unicodedata.normalize("NFC", char) == char:
            points.add(int(parts[1], 16))
    return points


def needs_no_rule(char: str, folded: str) -> bool:
    return False


def needs_rule_1(char: str, folded: str) -> bool:
    """Version 1 of the standard tokeniser looks for emoji, and for certain ASCII characters."""
    if char.isascii():
        return False
    if EMOJI.match(char) or EMOJI.match(folded) or char == "\u20e3":
        return True
    return folded.isascii() and folded not in " ',!?:;()"


def needs_rule_2(char: str, folded: str) -> bool:
    """Version 2 also looks for the middle dot, and for half of the Thai or Lao vowel am."""
    if folded in string.digits:
        return False
    return needs_rule_1(char, folded) or folded in "·\u0e4d\u0ecd"


def stability(
    char: str, form: NormalForm, needs_rule: Callable[[str, str], bool], composing: set[int]
) -> str:
    """A stable character has a normal form of one character, whatever stands beside it."""
    folded = form.fold(char)
    if kind(char) == "I" or len(folded) != 1 or needs_rule(char, folded):
        return UNSTABLE
    # The scanner's table has no room for a form of four bytes.
    if folded != char and max(char, folded) > "\uffff":
        return UNSTABLE
    heads = {unicodedata.normalize("NFKD", each)[0] for each in (char, folded)}
    if any(ord(head) in composing for head in heads):
        return UNSTABLE
    if any(unicodedata.combining(head) for head in heads):
        return STABLE_IF_SINGLE if folded == char else UNSTABLE
    return STABLE


def run_lengths(values: list[str]) -> dict[str, object]:
    runs = [(value, len(list(group))) for value, group in itertools.groupby(values)]
    return {"values": "".join(value for value, _ in runs), "lengths": [size for _, size in runs]}


def normalization(form: NormalForm, needs_rule: Callable[[str, str], bool]) -> dict[str, object]:
    composing = composing_points()
    stabilities = [stability(char, form, needs_rule, composing) for char in EVERY]
    folds = {}
    for point, char in enumerate(EVERY):
        if stabilities[point] == STABLE and form.fold(char) != char:
            folds[point] = ord(form.fold(char))
    return {
        "stability": run_lengths(stabilities),
        "fold_from": list(folds),
        "fold_to": list(folds.values()),
    }


def write(form: NormalForm, table: dict[str, object]) -> None:
    path = Path(__file__).parent.parent / f"ri_stream/text/{form.table}.json"
    path.write_text(json.dumps(table, separators=(",", ":")) + "\n")


def main() -> None:
    if unicodedata.unidata_version != VERSION:
        raise SystemExit(f"This needs Unicode {VERSION}: run it with Python 3.11.")
    kinds = {"unicode": VERSION, "kinds": run_lengths([kind(char) for char in EVERY])}
    write(CASEFOLDED, kinds | normalization(CASEFOLDED, needs_no_rule))
    write(LOWERCASE, normalization(LOWERCASE, needs_rule_1))
    write(LOWERCASE_AS_WRITTEN, normalization(LOWERCASE_AS_WRITTEN, needs_rule_2))


if __name__ == "__main__":
    main()
