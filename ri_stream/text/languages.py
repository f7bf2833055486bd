"""What `--language` adds to the standard tokeniser, as a table for each version."""

import dataclasses
import re
import unicodedata
from collections.abc import Mapping
from dataclasses import dataclass, field

from ri_stream.patterns import lazy_pattern
from ri_stream.text import persian
from ri_stream.text.normal_forms import NON_JOINER

_FRENCH_ELISIONS = "[cdjlmnst]|qu|jusqu|lorsqu|puisqu|quoiqu"
_ITALIAN_ELISIONS = (
    _FRENCH_ELISIONS + "|all|dall|dell|nell|sull|coll|quell|quest|un|anch|senz|tutt|com|dov|cos|v"
)


def _elision(words: str) -> re.Pattern[str]:
    return lazy_pattern(f"({words})'(?=[aeiouyhàâäæèéêëìíîïòóôöœùúûü])")


@dataclass(frozen=True)
class Language:
    """The defaults are the rules for a language that has no entry, and for no language."""

    # Characters that are replaced in the text, before it is split.
    replacements: Mapping[str, str] = field(default_factory=dict)
    # A pattern for a space inside a word. It becomes a non-joiner before the text is split.
    affix_space: str | None = None
    # An elided word, which is split from the start of the next one.
    elision: re.Pattern[str] = field(default_factory=lambda: _elision(_FRENCH_ELISIONS))
    # Variant spellings, and what they become in a finished word.
    variants: Mapping[str, str] = field(default_factory=dict)
    # The same for what needs a pattern. Each word stands between newlines.
    variant_patterns: tuple[tuple[str, str], ...] = ()

    @property
    def respells(self) -> bool:
        return bool(self.variants or self.variant_patterns)

    def with_affixes_joined(self, text: str) -> str:
        """Each character keeps its place."""
        if self.affix_space is None:
            return text
        return re.sub(self.affix_space, NON_JOINER, text)

    def prepare(self, text: str) -> str:
        """The steps that come before the text is split."""
        for old, new in self.replacements.items():
            text = text.replace(old, new)
        return self.with_affixes_joined(text)

    def prepare_batch(self, batch: bytes) -> bytes:
        """The same for many texts in UTF-8, with other bytes between them."""
        for old, new in self.replacements.items():
            batch = batch.replace(old.encode(), new.encode())
        if self.affix_space is None:
            return batch
        text = batch.decode(errors="surrogateescape")
        return self.with_affixes_joined(text).encode(errors="surrogateescape")

    def respell(self, words: str) -> str:
        """Gives the variants of a word one spelling. Each word stands between newlines."""
        for old, new in self.variants.items():
            words = words.replace(old, new)
        for pattern, replacement in self.variant_patterns:
            words = re.sub(pattern, replacement, words)
        return words


def _pairs(old: str, new: str) -> dict[str, str]:
    return dict(zip(old, new, strict=True))


def _vietnamese_tones() -> dict[str, str]:
    """Of two accepted places for the tone mark, as in hòa and hoà, the second is taken."""
    variants = {}
    for tone in "\u0300\u0301\u0303\u0309\u0323":
        for start, vowel in ("o", "a"), ("o", "e"), ("u", "y"), ("qu", "a"):
            old = unicodedata.normalize("NFC", start + tone + vowel)
            variants[old] = unicodedata.normalize("NFC", start + vowel + tone)
    return variants


# I is the capital of ı, and an apostrophe separates a name from its suffix.
_TURKIC = Language(replacements={"I": "ı", "'": " ", "’": " "})

LANGUAGES_1 = {
    "az": _TURKIC,
    "it": Language(elision=_elision(_ITALIAN_ELISIONS)),
    "tr": _TURKIC,
}

# Arabic keyboards have other characters for kaf and yeh than Persian ones.
_PERSIAN_KAF_AND_YEH = _pairs("كيى", "کیی")
# An acute or a grave accent marks the stress. Only е and и have a character with the grave.
_ACUTE_STRESS = {"\u0301": ""}
_STRESS = _ACUTE_STRESS | {"\u0300": ""} | _pairs("ѐѝ", "еи")
_MODIFIER_APOSTROPHE = (("[ʻʼ](?<!\n.)(?!\n)", "'"),)
# The Icelandic eth and the d with a stroke have capitals that look the same.
_D_WITH_STROKE = {"ð": "đ"}
# The dot under a Hindi consonant of a loan word is mostly left out.
_NUKTA = {consonant + "\u093c": consonant for consonant in "कखगजफ"}

LANGUAGES_2 = LANGUAGES_1 | {
    "ar": Language(variants=_pairs("کیىأإآٱة", "كييااااه")),
    "az": dataclasses.replace(_TURKIC, variants=_pairs("әǝș", "əəş")),
    "be": Language(variants=_STRESS, variant_patterns=_MODIFIER_APOSTROPHE),
    "bg": Language(variants=_ACUTE_STRESS | {"\u0300": ""}),
    "bs": Language(variants=_D_WITH_STROKE),
    "el": Language(variants=_pairs("άέήίόύώΐΰ", "αεηιουωϊϋ")),
    "fa": Language(
        affix_space=persian.AFFIX_SPACE,
        variants=_PERSIAN_KAF_AND_YEH | _pairs("ۀةہأإ", "هههاا"),
        variant_patterns=persian.MISSING_NON_JOINERS,
    ),
    "fr": Language(variants={"œ": "oe"}),
    "hi": Language(variants=_NUKTA | {"\u0901": "\u0902"}),
    "hr": Language(variants=_D_WITH_STROKE),
    "hy": Language(variants={"եւ": "և", "եվ": "և"}),
    "is": Language(variants={"đ": "ð"}),
    "ku": Language(variants=_PERSIAN_KAF_AND_YEH),
    "lo": Language(variants={"ຫນ": "ໜ", "ຫມ": "ໝ", "ເເ": "ແ"}),
    "ps": Language(variants=_pairs("كىگ", "کیګ")),
    "ro": Language(variants=_pairs("şţ", "șț")),
    "ru": Language(variants=_STRESS | {"ё": "е"}),
    "sr": Language(variants=_ACUTE_STRESS | _D_WITH_STROKE),
    "th": Language(variants={"เเ": "แ"}),
    "tr": dataclasses.replace(_TURKIC, variants={"ș": "ş"}),
    "uk": Language(variants=_STRESS, variant_patterns=_MODIFIER_APOSTROPHE),
    "ur": Language(variants=_PERSIAN_KAF_AND_YEH | _pairs("هة", "ہۃ")),
    "uz": Language(variant_patterns=_MODIFIER_APOSTROPHE),
    "vi": Language(variants=_D_WITH_STROKE | _vietnamese_tones()),
}
