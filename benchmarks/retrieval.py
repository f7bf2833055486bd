"""Search beside stemmed BM25. Run as `python -m benchmarks.retrieval DATA [--teacher MODEL]`.

It measures no time. The figure is nDCG@10, with every judged-relevant document counting 1.
"""

import argparse
import json
import tempfile
from pathlib import Path

import numpy as np
from sklearn.feature_extraction.text import ENGLISH_STOP_WORDS, CountVectorizer

import ri_stream
from ri_stream.evaluation.retrieval import read_retrieval
from ri_stream.text.stemming import stems
from ri_stream.text.tokens import Tokenizer

K1 = 1.2
B = 0.75
DISCOUNTS = 1 / np.log2(np.arange(2, 12))
FRESH_EVERY = 10  # so many documents hold one that is newer than the snapshot


def ndcg(rankings, queries):
    scores = []
    for ids, (_, relevant) in zip(rankings, queries, strict=True):
        gains = sum(gain for id, gain in zip(ids, DISCOUNTS, strict=False) if id in relevant)
        scores.append(gains / DISCOUNTS[: len(relevant)].sum())
    return float(np.mean(scores))


def bm25(texts, queries):
    """With Snowball stems and scikit-learn's stop list."""

    def terms(text):
        words = Tokenizer().words(text)
        return stems([word for word in words if word not in ENGLISH_STOP_WORDS], "en")

    vectorizer = CountVectorizer(analyzer=terms, dtype=np.float64)
    counts = vectorizer.fit_transform(texts.values()).tocoo()
    lengths = np.bincount(counts.row, counts.data, len(texts))
    holders = np.bincount(counts.col)
    idf = np.log1p((len(texts) - holders + 0.5) / (holders + 0.5))
    damping = K1 * (1 - B + B * lengths[counts.row] / lengths.mean())
    counts.data = idf[counts.col] * counts.data / (counts.data + damping)
    asked = vectorizer.transform([text for text, _ in queries]).sign()
    ids = list(texts)
    return [[ids[at] for at in np.argsort(-row)[:10]] for row in (asked @ counts.T).toarray()]


def searched(index, queries, n=10, has_glossary=True, **options):
    view = index.view()
    if not has_glossary:
        view.equivalents = lambda tokens: []
    return [[hit.id for hit in view.search(text, n=n, **options).hits] for text, _ in queries]


def rank_changes(before, after, fresh):
    """How far the next snapshot moves each fresh document that was among the first ten."""
    changes = []
    for old, new in zip(before, after, strict=True):
        for rank, id in enumerate(old[:10]):
            if id in fresh:
                changes.append(abs(rank - (new.index(id) if id in new else len(new))))
    return changes


def compare(folder, work, teacher):
    queries = read_retrieval(folder).queries
    records = map(json.loads, (folder / "corpus.jsonl").read_bytes().splitlines())
    texts = {record["_id"]: record["text"] for record in records if record["text"].strip()}
    index = ri_stream.Index(work / "whole")
    index.put(texts)
    index.snapshot(teacher=teacher)
    figures = {
        "Stemmed BM25": ndcg(bm25(texts, queries), queries),
        "ri-stream": ndcg(searched(index, queries), queries),
        "Without the glossary": ndcg(searched(index, queries, has_glossary=False), queries),
        "By cosine": ndcg(searched(index, queries, by="cosine"), queries),
    }
    if teacher:
        return figures
    fresh = set(list(texts)[::FRESH_EVERY])
    index = ri_stream.Index(work / "fresh")
    index.put({id: text for id, text in texts.items() if id not in fresh})
    index.snapshot()
    index.put({id: texts[id] for id in sorted(fresh)})
    before = searched(index, queries, n=50)
    index.snapshot()
    changes = rank_changes(before, searched(index, queries, n=50), fresh)
    figures["A tenth fresh"] = ndcg(before, queries)
    figures["Mean change of a fresh rank"] = float(np.mean(changes))
    return figures


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--teacher")
    given = parser.parse_args()
    results = {}
    for folder in sorted((given.data / "retrieval").iterdir()):
        with tempfile.TemporaryDirectory() as work:
            results[folder.name] = compare(folder, Path(work), given.teacher)
    print("| |", " | ".join(results), "| Mean |")
    for method in next(iter(results.values())):
        row = [figures[method] for figures in results.values()]
        print(f"| {method} |", " | ".join(f"{each:.3f}" for each in [*row, np.mean(row)]), "|")


if __name__ == "__main__":
    main()
