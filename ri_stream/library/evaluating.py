"""`evaluate`."""

import logging
import os

from ri_stream import evaluation
from ri_stream.progress import Progress, silent
from ri_stream.query.view import View
from ri_stream.snapshot.vectors import WordVectors

log = logging.getLogger(__name__)


def evaluate(
    vectors: WordVectors | str | os.PathLike[str],
    *tests: str | os.PathLike[str],
    kind: str | None = None,
    thresholded: bool = False,
    progress: Progress = silent,
) -> list[evaluation.EvaluationScore]:
    """Scores vectors on tests, as `ri-stream eval` does. It returns a score for each test.

    Args:
        vectors: A `Snapshot`, or the path of a snapshot, an index or a word2vec file.
        tests: The paths of test files, or of retrieval folders.
        kind: The files' kind, where their shape is ambiguous.
        thresholded: Score the vectors of -1, 0 and +1.

    Raises:
        RiStreamError: A test or the vectors cannot be read.

    >>> _ = Path("synonyms.txt").write_text("cat dog fuel\\n")
    >>> ri_stream.evaluate(vectors, "synonyms.txt")[0].score
    1.0
    """
    test_sets = [evaluation.load(os.fspath(path), kind) for path in tests]
    progress("Opening the vectors", 0, None)
    view = View.of(vectors) if isinstance(vectors, WordVectors) else View.open(vectors)
    word_vectors = view.word_vectors(thresholded)
    scores = []
    for done, test_set in enumerate(test_sets):
        progress(test_set.name, done, len(test_sets))
        score = evaluation.evaluate(word_vectors, test_set)
        if score.score is None:
            needs = "documents, with the same ids" if score.kind == "retrieval" else "words"
            log.warning("%s has no score: the vectors hold too few of its %s.", score.name, needs)
        scores.append(score)
    return scores
