"""Do topics keep their ids as an index grows? Run as `python -m benchmarks.topics DATA`.

Half of a corpus is ingested, and then a tenth at a time, with a snapshot after each. A topic is
kept if the next snapshot has its id, with more than half of its documents. The fit is the mean
cosine of a document with its topic's centre, as a share of that of topics found without a history.
"""

import argparse
import random
import shutil
import statistics
import tempfile
from pathlib import Path

from benchmarks.stories import streams
from ri_stream import Index, View

TENTHS = range(5, 11)
COUNTS = (10, 30)


def members(view, k):
    return {topic.id: view.topic(topic.id, k, topic.size) for topic in view.topics(k, 1)}


def kept_share(before, after):
    kept = 0
    for id, hits in before.items():
        later = {hit.id for hit in after.get(id, ())}
        kept += sum(hit.id in later for hit in hits) > len(hits) / 2
    return kept / len(before)


def fit(topics):
    return statistics.mean(hit.score for hits in topics.values() for hit in hits)


def trial(title, documents, work):
    index = Index(work / "index", period="day")
    with_history = {k: [] for k in COUNTS}
    without = {k: [] for k in COUNTS}
    done = 0
    for tenths in TENTHS:
        end = len(documents) * tenths // 10
        streams.put(index, documents[done:end])
        done = end
        snapshot = index.snapshot()
        # Copies, since without its index a view reads no text, and alone it has no history.
        among_others = shutil.copytree(snapshot.path, work / "snapshots" / snapshot.name)
        alone = shutil.copytree(snapshot.path, work / snapshot.name)
        for k in COUNTS:
            with_history[k].append(members(View.open(among_others), k))
            without[k].append(members(View.open(alone), k))
    for k in COUNTS:
        cells = [
            statistics.mean(map(kept_share, steps, steps[1:]))
            for steps in (with_history[k], without[k])
        ]
        cells.append(fit(with_history[k][-1]) / fit(without[k][-1]))
        print(f"| {title} | {k} | {' | '.join(f'{cell:.1%}' for cell in cells)} |", flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    given = parser.parse_args()
    questions = streams.read(given.data / "labelled/banking77.jsonl.gz")
    random.Random(0).shuffle(questions)
    corpora = {
        "Reuters": streams.reuters(given.data),
        "banking77": [{**each, "time": streams.START} for each in questions],
    }
    print("| Corpus | Topics | Kept | Kept without a history | Fit |\n|---|---|---|---|---|")
    for title, documents in corpora.items():
        with tempfile.TemporaryDirectory() as work:
            trial(title, documents, Path(work))


if __name__ == "__main__":
    main()
