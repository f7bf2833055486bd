"""Reads the three kinds of word test. A file whose kind is ambiguous is refused."""

import re
from collections import Counter
from pathlib import Path

from ri_stream.errors import InputError, UsageError
from ri_stream.evaluation.table import Row, read_rows
from ri_stream.evaluation.word_tests import Analogies, SimilarityTest, Synonyms

KINDS = (Synonyms.kind, SimilarityTest.kind, Analogies.kind)

RATING = r"(mean|gold|human|average)?(score|sim|similarity|relatedness|rating)|simlex|humanmean"
QUESTION = r"question|word|target|stem|prompt"
RIGHT = r"(right|correct)?(answer|synonym)|right|correct|key"
WRONG = r"(wrong|incorrect)(answer)?s?|(distractor|foil|decoy|alternative|option|choice)s?|d"
ANALOGY_WORD = r"(word|term|w)?[abcd]?(star)?|target|answer|expected"
SECTION = r"section|category|type|relation"
OR_COMMENT = "Correct the line, or start it with '# ' to leave it out."


def read_word_test(path: Path, kind: str | None = None) -> Synonyms | SimilarityTest | Analogies:
    if kind is not None and kind not in KINDS:
        raise UsageError(f"There is no kind of test {kind!r}.", f"Use one of {', '.join(KINDS)}.")
    rows = read_rows(path)
    if rows[0].cells[0].startswith(("{", "[")):
        raise InputError(f"{path} is JSON, not a table.", "For retrieval, give the folder.")
    match kind or _kind_of(path, rows):
        case Analogies.kind:
            return _analogies(path.stem, rows)
        case SimilarityTest.kind:
            return _similarity(path.stem, rows)
    return _synonyms(path.stem, rows)


def _kind_of(path: Path, rows: list[Row]) -> str:
    if any(row.cells[0].startswith(":") for row in rows):
        return Analogies.kind
    if _synonym_columns(rows[0]):
        return Synonyms.kind
    if _analogy_columns(rows[0]):
        return Analogies.kind
    if _numeric_columns(rows) or (
        rows[0].columns_named(RATING) and rows[0].columns_named("word|w")
    ):
        return SimilarityTest.kind
    if sum(bool(re.fullmatch(r"word ?\d", cell.lower())) for cell in rows[0].cells) > 1:
        raise rows[0].error("names neither a score nor four words", "Add the missing column.")
    width = Counter(len(row.cells) for row in rows).most_common(1)[0][0]
    # Five cells are a synonym question, or an analogy beside its section, which then repeats.
    has_sections = any(2 * len({row.cell(at) for row in rows}) <= len(rows) for at in (0, 4))
    if width != 4 and not (width == 5 and has_sections):
        return Synonyms.kind
    name = path.name.lower()
    if bool(re.search("synonym|toefl", name)) != ("analog" in name):
        return Analogies.kind if "analog" in name else Synonyms.kind
    raise InputError(
        f"The lines of {path} could be analogies or synonym questions.",
        "Give --kind analogies or --kind synonyms, or put one of these words in the file's name.",
    )


def _synonym_columns(header: Row) -> list[int]:
    """Those of the question, the right answer and the wrong ones, if this is such a header."""
    question, right, wrong = map(header.columns_named, (QUESTION, RIGHT, WRONG))
    return question + right + wrong if len(question) == len(right) == 1 and wrong else []


def _analogy_columns(header: Row) -> list[int]:
    """Those of the four words, if this is such a header."""
    columns = [at for at in header.columns_named(ANALOGY_WORD) if header.cell(at)[:1].isalpha()]
    if len(columns) != 4:
        return []
    # A spreadsheet may have them in any order.
    answer = header.columns_named("target|answer|expected")
    return sorted(columns, key=lambda at: (at in answer, header.cell(at).lower()))


def _body(rows: list[Row], columns: list[int]) -> list[Row]:
    """The rows under a header, with the given columns."""
    if len(rows) == 1:
        raise rows[0].error("has no questions under it", "Add some.")
    return [row.select(columns) for row in rows[1:]]


