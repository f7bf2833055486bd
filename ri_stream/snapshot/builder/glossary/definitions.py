"""Finds the definitions in a text, such as "International Monetary Fund (IMF)".

The patterns are those of Schwartz and Hearst (2003). The match of the letters is stricter than
theirs: every word of the long form, except a short one, must give its first letter.
"""

import functools
import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from ri_stream.patterns import lazy_pattern
from ri_stream.text.tokens import Tokenizer

MAX_LETTERS = 10
MAX_ANY_WORD_LENGTH = 5
MAX_LONG_WORDS = 8
MAX_LONG_CHARACTERS = 100
# A word this short, such as "of" or "and", need not give a letter.
MAX_SKIPPED_LENGTH = 3

# Without a space before them, brackets belong to code, a link or a formula.
_BRACKETS = lazy_pattern(r"\((?<=\s\()([^()\d][^()]{1,99})\)")
# The short form may be in quotes, and a remark may follow it: ("IMF"; founded in 1944).
_SHORT_FORM = lazy_pattern(r"""\s*["“'*`]*(\w[\w.&/-]{1,14})["”'*`]*\s*(?:[,;]|$)""")
_QUOTES = "\"“”'*`"
# No long form crosses these. U+FFFD stands for the break between two fields.
_CLAUSE_END = lazy_pattern(r"[()\[;:!?\ufffd]|\.(?<=\w\w\.)\s|\n\s*\n")


class AcronymDefinition(NamedTuple):
    short: str
    long: str


def find_definitions(text: str, tokenizer: Tokenizer) -> Iterator[AcronymDefinition]:
    """
    >>> list(find_definitions("The Bank of England (BoE) said", Tokenizer()))
    [AcronymDefinition(short='boe', long='bank of england')]
    """
    for brackets in _BRACKETS.finditer(text):
        start = brackets.start()
        before = text[max(start - MAX_LONG_CHARACTERS, 0) : start]
        short_form = _SHORT_FORM.match(brackets[1])
        if short_form:
            found = _long_form_first(before, short_form[1], tokenizer)
        else:
            found = _short_form_first(before, brackets[1], tokenizer)
        if found:
            yield found


def letters_of(short: str) -> str:
    return "".join(filter(str.isalnum, short))


def are_initials(letters: str, words: Sequence[str]) -> bool:
    """Whether each letter begins a word, except for the s of a plural."""
    wanted = len(letters)
    if letters.endswith("s") and words[-1].endswith("s"):
        wanted -= 1
    return _initials_used(letters, words) >= wanted


def _long_form_first(before: str, written: str, tokenizer: Tokenizer) -> AcronymDefinition | None:
    # Any word can stand in brackets, so one without a second capital must be plain initials.
    is_any_word = _capitals(written) < 2
    if not written[0].isalpha() or (is_any_word and len(written) > MAX_ANY_WORD_LENGTH):
        return None
    short = " ".join(tokenizer.words(written))
    letters = letters_of(short)
    if not 2 <= len(letters) <= MAX_LETTERS:
        return None
    words = _words_of_clause(before, written[0], tokenizer)
    best: list[str] = []
    most_initials = 0
    for size in range(1, len(words) + 1):
        initials = _initials_used(letters, words[-size:])
        # In "Organization of Petroleum Exporting Countries", "of" could give the O too.
        starts_short = bool(best) and 1 < len(best[0]) <= MAX_SKIPPED_LENGTH
        if initials > most_initials or (initials == most_initials and starts_short):
            best = words[-size:]
            most_initials = initials
    if not best:
        return None
    if is_any_word and not (len(best) > 1 and are_initials(letters, best)):
        return None
    return _if_shorter(short, best)


def _words_of_clause(before: str, initial: str, tokenizer: Tokenizer) -> list[str]:
    """The last words, from the first that can begin the long form. Tokenising is the slow step."""
    clause = _CLAUSE_END.split(before)[-1]
    tail = " ".join(clause.split()[-MAX_LONG_WORDS:])
    start = _word_starting_with(initial.lower()).search(tail)
    return tokenizer.words(tail[start.start() :])[-MAX_LONG_WORDS:] if start else []


@functools.lru_cache(256)
def _word_starting_with(letter: str) -> re.Pattern[str]:
    return re.compile(rf"(?<!\w){re.escape(letter)}", re.IGNORECASE)


def _short_form_first(before: str, inside: str, tokenizer: Tokenizer) -> AcronymDefinition | None:
    """As in "IMF (International Monetary Fund)"."""
    written = before.rstrip().rpartition(" ")[2].strip(_QUOTES)
    if written[:1].lower() != inside.lstrip(_QUOTES)[:1].lower() or len(written) > MAX_LETTERS:
        return None
    short = " ".join(tokenizer.words(written))
    letters = letters_of(short)
    if len(letters) < 2 or (len(letters) == 2 and not written.isupper()):
        return None
    words = tokenizer.words(inside)
    if not 2 <= len(words) <= MAX_LONG_WORDS or not are_initials(letters, words):
        return None
    return _if_shorter(short, words)


def _if_shorter(short: str, words: list[str]) -> AcronymDefinition | None:
    """A long form that holds its short form, as "Acme Corp (ACME)" does, defines nothing."""
    long = " ".join(words)
    if f" {short} " in f" {long} " or len(long) < len(short) + 4:
        return None
    return AcronymDefinition(short, long)


def _capitals(word: str) -> int:
    return sum(map(str.isupper, word))


def _initials_used(letters: str, words: Sequence[str]) -> int:
    """How many of the letters begin a word, in the best match. It is 0 if there is no match."""
    if not words[0].startswith(letters[0]):
        return 0

    @functools.cache
    def best_from(word_at: int, letter_at: int) -> int | None:
        if word_at == len(words):
            return 0 if letter_at == len(letters) else None
        word = words[word_at]
        results = []
        if 0 < word_at < len(words) - 1 and len(word) <= MAX_SKIPPED_LENGTH:
            results.append(best_from(word_at + 1, letter_at))
        for taken in range(1, _letters_in(word, letters[letter_at:]) + 1):
            rest = best_from(word_at + 1, letter_at + taken)
            results.append(None if rest is None else rest + 1)
        return max((result for result in results if result is not None), default=None)

    return best_from(0, 0) or 0


def _letters_in(word: str, letters: str) -> int:
    """How many of the first letters the word has in order, beginning with its own first."""
    if not letters or not word.startswith(letters[0]):
        return 0
    at = 0
    for count, letter in enumerate(letters):
        at = word.find(letter, at) + 1
        if not at:
            return count
    return len(letters)
