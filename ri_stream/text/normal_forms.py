"""The forms that the tokenisers put text in: one case, and one encoding of each character.

Unicode promises that NFKC and case pairs never change for an assigned character. Characters that
version 14.0 had not assigned are left alone, so the result is the same on every Python.
"""

import functools
import itertools
import unicodedata
from collections.abc import Callable
from dataclasses import dataclass

from ri_stream.patterns import lazy_pattern
from ri_stream.text.characters import characters_between, kind_table

NON_JOINER = "\u200c"
JOINER = "\u200d"
# Python sorts a run of marks in quadratic time. A word with this many is dropped in any case.
MAX_MARKS = 128

# Patterns over the kinds of a text's characters.
_NEEDS_CARE = lazy_pattern(f"[UI]|M{{{MAX_MARKS}}}")
_UNASSIGNED_OR_MANY_MARKS = lazy_pattern(f"(?P<unassigned>U+)|M{{{MAX_MARKS},}}")


@dataclass(frozen=True, eq=False)
class NormalForm:
    table: str  # the name of the file that has this form for single characters, for the scanner
    fold: Callable[[str], str]  # normalises visible, assigned characters
    left_to_fold: str = ""  # invisible characters that `fold` keeps or removes by itself

    def apply(self, text: str) -> str:
        """The text in this form, without invisible characters."""
        if text.isascii():
            return text.lower()
        kinds = text.translate(self._kind_table)
        if not _NEEDS_CARE.search(kinds):
            return self.fold(text)

        is_visible = [kind != "I" for kind in kinds]
        text = "".join(itertools.compress(text, is_visible))
        kinds = kinds.replace("I", "")
        pieces = []
        done = 0
        for match in _UNASSIGNED_OR_MANY_MARKS.finditer(kinds):
            start, end = match.span()
            if match["unassigned"]:
                pieces.append(self.fold(text[done:start]))
                pieces.append(text[start:end])
            else:
                pieces.append(self.fold(text[done : start + MAX_MARKS]))
            done = end
        pieces.append(self.fold(text[done:]))
        return "".join(pieces)

    @functools.cached_property
    def _kind_table(self) -> str:
        table = kind_table()
        for point in map(ord, self.left_to_fold):
            table = table[:point] + "O" + table[point + 1 :]
        return table


def _casefold(text: str) -> str:
    text = unicodedata.normalize("NFKC", text)
    text = unicodedata.normalize("NFKC", text.casefold())
    return text.replace("’", "'").replace("‘", "'")


# Arabic tatweel and vowel marks, and Hebrew points and accents. Writers mostly leave them out.
_OPTIONAL_MARKS = lazy_pattern(
    "[\u0591-\u05bd\u05bf\u05c1\u05c2\u05c4\u05c5\u05c7"
    "\u0610-\u061a\u0640\u064b-\u065f\u0670\u06d6-\u06dc\u06df-\u06e4\u06e7\u06e8\u06ea-\u06ed]"
)


def _lowercase(text: str) -> str:
    """Unlike case folding, this keeps ß."""
    # NFKC would make letters of the two signs, and split a word at the accent.
    text = text.replace("™", " ").replace("℠", " ").replace("´", "'")
    text = unicodedata.normalize("NFKC", text)
    # Python's rule for a final sigma rests on Unicode properties that may change.
    text = text.replace("Σ", "σ").lower()
    # The lower case of İ is an i with a second dot.
    text = text.replace("i\u0307", "i").replace("ı\u0307", "i")
    text = unicodedata.normalize("NFKC", text)
    text = _OPTIONAL_MARKS.sub("", text)
    text = text.replace("’", "'").replace("‘", "'")
    # The Hebrew geresh and gershayim are mostly typed as quotes.
    return text.replace("׳", "'").replace("״", '"')


# Characters that NFKC would respell, although they are the usual way to write their word.
_AS_WRITTEN = (
    "\u0e33\u0eb3\u0edc\u0edd"  # the Thai and Lao vowel am, and two Lao consonants
    "\u3131-\u3163\u3165-\u318e"  # Korean letters outside a syllable, as in ㅋㅋㅋ
    "\u0587\u0675-\u0678"  # Armenian և, and Kazakh vowels in the Arabic script
    "ªº"  # ordinal indicators: nº is not no
    "¹²³⁰⁴-⁹¼-¾⅐-⅞↉"  # 10² is not 102, and 1½ is not 11/2
    # Raised letters, as in kʷ.
    "\u02b0-\u02b8\u02e0-\u02e4\u10fc\u1d2c-\u1d61\u1d78\u1d9b-\u1dbf\u2071\u207f\u2d6f"
)


def _instead_of_nfkc() -> dict[str, str]:
    """Characters whose NFKC form would be wrong, and what each becomes instead."""
    replacements = dict.fromkeys("№\u3164\uffa0", " ")  # the last two are blank Korean letters
    # A half-width Korean letter becomes the full-width one, which NFKC would go on to respell.
    for letter in characters_between("\uffa1", "\uffdc"):
        decomposition = unicodedata.decomposition(letter)
        if decomposition:
            replacements[letter] = chr(int(decomposition.removeprefix("<narrow> "), 16))
    # A number in a circle, or with a full stop, labels an item of a list. It is a word of its own.
    for first, last in "①⑳", "⒈⒛", "⓪⓪", "㉑㉟", "㊱㊿":
        for label in characters_between(first, last):
            replacements[label] = " " + unicodedata.normalize("NFKC", label) + " "
    return replacements