def _analogies(name: str, rows: list[Row]) -> Analogies:
    if columns := _analogy_columns(rows[0]):
        named = rows[0].columns_named(SECTION)
        sections = [row.cell(named[0]) if named else "" for row in rows[1:]]
        return Analogies(name, [*map(_four_words, _body(rows, columns))], sections)
    section, questions, sections = "", [], []
    for row in rows:
        if row.cells[0].startswith(":"):
            section = " ".join(row.cells).lstrip(": ")
        else:
            questions.append(_four_words(row))
            sections.append(section)
    if not questions:
        raise rows[-1].error("has no analogies under it", "Add lines of four words.")
    return Analogies(name, questions, sections)


def _four_words(row: Row) -> list[str]:
    if len(row.cells) != 4 or not all(row.cells):
        raise row.error(
            "is not the four words of an analogy",
            f"{OR_COMMENT} With more columns, head the words word1 to word4.",
        )
    return row.cells


def _synonyms(name: str, rows: list[Row]) -> Synonyms:
    columns, questions = _synonym_columns(rows[0]), []
    for row in _body(rows, columns) if columns else rows:
        word, right, wrong = row.cell(0), row.cell(1), [cell for cell in row.cells[2:] if cell]
        if not (word and right and wrong):
            raise row.error("is not a word, its synonym and wrong answers", OR_COMMENT)
        if right in wrong:
            raise row.error("has the right answer among the wrong ones", "List it only once.")
        questions.append([word, right, *wrong])
    return Synonyms(name, questions)


def _numeric_columns(rows: list[Row]) -> list[int]:
    """The columns in which at least half of the rows hold a number."""
    numbers = [
        column for row in rows for column in range(len(row.cells)) if row.number(column) is not None
    ]
    return sorted(column for column, count in Counter(numbers).items() if 2 * count >= len(rows))


def _similarity(name: str, rows: list[Row]) -> SimilarityTest:
    if not (numeric := _numeric_columns(rows)):
        raise rows[0].error("begins a table in which no column holds numbers", "Add the scores.")
    first = rows[0]
    named = [column for column in first.columns_named(RATING) if column in numeric]
    # "Word 1" and "Word 2" make a header in any language.
    is_numbered = len({first.cell(0).rstrip("1"), first.cell(1).rstrip("2")}) == 1
    body = rows[bool(named) or (is_numbered and first.number(numeric[-1]) is None) :]
    width = max(len(row.cells) for row in body)
    if len(named) != 1 and numeric != [2] and (len(numeric), width) != (1, 3):
        raise body[0].error(
            "has more columns than a word, a word and a score",
            "Add a header that names the score's column 'score', or remove the other columns.",
        )
    score = (named or numeric)[0]
    words = [column for column in range(width) if column not in numeric][:2]
    pairs, ratings = [], []
    for row in body:
        pair, rating = [row.cell(column) for column in words], row.number(score)
        if len(pair) < 2 or not all(pair) or not row.cell(score):
            raise row.error("is not a word, a word and a score", OR_COMMENT)
        if rating is None:
            raise row.error(
                f"has {row.cell(score)[:40]!r} for a score",
                "Write a plain number. In a header, name that column 'score'.",
            )
        if score + 1 not in numeric and row.number(score + 1) is not None:
            raise row.error("has a score that a comma splits in two", "Use a decimal point.")
        pairs.append(pair)
        ratings.append(rating)
    _refuse_mixed_marks(body, score)
    return SimilarityTest(name, pairs, ratings)


def _refuse_mixed_marks(rows: list[Row], column: int) -> None:
    """Beside decimal points, a comma may as well mark thousands."""
    comma = next((row for row in rows if "," in row.cell(column)), None)
    if comma and any("." in row.cell(column) for row in rows):
        raise comma.error(
            f"has the score {comma.cell(column)}, where other lines have a point",
            "Use one decimal mark, and none for thousands.",
        )
