"""Scores vectors on synonyms, similarity, analogies and retrieval."""

from pathlib import Path
from typing import TypeAlias

from ri_stream.evaluation.retrieval import Retrieval, read_retrieval
from ri_stream.evaluation.score import EvaluationScore
from ri_stream.evaluation.word_files import read_word_test
from ri_stream.evaluation.word_tests import Analogies, SimilarityTest, Synonyms
from ri_stream.snapshot.vectors import WordVectors

__all__ = ["EvaluationScore", "TestSet", "evaluate", "load"]

TestSet: TypeAlias = Synonyms | SimilarityTest | Analogies | Retrieval


def load(path: Path | str, kind: str | None = None) -> TestSet:
    """Reads a test, and names it after its path. A file's shape usually tells its `kind`."""
    path = Path(path)
    return read_retrieval(path) if path.is_dir() else read_word_test(path, kind)


def evaluate(vectors: WordVectors, test_set: TestSet) -> EvaluationScore:
    return test_set.score(vectors)