# The zero of each script's decimal digits in Unicode 14.0. The other nine digits follow it.
_ZEROS = (
    "660 6f0 7c0 966 9e6 a66 ae6 b66 be6 c66 ce6 d66 de6 e50 ed0 f20 1040 1090 17e0 1810 1946 19d0"
    " 1a80 1a90 1b50 1bb0 1c40 1c50 a620 a8d0 a900 a9d0 a9f0 aa50 abf0 104a0 10d30 11066 110f0"
    " 11136 111d0 112f0 11450 114d0 11650 116c0 11730 118e0 11950 11c50 11d50 11da0 16a60 16ac0"
    " 16b50 1e140 1e2f0 1e950"
)


def _variant_characters() -> dict[int, str]:
    """Characters that mean the same as others in every language, as a table for `translate`."""
    variants = {"٫": ".", "٬": ",", "װ": "וו", "ױ": "וי", "ײ": "יי"}
    for zero in _ZEROS.split():
        for digit in range(10):
            variants[chr(int(zero, 16) + digit)] = str(digit)
    # Cherokee is written in capitals.
    for capital in characters_between("\u13a0", "\u13f5"):
        variants[capital.lower()] = capital
    return str.maketrans(variants)


# Older encodings of Malayalam, Bengali and Marathi letters: a consonant, a virama and a joiner.
_LETTERS_WITH_JOINER = {
    "ണ്": "ൺ", "ന്": "ൻ", "ര്": "ർ", "ല്": "ൽ", "ള്": "ൾ", "ക്": "ൿ", "ত্": "ৎ", "र्": "ऱ्",
}  # fmt: skip
ARABIC_LETTERS = "\u0620-\u064a\u066e-\u06d3\u06d5"
# The Arabic letters that connect to the next one. Only after these does a non-joiner show.
CONNECTING_LETTERS = (
    "\u0626\u0628\u062a-\u062e\u0633-\u063f\u0641-\u0647\u0649\u064a\u0678-\u0687\u069a-\u06bf"
    "\u06c1\u06c2\u06cc\u06ce\u06d0\u06d1"
)
# Every joiner, but for the first of a run where Persian or Sinhala spelling needs one.
_ANY_JOINER = f"[{NON_JOINER}{JOINER}]"
_NEEDLESS_JOINER = lazy_pattern(
    f"{_ANY_JOINER}"
    f"(?!(?<=[{CONNECTING_LETTERS}]{NON_JOINER}){_ANY_JOINER}*+[{ARABIC_LETTERS}])"
    f"(?!(?<=\u0dca{JOINER}){_ANY_JOINER}*+[\u0d9a-\u0dc6])"
)
# The Thai and Lao vowel am, typed as its two halves. A tone mark may stand between them.
_SPLIT_VOWELS = (
    ("\u0e4d", lazy_pattern("\u0e4d([\u0e48-\u0e4b]?)\u0e32"), "\\1\u0e33"),
    ("\u0ecd", lazy_pattern("\u0ecd([\u0ec8-\u0ecb]?)\u0eb2"), "\\1\u0eb3"),
)
_INSTEAD_OF_NFKC = _instead_of_nfkc()
_EXEMPT_FROM_NFKC = lazy_pattern(f"([{_AS_WRITTEN}{''.join(_INSTEAD_OF_NFKC)}])")
_VARIANTS = _variant_characters()
# Searching is much faster than translating, if the higher code points are one range.
_LOW_VARIANTS = "".join(chr(point) for point in _VARIANTS if point <= 0xFFFF)
_MAY_HAVE_VARIANT = lazy_pattern(f"[{_LOW_VARIANTS}\U00010000-\U0010ffff]")


def _lowercase_around_exempt(text: str) -> str:
    if not _EXEMPT_FROM_NFKC.search(text):
        return _lowercase(text)
    pieces = _EXEMPT_FROM_NFKC.split(text)
    for at, piece in enumerate(pieces):
        is_exempt = at % 2 == 1
        if is_exempt:
            pieces[at] = _INSTEAD_OF_NFKC.get(piece, piece)
        else:
            pieces[at] = _lowercase(piece)
    return "".join(pieces)


def _lowercase_as_written(text: str) -> str:
    """As `_lowercase`, but a word keeps its usual spelling, and its variants get that spelling."""
    text = _lowercase_around_exempt(text)
    if _MAY_HAVE_VARIANT.search(text):
        text = text.translate(_VARIANTS)
    if JOINER in text:
        for old, letter in _LETTERS_WITH_JOINER.items():
            text = text.replace(old + JOINER, letter)
    if JOINER in text or NON_JOINER in text:
        text = _NEEDLESS_JOINER.sub("", text)
    for first_half, halves, vowel in _SPLIT_VOWELS:
        if first_half in text:
            text = halves.sub(vowel, text)
    return text


# The form of the `words` and `whitespace` tokenisers.
CASEFOLDED = NormalForm("unicode", _casefold)
# The forms of versions 1 and 2 of the standard tokeniser.
LOWERCASE = NormalForm("unicode-standard", _lowercase)
LOWERCASE_AS_WRITTEN = NormalForm("unicode-standard-2", _lowercase_as_written, NON_JOINER + JOINER)
