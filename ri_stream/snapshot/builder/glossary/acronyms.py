"""Finds short forms: those that the text defines, and those that are the initials of a phrase."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from rapidfuzz.distance import OSA

from ri_stream.glossary.pairs import EntryStatus, TermPair
from ri_stream.snapshot.builder.glossary.definitions import are_initials, letters_of
from ri_stream.snapshot.builder.glossary.limits import (
    TO_ENTER,
    TO_STAY,
    EarlierPairs,
    EvidenceLimits,
)
from ri_stream.snapshot.builder.glossary.mentions import Mentions
from ri_stream.snapshot.builder.glossary.usage import TermUsage

# The text is careful with capitals unless it has so many defined short forms, and few keep them.
MIN_FORMS_TO_JUDGE = 10
MIN_CAREFUL_SHARE = 0.3
# A phrase and a word that is so much more or less frequent are seldom the same thing.
MAX_COUNT_RATIO = 30
# Two letters are the initials of a great many phrases, so they must also follow theirs.
MIN_TIMES_AFTER = 3
MIN_TWO_LETTER_USES = 50
DISTINCT_LETTERS = 4
MOSTLY_LOWER_CASE = 0.7
STEM_LETTERS = 4


@dataclass
class LongForm:
    short: str
    long: str
    definitions: int  # the documents that define it so
    count: int = 0
    likeness: float = 0.0


def find_acronyms(
    usage: TermUsage, mentions: Mentions, phrases: Iterable[str], earlier: EarlierPairs
) -> list[TermPair]:
    defined = [
        LongForm(short, long, documents)
        for (short, long), documents in mentions.definitions.items()
        if long.partition(" ")[0] not in usage.function_words
    ]
    # A phrase may drop out of the snapshot's list, while its words are still used together.
    kept = [pair.terms[1] for pair in earlier.pairs if pair.reason == "initials"]
    initials = sorted(set(_initials([*phrases, *kept], usage)) - mentions.definitions.keys())
    undefined = _plausible([LongForm(short, long, 0) for short, long in initials], usage)

    judge = _AcronymJudge(usage, mentions, earlier)
    _add_counts(defined, usage)
    _add_likeness([*filter(judge.needs_likeness, defined), *undefined], usage)
    by_short: dict[str, list[LongForm]] = defaultdict(list)
    for form in [*defined, *undefined]:
        min_likeness = earlier.limits(form.short, form.long).initials_likeness
        if form.definitions or form.likeness >= min_likeness:
            by_short[form.short].append(form)
    short_counts = usage.term_counts(list(by_short))
    return [
        judge.pair(form, rivals, short_count)
        for rivals, short_count in zip(by_short.values(), short_counts, strict=True)
        for form in rivals
    ]


def _initials(phrases: Iterable[str], usage: TermUsage) -> Iterator[tuple[str, str]]:
    """Each phrase whose initials are a word, with or without those of its function words."""
    for phrase in phrases:
        words = phrase.split(" ")
        shorts = ["".join([word[0] for word in words])]
        if len(words) > 2:
            shorts.append("".join([word[0] for word in words if word not in usage.function_words]))
        for short in shorts:
            if short not in usage.numbers or short in usage.function_words or short in words:
                continue
            if len(short) > 1 and short.isalpha() and min(map(len, words)) > 1:
                yield short, phrase


def _plausible(forms: list[LongForm], usage: TermUsage) -> list[LongForm]:
    """Of phrases and their initials, those whose counts allow that they are the same thing."""
    times_after = usage.term_counts([f"{form.long} {form.short}" for form in forms])
    forms = [
        form
        for form, times in zip(forms, times_after, strict=True)
        if len(form.short) > 2 or times >= MIN_TIMES_AFTER
    ]
    _add_counts(forms, usage)
    return [
        form
        for form in forms
        if 1 / MAX_COUNT_RATIO <= form.count / usage.count(form.short) <= MAX_COUNT_RATIO
    ]


def _add_counts(forms: list[LongForm], usage: TermUsage) -> None:
    counts = usage.term_counts([form.long for form in forms])
    for form, count in zip(forms, counts, strict=True):
        form.count = max(count, form.definitions)


def _add_likeness(forms: list[LongForm], usage: TermUsage) -> None:
    compared = [form for form in forms if usage.known_words(form.long)]
    likeness = usage.likeness(
        [usage.numbers[form.short] for form in compared],
        [usage.known_words(form.long) for form in compared],
    )
    for form, value in zip(compared, likeness.tolist(), strict=True):
        form.likeness = value


class _AcronymJudge:
    def __init__(self, usage: TermUsage, mentions: Mentions, earlier: EarlierPairs) -> None:
        self._usage = usage
        self._earlier = earlier
        self._in_capitals = mentions.in_capitals
        defined = {short for short, _ in mentions.definitions}
        shares = [self._share_not_in_capitals(short) for short in defined & set(self._in_capitals)]
        careful = sum(share <= TO_STAY.not_in_capitals for share in shares)
        if len(shares) >= MIN_FORMS_TO_JUDGE and careful < MIN_CAREFUL_SHARE * len(shares):
            self._in_capitals = {}

    def needs_likeness(self, form: LongForm) -> bool:
        """Most short forms are used so seldom that their definitions account for that."""
        uses = self._usage.count(form.short)
        if not uses or form.short in self._usage.function_words:
            return False
        is_frequent = uses > TO_ENTER.uses_per_definition * form.definitions
        return is_frequent or self._share_not_in_capitals(form.short) >= MOSTLY_LOWER_CASE

    def pair(self, form: LongForm, rivals: list[LongForm], short_count: int) -> TermPair:
        """`rivals` are all the long forms of this short form."""
        doubt = self._doubt(form, rivals)
        reason = doubt or ("defined" if form.definitions else "initials")
        counts = max(short_count, form.definitions), form.count
        status: EntryStatus = "proposed" if doubt else "accepted"
        return TermPair((form.short, form.long), "acronym", status, reason, counts)

    def _doubt(self, form: LongForm, rivals: list[LongForm]) -> str | None:
        """Why a person has to decide, if so."""
        limits = self._earlier.limits(form.short, form.long)
        same = [each for each in rivals if _have_same_meaning(form.long, each.long)]
        likeness = max(each.likeness for each in same)
        definitions = sum(each.definitions for each in same)
        # The contexts of a long form that was seen once are those of its definition.
        if self._is_ordinary_word(form.short, likeness if form.count > 1 else 0.0, limits):
            return "ordinary word"
        weight = sum(map(_weight, same))
        if 1 - weight / sum(map(_weight, rivals)) > limits.other_meanings:
            return "ambiguous"
        uses = self._usage.count(form.short)
        if not form.definitions:
            return "two letters" if len(form.short) == 2 and uses < MIN_TWO_LETTER_USES else None

        is_explained = uses <= limits.uses_per_definition * definitions
        # The more capitals, and the more documents agree, the less likely is a second meaning.
        min_letters = DISTINCT_LETTERS if definitions == 1 else DISTINCT_LETTERS - 1
        is_distinct = len(form.short) >= min_letters and form.short in self._in_capitals
        if not (is_explained or is_distinct or likeness >= limits.defined_likeness):
            return "used otherwise"
        if form.definitions == 1 and not _is_sure_at_once(form, definitions, uses):
            return "defined once"
        return None

    def _is_ordinary_word(self, short: str, likeness: float, limits: EvidenceLimits) -> bool:
        if short in self._usage.function_words:
            return True
        share = self._share_not_in_capitals(short)
        # "bpd" is in capitals only in headlines, and yet is used just as "barrels per day" is.
        if share >= MOSTLY_LOWER_CASE and len(short) > 2:
            return likeness < limits.lower_case_likeness
        return share > limits.not_in_capitals

    def _share_not_in_capitals(self, word: str) -> float:
        """It is 0 for a word that is never in capitals, as in a text that has none."""
        in_capitals = self._in_capitals.get(word)
        if not in_capitals:
            return 0.0
        return 1 - in_capitals / max(self._usage.count(word), in_capitals)


def _weight(form: LongForm) -> int:
    return max(form.definitions, 1)


def _is_sure_at_once(form: LongForm, definitions: int, uses: int) -> bool:
    """One definition is enough for plain initials, if the short form is in use."""
    letters = letters_of(form.short)
    is_confirmed = len(letters) > 2 or definitions > 1
    return uses > 0 and is_confirmed and are_initials(letters, form.long.split(" "))


def _have_same_meaning(one: str, other: str) -> bool:
    """Whether two long forms differ only in endings, short words, spaces or a letter or two."""
    if one == other or _stems(one) == _stems(other):
        return True
    return OSA.distance(one.replace(" ", ""), other.replace(" ", ""), score_cutoff=2) <= 2


def _stems(term: str) -> list[str]:
    return [word[:STEM_LETTERS] for word in term.split(" ") if len(word) >= STEM_LETTERS] or [term]
