"""Mean average precision of document search, on a folder in BEIR's layout."""

import json
from collections.abc import Container, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import ClassVar

import numpy as np

from ri_stream.errors import InputError
from ri_stream.evaluation.score import EvaluationScore, mean
from ri_stream.evaluation.table import Row, read_lines, read_rows
from ri_stream.query.search.answer import rank
from ri_stream.query.search.fresh import collection_of
from ri_stream.query.search.parsing import parse_query
from ri_stream.query.view import View
from ri_stream.snapshot.reader import Snapshot
from ri_stream.snapshot.vectors import WordVectors

JUDGMENTS = ("qrels.tsv", "qrels/test.tsv")
HEADINGS = ("query(id)?|qid", "(corpus|doc|document)(id)?", "score|relevance|rel|grade")


@dataclass(frozen=True)
class Retrieval:
    kind: ClassVar[str] = "retrieval"
    name: str
    queries: list[tuple[str, set[str]]]  # a text, and the ids that are relevant to it

    def score(self, vectors: WordVectors) -> EvaluationScore:
        """A query is covered if it has a known term, and one of its documents is there."""
        precisions = []
        if isinstance(vectors, Snapshot) and vectors.info.documents:
            view = View.of(vectors)
            collection = collection_of(vectors, vectors.settings)
            for text, relevant in self.queries:
                query = parse_query(collection, None, text, view.equivalents)
                present = {collection.row_of(id) for id in relevant} - {None}
                if present and (query.keywords.keys() or query.vector is not None):
                    ranked = rank(collection, query, collection.is_current)
                    is_relevant = [row in present for row in ranked]
                    precisions.append(average_precision(is_relevant, len(relevant)))
        return mean(self.name, self.kind, precisions, len(self.queries))


def average_precision(is_relevant: Sequence[bool], relevant: int) -> float:
    """Over a whole ranking. A relevant document that is not in it scores 0."""
    ranks = np.flatnonzero(is_relevant) + 1
    found = np.arange(1, len(ranks) + 1)
    return float((found / ranks).sum() / relevant)


def read_retrieval(folder: Path) -> Retrieval:
    judgments = next((folder / name for name in JUDGMENTS if (folder / name).exists()), None)
    if judgments is None or not (folder / "queries.jsonl").exists():
        raise InputError(
            f"{folder} is a folder without queries.jsonl and qrels.tsv.",
            "Give a retrieval test's folder, or name the test files in it.",
        )
    texts = _queries(folder / "queries.jsonl")
    relevant = _relevant_ids(judgments, texts)
    return Retrieval(folder.resolve().name, [(texts[id], ids) for id, ids in relevant.items()])


def _relevant_ids(judgments: Path, queries: Container[str]) -> dict[str, set[str]]:
    """For each query's id, those of its relevant documents."""
    rows = read_rows(judgments)
    named = [column for pattern in HEADINGS for column in rows[0].columns_named(pattern)[:1]]
    has_header = len(named) == 3
    query, document, grade = named if has_header else range(3)
    body = rows[1:] if has_header else rows
    relevant: dict[str, set[str]] = {}
    for row in body:
        value = row.number(grade)
        is_whole = row.cell(query) and row.cell(document) and (has_header or len(row.cells) == 3)
        if value is None or not is_whole:
            raise row.error(
                "is not a query's id, a document's id and a grade",
                "Correct it. A header names the columns query-id, corpus-id and score.",
            )
        if row.cell(query) not in queries:
            raise row.error(
                f"has the id {row.cell(query)[:40]!r}, which queries.jsonl lacks",
                "Correct it, or add the query.",
            )
        if value > 0:
            relevant.setdefault(row.cell(query), set()).add(row.cell(document))
    if not relevant:
        raise InputError(f"{judgments} has no relevant document.", "Give some a grade above 0.")
    return relevant


def _queries(path: Path) -> dict[str, str]:
    texts = {}
    for number, line in read_lines(path).items():
        row = Row(path, number, [])
        try:
            record = json.loads(line)
            id = record["_id"]
            text = record["text"]
        except (ValueError, KeyError, TypeError, RecursionError):
            id = text = None
        if type(id) not in (str, int) or not isinstance(text, str):
            raise row.error('is not a JSON object with an "_id" and a "text"', "Correct it.")
        if str(id).strip() in texts:
            raise row.error("repeats an id", "Give each query its own.")
        texts[str(id).strip()] = text
    return texts
