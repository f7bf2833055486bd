"""From ten million words to vectors, and the snapshot after 1% more text."""

from pathlib import Path

from benchmarks.speed.baselines import gensim_seconds
from benchmarks.speed.corpora import Corpora
from benchmarks.speed.measure import RI_STREAM, fresh, in_turns, ingesting, timed


def snapshots(corpora: Corpora, rounds: int) -> dict[str, float]:
    """Returns the median seconds of each step."""
    index = corpora.work / "index"
    grown = corpora.work / "grown"
    text = corpora.wiki_10m()

    def snapshot(of: Path, cores: int) -> float:
        out = fresh(corpora.work / "snapshot")
        return timed([*RI_STREAM, "snapshot", of, "--out", out], cores)

    def cold(cores: int) -> float:
        fresh(index / "space")  # or it would continue the snapshot of the round before
        return snapshot(index, cores)

    timed(ingesting(grown, text), cores=2)
    timed([*RI_STREAM, "snapshot", grown], cores=2)
    timed([*RI_STREAM, "ingest", "--index", grown, corpora.one_percent_more()])
    work = {
        "ingest": lambda: timed(ingesting(index, text)),
        "cold snapshot": lambda: cold(cores=1),
        "cold snapshot, two cores": lambda: cold(cores=2),
        "snapshot after 1% more": lambda: snapshot(grown, cores=1),
    }
    seconds = in_turns(work, rounds)
    gain = seconds["cold snapshot"] / seconds["cold snapshot, two cores"]
    print(f"A cold snapshot on two cores: {gain:.2f} times the rate of one")
    return seconds


def against_skipgram(corpora: Corpora, rounds: int) -> None:
    seconds = snapshots(corpora, rounds)
    peer = gensim_seconds("skipgram", corpora, corpora.wiki_10m())
    from_text = seconds["ingest"] + seconds["cold snapshot"]
    print(f"Text to vectors: {peer / from_text:.0f} times skip-gram")
    print(f"The snapshot after 1% more: {peer / seconds['snapshot after 1% more']:.0f} times")
