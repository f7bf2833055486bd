"""Tells the three kinds of word test apart by their shape, and reads each."""

from collections import Counter
from pathlib import Path

from ri_stream.errors import InputError
from ri_stream.evaluation.table import Row, read_rows
from ri_stream.evaluation.word_tests import Analogies, Similarity, Synonyms

RATING = r"(mean|gold|human|average)?(score|sim|similarity|relatedness|rating)|simlex|humanmean"
QUESTION = r"question|word|target|stem|prompt"
RIGHT = r"(right|correct)?(answer|synonym)|right|correct|key"
WRONG = r"(wrong|incorrect)(answer)?s?|(distractor|foil|decoy|alternative|option|choice)s?|d"
OR_COMMENT = "Correct the line, or start it with '# ' to leave it out."


def read_word_test(path: Path) -> Synonyms | Similarity | Analogies:
    rows = read_rows(path)
    if rows[0].cells[0].startswith(("{", "[")):
        raise InputError(f"{path} is JSON, not a table.", "For retrieval, give the folder.")
    if any(row.cells[0].startswith(":") for row in rows):
        return _analogies(path.stem, rows)
    if synonyms := _headed_synonyms(rows):
        return _synonyms(path.stem, synonyms)
    if numeric := _numeric_columns(rows):
        return _similarity(path.stem, rows, numeric)
    if rows[0].headed(RATING) and rows[0].headed("word|term|w"):
        raise rows[0].fault("names a score, but no column holds numbers", "Add the scores.")
    return _synonyms(path.stem, rows)


def _analogies(name: str, rows: list[Row]) -> Analogies:
    section, questions, sections = None, [], []
    for row in rows:
        if row.cells[0].startswith(":"):
            section = " ".join(row.cells).lstrip(": ")
        elif section is None:
            raise row.fault("comes before the first ': section' line", OR_COMMENT)
        elif len(row.cells) != 4 or not all(row.cells):
            raise row.fault("is not the four words of an analogy", OR_COMMENT)
        else:
            questions.append(row.cells)
            sections.append(section)
    if not questions:
        raise rows[-1].fault("has no analogies under it", "Add lines of four words.")
    return Analogies(name, questions, sections)


def _headed_synonyms(rows: list[Row]) -> list[Row] | None:
    """The rows under a header of a synonym test, with their cells in the usual order."""
    header, *body = rows
    question, right, wrong = header.headed(QUESTION), header.headed(RIGHT), header.headed(WRONG)
    if not (len(question) == len(right) == 1 and wrong):
        return None
    if not body:
        raise header.fault("has no questions under it", "Add some.")
    columns = question + right + wrong
    return [Row(row.path, row.line, [row.cell(column) for column in columns]) for row in body]


def _synonyms(name: str, rows: list[Row]) -> Synonyms:
    questions = []
    for row in rows:
        word, right, wrong = row.cell(0), row.cell(1), [cell for cell in row.cells[2:] if cell]
        if not (word and right and wrong):
            raise row.fault("is not a word, its synonym and wrong answers", OR_COMMENT)
        if right in wrong:
            raise row.fault("has the right answer among the wrong ones", "List it only once.")
        questions.append([word, right, *wrong])
    return Synonyms(name, questions)


def _numeric_columns(rows: list[Row]) -> list[int]:
    """The columns in which at least half of the rows hold a number."""
    numbers = [
        column for row in rows for column in range(len(row.cells)) if row.number(column) is not None
    ]
    return sorted(column for column, count in Counter(numbers).items() if 2 * count >= len(rows))


def _similarity(name: str, rows: list[Row], numeric: list[int]) -> Similarity:
    first = rows[0]
    named = [column for column in first.headed(RATING) if column in numeric]
    # "Word 1" and "Word 2" make a header in any language.
    is_numbered = len({first.cell(0).rstrip("1"), first.cell(1).rstrip("2")}) == 1
    body = rows[bool(named) or (is_numbered and first.number(numeric[-1]) is None) :]
    width = max(len(row.cells) for row in body)
    if len(named) != 1 and numeric != [2] and (len(numeric), width) != (1, 3):
        raise body[0].fault(
            "has more columns than a word, a word and a score",
            "Add a header that names the score's column 'score', or remove the other columns.",
        )
    score = (named or numeric)[0]
    words = [column for column in range(width) if column not in numeric][:2]
    pairs, ratings = [], []
    for row in body:
        pair, rating = [row.cell(column) for column in words], row.number(score)
        if len(pair) < 2 or not all(pair) or not row.cell(score):
            raise row.fault("is not a word, a word and a score", OR_COMMENT)
        if rating is None:
            raise row.fault(
                f"has {row.cell(score)[:40]!r} for a score",
                "Write a plain number. In a header, name that column 'score'.",
            )
        if score + 1 not in numeric and row.number(score + 1) is not None:
            raise row.fault("has a score that a comma splits in two", "Use a decimal point.")
        pairs.append(pair)
        ratings.append(rating)
    _refuse_mixed_marks(body, score)
    return Similarity(name, pairs, ratings)


def _refuse_mixed_marks(rows: list[Row], column: int) -> None:
    """Beside decimal points, a comma may as well mark thousands."""
    comma = next((row for row in rows if "," in row.cell(column)), None)
    if comma and any("." in row.cell(column) for row in rows):
        raise comma.fault(
            f"has the score {comma.cell(column)}, where other lines have a point",
            "Use one decimal mark, and none for thousands.",
        )
