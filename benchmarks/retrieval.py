"""Document search beside BM25 and exact LSI. Run as `python -m benchmarks.retrieval DATA`."""

import argparse
import json
from collections import Counter
from pathlib import Path

import numpy as np

from benchmarks.indexing import indexed
from ri_stream import evaluation
from ri_stream.evaluation.retrieval import average_precision, read_retrieval
from ri_stream.evaluation.score import EvaluationScore, mean
from ri_stream.query.documents import Documents
from ri_stream.snapshot.builder.pipeline import take_snapshot
from ri_stream.snapshot.linalg.dense import normalize
from ri_stream.snapshot.reader import Snapshot
from ri_stream.snapshot.request import SnapshotRequest
from ri_stream.store.model import Edit
from ri_stream.text.tokens import Tokenizer

K1, B = 1.2, 0.75
LSI_RANK = 100  # usual for collections of this size, and better on them than the product's


def count_matrices(*groups: list[str]) -> list[np.ndarray]:
    """Texts by terms for each group. The terms are those of the first."""
    bags = [[Counter(Tokenizer().words(text)) for text in group] for group in groups]
    columns = {term: column for column, term in enumerate(sorted(set().union(*bags[0])))}
    matrices = [np.zeros((len(group), len(columns))) for group in groups]
    for matrix, group in zip(matrices, bags, strict=True):
        for row, bag in zip(matrix, group, strict=True):
            for term in bag.keys() & columns.keys():
                row[columns[term]] = bag[term]
    return matrices


def bm25(documents: np.ndarray, queries: np.ndarray) -> np.ndarray:
    holders, lengths = (documents > 0).sum(axis=0), documents.sum(axis=1, keepdims=True)
    idf = np.log(1 + (len(documents) - holders + 0.5) / (holders + 0.5))
    damping = K1 * (1 - B + B * lengths / lengths.mean())
    return queries @ (idf * documents * (K1 + 1) / (documents + damping)).T


def exact_lsi(documents: np.ndarray, queries: np.ndarray) -> np.ndarray:
    """A full SVD of rows of log(1 + tf) x IDF at length 1, cut to LSI_RANK."""
    idf = np.log(len(documents) / (documents > 0).sum(axis=0))
    matrix = normalize(np.log1p(documents) * idf)
    basis = np.linalg.svd(matrix, full_matrices=False)[2][:LSI_RANK].T
    return np.log1p(queries) * idf @ basis @ normalize(matrix @ basis).T


def compare(folder: Path) -> dict[str, EvaluationScore]:
    test = read_retrieval(folder)
    records = map(json.loads, (folder / "corpus.jsonl").read_bytes().splitlines())
    texts = {record["_id"]: record["text"] for record in records}
    row_of = {id: row for row, id in enumerate(texts)}
    counts = count_matrices(list(texts.values()), [text for text, _ in test.queries])

    def score(rows: np.ndarray) -> EvaluationScore:
        precisions = [
            average_precision(row, [row_of[id] for id in relevant], len(relevant))
            for row, (_, relevant) in zip(rows, test.queries, strict=True)
        ]
        return mean(test.name, test.kind, precisions, len(precisions))

    edits = [Edit(id, text.encode()) for id, text in texts.items() if text.strip()]
    with indexed(documents=edits) as index:
        snapshot = Snapshot(take_snapshot(index, SnapshotRequest()))
        documents, cosines = Documents(snapshot), np.full((len(test.queries), len(texts)), -2.0)
        queries = np.array([documents.vector_of(text) for text, _ in test.queries])
        cosines[:, [row_of[id] for id in documents.ids]] = queries @ documents.vectors.T
        return {
            "ri-stream": evaluation.evaluate(snapshot, test),
            "ri-stream, by cosine": score(cosines),
            "BM25": score(bm25(*counts)),
            "Exact LSI": score(exact_lsi(*counts)),
        }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    print("| Collection | Method | MAP | 95% interval | Queries |\n|---|---|---|---|---|")
    for folder in sorted((parser.parse_args().data / "retrieval").iterdir()):
        for method, score in compare(folder).items():
            interval = "{:.3f} to {:.3f}".format(*score.interval)
            queries = f"{score.covered} of {score.total}"
            print(f"| {folder.name} | {method} | {score.score:.3f} | {interval} | {queries} |")


if __name__ == "__main__":
    main()
