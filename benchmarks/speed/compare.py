"""Files, Kafka and `produce`: this tree beside another checkout, and beside gensim."""

import functools
import itertools
import subprocess
import sys
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import ri_stream
from benchmarks.speed.baselines import gensim_seconds
from benchmarks.speed.corpora import Corpora
from benchmarks.speed.measure import CORES, fresh, in_turns, status, timed
from tests.broker import Broker

THIS_TREE = Path(ri_stream.__file__).parent.parent
CODECS = ("none", "lz4", "zstd")


def command_of(checkout: Path) -> list[object]:
    return ["env", f"PYTHONPATH={checkout}", sys.executable, "-P", "-m", "ri_stream"]


@contextmanager
def filled_broker(corpora: Corpora) -> Iterator[tuple[str, dict[str, list[object]]]]:
    """Its address, and the arguments of `ingest` for each way to read the same words."""
    with Broker(core=CORES[1], light=False) as broker:
        sources: dict[str, list[object]] = {"file": [corpora.wiki_10m()]}
        topics = {"Kafka, long records": (corpora.wiki_10m(), "text", "none")}
        for codec in CODECS:
            topics[f"Kafka, short JSON, {codec}"] = corpora.short_messages(), "json", codec
        for name, (file, format, codec) in topics.items():
            sources[name] = ["-b", broker.address, "-t", f"{format}-{codec}", "--format", format]
            how = "--create-topic", 4, "-X", f"compression.codec={codec}"
            timed([*command_of(THIS_TREE), "produce", *sources[name], *how, file])
        # A broker in service has compiled its fetch path.
        ingest(THIS_TREE, corpora.work / "index", sources["Kafka, long records"])
        yield broker.address, sources


def ingest(checkout: Path, index: Path, source: list[object]) -> float:
    return timed([*command_of(checkout), "ingest", "--index", fresh(index), *source])


def against_checkout(corpora: Corpora, rounds: int, other: Path) -> None:
    """Each tree runs with its own default settings."""
    subprocess.run([sys.executable, "-m", "compileall", "-q", other / "ri_stream"], check=True)
    ingest(other, corpora.work / "other", [corpora.file("one.txt", [b"a b"])])  # to compile kernels
    trees = {"index": THIS_TREE, "other": other}
    with filled_broker(corpora) as (address, sources):

        def produce(checkout: Path, file: Path) -> float:
            topic = "-b", address, "-t", uuid.uuid4().hex, "--create-topic", 4
            return timed([*command_of(checkout), "produce", *topic, file])

        ratios = {}
        digests = {}
        for name, source in sources.items():
            work = {
                f"{name}, {tree}": functools.partial(ingest, tree, corpora.work / index, source)
                for index, tree in trees.items()
            }
            ours, theirs = in_turns(work, rounds).values()
            ratios[name] = theirs / ours
            digests[name] = status(corpora.work / "index", digest=True)["digest"]
        produced = {
            "produce, short JSON": corpora.short_messages(),
            "produce, long lines": corpora.wiki_10m(),
            "produce, 100 lines": corpora.file("100.txt", itertools.islice(corpora.lines(), 100)),
        }
        for name, file in produced.items():
            work = {
                f"{name}, {tree}": functools.partial(produce, tree, file) for tree in trees.values()
            }
            ours, theirs = in_turns(work, rounds).values()
            ratios[name] = theirs / ours
    from_file, from_long_records, *from_short_messages = digests.values()
    assert from_file == from_long_records, digests
    assert len(set(from_short_messages)) == 1, digests
    for name, ratio in ratios.items():
        print(f"{name}: {ratio:.2f} times the rate of {other}")


def against_cbow(corpora: Corpora, rounds: int) -> None:
    cbow = gensim_seconds("cbow", corpora, corpora.wiki_10m())
    with filled_broker(corpora) as (_, sources):
        work = {
            name: functools.partial(ingest, THIS_TREE, corpora.work / "index", source)
            for name, source in sources.items()
        }
        seconds = in_turns(work, rounds)
    for name in sources:
        print(f"{name}: {cbow / seconds[name]:.1f} times CBOW")
