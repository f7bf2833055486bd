"""The standard tokeniser: its versions, and how it splits text without markup into terms.

Tokens are part of an index's digest, so a released version never changes. A better rule goes into
a new entry of `VERSIONS`. No rule here looks past a space, so a text can be split chunk by chunk.
"""

import functools
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass

from ri_stream.patterns import lazy_pattern
from ri_stream.text.characters import kind_table
from ri_stream.text.chat_markup import CHAT_MARKUP, TOPIC_MARKUP
from ri_stream.text.languages import LANGUAGES_1, LANGUAGES_2, Language
from ri_stream.text.markup import DOCUMENT_MARKUP, Markup, visible_text
from ri_stream.text.normal_forms import (
    JOINER,
    LOWERCASE,
    LOWERCASE_AS_WRITTEN,
    NON_JOINER,
    NormalForm,
)

# The ASCII characters at which the scanner may need these rules.
SPECIAL_ASCII = "\"#&'+./@"

# Emoji. Whole blocks are listed, so that emoji of later Unicode versions are terms too.

_PICTURE = (
    "[\u231a\u231b\u23e9-\u23f3\u23f8-\u23fa\u2600-\u2767\u2795-\u2797\u27a1\u27b0\u27bf"
    "\u2b05-\u2b07\u2b1b\u2b1c\u2b50\u2b55\U0001f004\U0001f0cf\U0001f170\U0001f171\U0001f17e"
    "\U0001f17f\U0001f18e\U0001f191-\U0001f19a\U0001f300-\U0001f64f\U0001f680-\U0001f6ff"
    "\U0001f7e0-\U0001f7ff\U0001f90c-\U0001f9ff\U0001fa70-\U0001faff]"
)
# A picture with its variation selector, skin tone or tags.
_MODIFIED_PICTURE = f"{_PICTURE}[\ufe0e\ufe0f\U0001f3fb-\U0001f3ff\U000e0020-\U000e007f]*+"
_FLAG = "[\U0001f1e6-\U0001f1ff]{1,2}"
_KEYCAP = "[0-9#*]\ufe0f?\u20e3"
EMOJI = lazy_pattern(f"({_MODIFIED_PICTURE}(?:{JOINER}{_MODIFIED_PICTURE})*+|{_FLAG}|{_KEYCAP})")

# Links and mail addresses

_COMMON_DOMAINS = "com|org|net|edu|gov|info|io|co|ly|me|be|gl|tv|de|uk|fr|ru"
_LINK_START = (
    r"(?:https?://"
    r"|(?<![a-z0-9])(?:[a-z][a-z0-9+]{1,15}://|www\.)"
    rf"|(?<![\w.-])(?:[a-z0-9-]++\.)+(?-i:{_COMMON_DOMAINS})/)"
)
# In version 1, a link ends at a space, a quote, an angle bracket, a symbol or an East Asian script.
_LINK_REST_1 = "[!#-;=?-~\u00a1-\u167f\u1681-\u1fff]*+"
# In version 2 it also ends at a script without spaces, at another script straight after an ASCII
# letter or digit, and at a bar or a square bracket that is no part of an IPv6 host or a query.
_LATIN = "[!#-;=@-Z\\\\^-{}~\u00c0-\u036f\u1e00-\u1eff]"
_OTHER_SCRIPT = (
    "[\u0370-\u060b\u0620-\u06d3\u06d5-\u0963\u0966-\u0dff\u10a0-\u10ff\u1200-\u167f\u1f00-\u1fff]"
)
_LINK_TEXT = f"(?:{_LATIN}++|(?<![a-z0-9]){_OTHER_SCRIPT}++)"
_IPV6_HOST = r"(?<=//)\[[0-9a-f:.]++\]"
_QUERY = rf"\?(?:{_LINK_TEXT}|[?|]|\[{_LINK_TEXT}*+\])*+"
_LINK_REST_2 = f"(?:{_IPV6_HOST})?+{_LINK_TEXT}*+(?:{_QUERY})?+"

_IN_MAILBOX = "[\\w.+%\u00c0-\u052f-]"
_ADDRESS = lazy_pattern(
    rf"(?:mailto:|(?P<mention>@)|(?<!{_IN_MAILBOX}))(?P<mailbox>{_IN_MAILBOX}++)"
    r"@(?:[\w-]++\.)+[a-z]{2,}",
    re.ASCII | re.IGNORECASE,
)

# Words

# A full stop before a capital and a small letter, except in .Net.
_SENTENCE_END = lazy_pattern(r"\.(?=[A-Z][a-z])(?!Net(?![A-Za-z]))")

# Characters of normalised text that belong to the word around them, in version 2.
_LATIN_LETTER = "a-z\u00df-\u024f"
_NOT_IN_WORD = f"(?<![0-9{_LATIN_LETTER}])"
_INSIDE_WORD_2 = lazy_pattern(
    # An ampersand between abbreviations, as in AT&T, but not as in ?a=b&c=d.
    f"&(?:(?<={_NOT_IN_WORD}[a-z]&)|(?<={_NOT_IN_WORD}[a-z]{{2}}&)|(?<={_NOT_IN_WORD}[a-z]{{3}}&))"
    f"(?=[a-z]{{1,2}}+(?![={_LATIN_LETTER}]))"
    # The Catalan l·l.
    "|·(?<=l·)(?=l)"
    # The normal form has kept only the joiners that spelling needs.
    f"|{NON_JOINER}|{JOINER}"
)

