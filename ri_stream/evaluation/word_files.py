"""Reads the three kinds of word test. A file whose kind is ambiguous is refused."""

import re
from collections import Counter
from pathlib import Path

from ri_stream.errors import InputError
from ri_stream.evaluation.table import Row, read_rows
from ri_stream.evaluation.word_tests import Analogies, SimilarityTest, Synonyms

# Patterns for the headings of columns, of which only the letters count.
RATING = r"(mean|gold|human|average)?(score|sim|similarity|relatedness|rating)|simlex|humanmean"
QUESTION = r"question|word|target|stem|prompt"
RIGHT = r"(right|correct)?(answer|synonym)|right|correct|key"
WRONG = r"(wrong|incorrect)(answer)?s?|(distractor|foil|decoy|alternative|option|choice)s?|d"
ANALOGY_WORD = r"(word|term|w)?[abcd]?(star)?|target|answer|expected"
SECTION = r"section|category|type|relation"
OR_COMMENT = "Correct the line, or start it with '# ' to leave it out."


def read_word_test(path: Path, kind: str | None) -> Synonyms | SimilarityTest | Analogies:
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
    first = rows[0]
    if any(_is_section(row) for row in rows):
        return Analogies.kind
    if _synonym_columns(first):
        return Synonyms.kind
    if _analogy_columns(first):
        return Analogies.kind
    has_similarity_header = first.columns_named(RATING) and first.columns_named("word|w")
    if has_similarity_header or _numeric_columns(rows):
        return SimilarityTest.kind
    numbered_words = [cell for cell in first.cells if re.fullmatch(r"word ?\d", cell.lower())]
    if len(numbered_words) > 1:
        raise first.error("names neither a score nor four words", "Add the missing column.")
    if not _could_be_analogies(rows):
        return Synonyms.kind
    return _kind_from_name(path)


def _is_section(row: Row) -> bool:
    return row.cells[0].startswith(":")


def _could_be_analogies(rows: list[Row]) -> bool:
    widths = Counter(len(row.cells) for row in rows)
    usual_width, _ = widths.most_common(1)[0]
    if usual_width != 5:
        return usual_width == 4
    # Five cells are a synonym question, or an analogy beside its section, which then repeats.
    for column in (0, 4):
        distinct = {row.cell(column) for row in rows}
        if len(distinct) <= len(rows) / 2:
            return True
    return False


def _kind_from_name(path: Path) -> str:
    name = path.name.lower()
    says_synonyms = "synonym" in name or "toefl" in name
    says_analogies = "analog" in name
    if says_synonyms == says_analogies:
        raise InputError(
            f"The lines of {path} could be analogies or synonym questions.",
            "Give --kind analogies or --kind synonyms, or put one of these words in the file's"
            " name.",
        )
    return Analogies.kind if says_analogies else Synonyms.kind


def _synonym_columns(header: Row) -> list[int]:
    """Those of the question, the right answer and the wrong ones, if this is such a header."""
    question = header.columns_named(QUESTION)
    right = header.columns_named(RIGHT)
    wrong = header.columns_named(WRONG)
    if len(question) != 1 or len(right) != 1 or not wrong:
        return []
    return question + right + wrong


def _analogy_columns(header: Row) -> list[int]:
    """Those of the four words, if this is such a header."""
    columns = [at for at in header.columns_named(ANALOGY_WORD) if header.cell(at)[:1].isalpha()]
    if len(columns) != 4:
        return []
    # A spreadsheet may have them in any order. The answer comes last.
    answer = header.columns_named("target|answer|expected")
    return sorted(columns, key=lambda at: (at in answer, header.cell(at).lower()))


def _body(rows: list[Row], columns: list[int]) -> list[Row]:
    """The rows under a header, with the given columns."""
    if len(rows) == 1:
        raise rows[0].error("has no questions under it", "Add some.")
    return [row.select(columns) for row in rows[1:]]


def _analogies(name: str, rows: list[Row]) -> Analogies:
    columns = _analogy_columns(rows[0])
    if columns:
        return _analogies_with_header(name, rows, columns)
    section = ""
    questions = []
    sections = []
    for row in rows:
        if _is_section(row):
            section = " ".join(row.cells).lstrip(": ")
        else:
            questions.append(_four_words(row))
            sections.append(section)
    if not questions:
        raise rows[-1].error("has no analogies under it", "Add lines of four words.")
    return Analogies(name, questions, sections)


