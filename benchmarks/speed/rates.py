"""Rates on wiki-10m, each beside what it is compared with."""

import time

import numpy as np

from benchmarks.speed.baselines import gensim_seconds
from benchmarks.speed.corpora import Corpora
from benchmarks.speed.measure import (
    in_turns,
    ingesting,
    status,
    timed,
    timed_side_by_side,
)
from ri_stream.native.arrays import I32, I64
from ri_stream.native.kernel import kernel
from ri_stream.native.ops import get, put
from ri_stream.sources.protocol import BATCH_BYTES
from ri_stream.sums.settings import Settings
from ri_stream.text.tokens import Tokenizer


def ingest_rates(corpora: Corpora, rounds: int) -> None:
    index = corpora.work / "index"
    for text in corpora.wiki_10m(), corpora.wiki_40m():
        peer = gensim_seconds("cbow", corpora, text)
        work = {f"ingest {text.name}": lambda text=text: timed(ingesting(index, text))}
        (ours,) = in_turns(work, rounds).values()
        print(f"{status(index)['tokens'] / ours:,.0f} tokens/s: {peer / ours:.1f} times CBOW")


def variations(corpora: Corpora, rounds: int) -> None:
    index = corpora.work / "index"
    text = corpora.wiki_10m()
    cyrillic = corpora.cyrillic()

    def both() -> list[list[object]]:
        return [ingesting(index, text), ingesting(corpora.work / "other", text)]

    work = {
        "one core": lambda: timed(ingesting(index, text)),
        "two cores": lambda: timed(ingesting(index, text), cores=2),
        "two separate ingests, for each": lambda: timed_side_by_side(both()) / 2,
        "Cyrillic": lambda: timed(ingesting(index, cyrillic)),
        "samples": lambda: timed(ingesting(index, text, "--preset", "samples")),
        "window": lambda: timed(ingesting(index, text, "--preset", "window")),
    }
    # Runs of a second vary by more than some of these differences, so there are more of them.
    seconds = in_turns(work, 3 * rounds)
    plain = seconds.pop("one core")
    for name, other in seconds.items():
        print(f"{name}: {plain / other:.2f} times the rate of one core")


@kernel
def increment(row: I64, columns: I32, times: int) -> None:
    for _ in range(times):
        for at in range(len(columns)):
            put(row, get(columns, at), get(row, get(columns, at)) + 1)


def limits(corpora: Corpora, rounds: int) -> None:
    """The two things that any Random Indexing must do, each alone, in a running process."""
    index = corpora.work / "index"
    text = corpora.wiki_10m()
    settings = Settings.of()
    timed(ingesting(index, text))
    millions = round(status(index)["tokens"] * 2 * settings.window / 1e6)
    columns = np.random.default_rng(0).integers(settings.dimensions, size=10**6, dtype=np.int32)

    def tokenise() -> float:
        began = time.perf_counter()
        with text.open("rb") as file:
            while block := file.read(BATCH_BYTES) + file.readline():
                Tokenizer().scan([block])
        return time.perf_counter() - began

    def add() -> float:
        began = time.perf_counter()
        increment(np.zeros(settings.dimensions, np.int64), columns, millions)
        return time.perf_counter() - began

    work = {
        "only reading and tokenising": tokenise,
        f"only {millions}M random increments of one row": add,
        "only starting and ending": lambda: timed(
            ingesting(index, corpora.file("one.txt", [b"a b"]))
        ),
        "ingest": lambda: timed(ingesting(index, text)),
    }
    reading, adding, _, whole = in_turns(work, rounds).values()
    print(f"The first two are {(reading + adding) / whole:.0%} of the time of ingest")