# These patterns match the kinds of a text's characters. H is a Hebrew letter, and the punctuation
# that they name is its own kind.
_OWN_KINDS = '"#+,.@_'
# Letters or digits, and the punctuation after them if the word goes on across it.
_LETTERS = r'[LH][LHM]*+(?:Q(?=[LH])|[._](?=[LHD])|(?<=H)"(?=H))?+'
_DIGITS = r"D[DM]*+(?:[._](?=[LHD])|,(?=DDD(?!D)))?+"
_TERM = lazy_pattern(
    r"L#(?![LH])"  # C#
    rf"|(?:{_LETTERS}|{_DIGITS})++(?:(?<=L)\+\+(?!\+))?+"  # a word, or C++
    r"|AM*+"  # a Han or Hiragana character
    rf"|(?<![LHDM])[#@](?=[LHA])(?:{_LETTERS}|{_DIGITS}|AM*+)++"  # a hashtag or a mention
)

# The scanner can split normalised text in which this finds nothing.
_MAY_NEED_RULE = lazy_pattern(r"""["#&'+/@·]|\.(?:[^.\u3041-\u9fff]|(?<=www\.))""")


@dataclass(frozen=True, eq=False)
class StandardRules:
    """All that differs between the versions."""

    markup: tuple[Markup, ...]
    link: re.Pattern[str]
    normal_form: NormalForm
    inside_word: re.Pattern[str] | None
    languages: Mapping[str, Language]

    def visible_text(self, text: str) -> str:
        for rules in self.markup:
            text = visible_text(text, rules)
        return text

    def plain_form(self, text: str) -> str | None:
        """The normalised text, if it needs no other rule, so that the scanner can split it."""
        if text.isascii() or _MAY_NEED_RULE.search(text) or EMOJI.search(text):
            return None
        normalized = self.normal_form.apply(text)
        if _MAY_NEED_RULE.search(normalized):
            return None
        return normalized

    def terms(self, text: str, language: Language) -> Iterator[str]:
        """The terms of a text that has no markup, and that the language has prepared."""
        if "." in text or "://" in text:
            text = self.link.sub(" ", text)
            if "@" in text:
                text = _ADDRESS.sub(_mention_only, text)
            text = _SENTENCE_END.sub(" ", text)

        pieces = [text] if text.isascii() else EMOJI.split(text)
        for at, piece in enumerate(pieces):
            is_emoji = at % 2 == 1
            if is_emoji:
                yield piece.replace("\ufe0f", "").replace("\ufe0e", "")
            elif piece:
                yield from self._words(self.normal_form.apply(piece), language)

    def _words(self, text: str, language: Language) -> Iterator[str]:
        kinds = self._kinds_of(text)
        has_apostrophe = "'" in text
        for match in _TERM.finditer(kinds):
            start, end = match.span()
            while has_apostrophe:
                elided = language.elision.match(text, start, end)
                if elided is None:
                    break
                yield elided[1]
                start = elided.end()

            word = text[start:end]
            if word == "net" and _follows_single_dot(kinds, start):
                yield ".net"
            elif word[-1] == "σ" and len(word) > 1:
                yield word[:-1] + "ς"
            else:
                yield word

    def _kinds_of(self, text: str) -> str:
        if self.inside_word is not None and ("&" in text or not text.isascii()):
            # A word goes on across a combining mark, so one stands in for such a character.
            text = self.inside_word.sub("\u0301", text)
        return text.translate(_kind_table())


VERSIONS = {
    1: StandardRules(
        markup=(DOCUMENT_MARKUP,),
        link=lazy_pattern(_LINK_START + _LINK_REST_1, re.ASCII | re.IGNORECASE),
        normal_form=LOWERCASE,
        inside_word=None,
        languages=LANGUAGES_1,
    ),
    2: StandardRules(
        markup=(CHAT_MARKUP, DOCUMENT_MARKUP, TOPIC_MARKUP),
        link=lazy_pattern(_LINK_START + _LINK_REST_2, re.ASCII | re.IGNORECASE),
        normal_form=LOWERCASE_AS_WRITTEN,
        inside_word=_INSIDE_WORD_2,
        languages=LANGUAGES_2,
    ),
}
NEWEST_VERSION = max(VERSIONS)


def _mention_only(address: re.Match[str]) -> str:
    """An address is dropped. Of @user@host.example, the mention stays."""
    if address["mention"]:
        return f" @{address['mailbox']} "
    return " "


def _follows_single_dot(text: str, at: int) -> bool:
    return text.endswith(".", 0, at) and not text.endswith("..", 0, at)


@functools.cache
def _kind_table() -> str:
    """The kinds that `_TERM` matches."""
    common = kind_table()
    ascii_kinds = list(common[:128])
    for character in _OWN_KINDS:
        ascii_kinds[ord(character)] = character
    alef, tav = ord("א"), ord("ת")
    hebrew_kinds = "H" * (tav + 1 - alef)
    return "".join(ascii_kinds) + common[128:alef] + hebrew_kinds + common[tav + 1 :]