def _analogies_with_header(name: str, rows: list[Row], columns: list[int]) -> Analogies:
    questions = [_four_words(row) for row in _body(rows, columns)]
    sections = [""] * len(questions)
    section_columns = rows[0].columns_named(SECTION)
    if section_columns:
        sections = [row.cell(section_columns[0]) for row in rows[1:]]
    return Analogies(name, questions, sections)


def _four_words(row: Row) -> list[str]:
    if len(row.cells) != 4 or not all(row.cells):
        raise row.error(
            "is not the four words of an analogy",
            f"{OR_COMMENT} With more columns, head the words word1 to word4.",
        )
    return row.cells


def _synonyms(name: str, rows: list[Row]) -> Synonyms:
    columns = _synonym_columns(rows[0])
    if columns:
        rows = _body(rows, columns)
    questions = []
    for row in rows:
        word = row.cell(0)
        right = row.cell(1)
        wrong = [cell for cell in row.cells[2:] if cell]
        if not (word and right and wrong):
            raise row.error("is not a word, its synonym and wrong answers", OR_COMMENT)
        if right in wrong:
            raise row.error("has the right answer among the wrong ones", "List it only once.")
        questions.append([word, right, *wrong])
    return Synonyms(name, questions)


def _numeric_columns(rows: list[Row]) -> list[int]:
    """The columns in which at least half of the rows hold a number."""
    numbers: Counter[int] = Counter()
    for row in rows:
        numbers.update(at for at in range(len(row.cells)) if row.number(at) is not None)
    return sorted(column for column, count in numbers.items() if count >= len(rows) / 2)


def _similarity(name: str, rows: list[Row]) -> SimilarityTest:
    first = rows[0]
    numeric = _numeric_columns(rows)
    if not numeric:
        raise first.error("begins a table in which no column holds numbers", "Add the scores.")
    named = [column for column in first.columns_named(RATING) if column in numeric]
    # "Word 1" and "Word 2" make a header in any language.
    is_numbered = first.cell(0).rstrip("1") == first.cell(1).rstrip("2")
    has_header = bool(named) or (is_numbered and first.number(numeric[-1]) is None)
    body = rows[1:] if has_header else rows

    width = max(len(row.cells) for row in body)
    has_one_number = numeric == [2] or (len(numeric) == 1 and width == 3)
    if len(named) != 1 and not has_one_number:
        raise body[0].error(
            "has more columns than a word, a word and a score",
            "Add a header that names the score's column 'score', or remove the other columns.",
        )
    score_column = named[0] if named else numeric[0]
    word_columns = [column for column in range(width) if column not in numeric][:2]

    pairs = []
    ratings = []
    for row in body:
        pair = [row.cell(column) for column in word_columns]
        if len(pair) < 2 or not all(pair) or not row.cell(score_column):
            raise row.error("is not a word, a word and a score", OR_COMMENT)
        pairs.append(pair)
        ratings.append(_rating(row, score_column, numeric))
    _refuse_mixed_marks(body, score_column)
    return SimilarityTest(name, pairs, ratings)


def _rating(row: Row, column: int, numeric_columns: list[int]) -> float:
    rating = row.number(column)
    if rating is None:
        raise row.error(
            f"has {row.cell(column)[:40]!r} for a score",
            "Write a plain number. In a header, name that column 'score'.",
        )
    following = column + 1
    if following not in numeric_columns and row.number(following) is not None:
        raise row.error("has a score that a comma splits in two", "Use a decimal point.")
    return rating


def _refuse_mixed_marks(rows: list[Row], column: int) -> None:
    """Beside decimal points, a comma may as well mark thousands."""
    comma = next((row for row in rows if "," in row.cell(column)), None)
    if comma and any("." in row.cell(column) for row in rows):
        raise comma.error(
            f"has the score {comma.cell(column)}, where other lines have a point",
            "Use one decimal mark, and none for thousands.",
        )
