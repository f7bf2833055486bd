"""Scores vectors on synonyms, similarity, analogies, retrieval and labelled texts."""

from pathlib import Path
from typing import TypeAlias

from ri_stream.errors import UsageError
from ri_stream.evaluation.labelled import LabelledTexts
from ri_stream.evaluation.labelled_files import is_labelled, read_labelled
from ri_stream.evaluation.retrieval import Retrieval, read_retrieval
from ri_stream.evaluation.score import EvaluationScore
from ri_stream.evaluation.word_files import read_word_test
from ri_stream.evaluation.word_tests import Analogies, SimilarityTest, Synonyms
from ri_stream.snapshot.vectors import WordVectors

__all__ = ["KINDS", "EvaluationScore", "TestSet", "evaluate", "load"]

TestSet: TypeAlias = Synonyms | SimilarityTest | Analogies | Retrieval | LabelledTexts
# Those of a file. A folder is always a test of retrieval.
KINDS = (Synonyms.kind, SimilarityTest.kind, Analogies.kind, LabelledTexts.kind)


def load(path: Path | str, kind: str | None = None) -> TestSet:
    """Reads a test, and names it after its path. A file's shape usually tells its `kind`."""
    path = Path(path)
    if path.is_dir():
        return read_retrieval(path)
    if kind is not None and kind not in KINDS:
        raise UsageError(f"There is no kind of test {kind!r}.", f"Use one of {', '.join(KINDS)}.")
    if kind == LabelledTexts.kind or (kind is None and path.is_file() and is_labelled(path)):
        return read_labelled(path)
    return read_word_test(path, kind)


def evaluate(vectors: WordVectors, test_set: TestSet) -> EvaluationScore:
    return test_set.score(vectors)
