"""Documents, shards, and growth to 400M tokens."""

import itertools

from benchmarks.speed.baselines import gensim_seconds
from benchmarks.speed.corpora import Corpora
from benchmarks.speed.measure import (
    RI_STREAM,
    backup_mb,
    fresh,
    in_turns,
    ingesting,
    seconds_and_mib,
    status,
    timed,
)
from ri_stream.snapshot.reader import Snapshot
from ri_stream.snapshot.store import SnapshotStore


def documents(corpora: Corpora, rounds: int) -> None:
    plain, kept, survivors = (corpora.work / name for name in ("index", "other", "survivors"))
    texts = dict(enumerate(corpora.lines()))
    with_ids = "--id-field", "id"
    records = corpora.documents("documents.jsonl", texts.items())
    work = {
        "text file": lambda: timed(ingesting(plain, corpora.wiki_10m())),
        "JSON Lines, as samples": lambda: timed(ingesting(plain, records)),
        "JSON Lines, as documents": lambda: timed(ingesting(kept, records, *with_ids)),
    }
    text, samples, ids = in_turns(work, rounds).values()
    print(
        f"Documents take {ids / samples:.2f} times the time ({ids / text:.2f} of the text file's)"
    )
    cbow = gensim_seconds("cbow", corpora, corpora.wiki_10m())
    print(f"Documents: {cbow / ids:.1f} times CBOW")
    for name, index in ("samples", plain), ("documents", kept):
        print(
            f"{name}: {status(index)['bytes'] / 1e6:.0f} MB, {backup_mb(index):.0f} MB after backup"
        )

    unseen = itertools.islice(corpora.lines(more=True), len(texts), None)
    replaced = dict(zip(range(0, len(texts), 10), unseen, strict=False))
    deleted = range(5, len(texts), 10)
    changes = corpora.documents("replaced.jsonl", replaced.items())
    timed([*RI_STREAM, "ingest", "--index", kept, changes, *with_ids])
    timed([*RI_STREAM, "forget", "--index", kept, *deleted])
    left = ((n, text) for n, text in (texts | replaced).items() if n not in deleted)
    timed(ingesting(survivors, corpora.documents("survivors.jsonl", left), *with_ids))
    assert status(kept, digest=True)["digest"] == status(survivors, digest=True)["digest"]
    print(f"{len(replaced):,} replaced and {len(deleted):,} forgotten: the digest of the survivors")


def shards(corpora: Corpora, rounds: int) -> None:
    single = corpora.work / "40m"
    merged = corpora.work / "merged"
    text = corpora.wiki_40m()
    parts = [corpora.work / f"shard-{number}" for number in range(4)]
    for number, part in enumerate(parts):
        with text.open("rb") as lines:
            share = corpora.file(f"shard-{number}.txt", itertools.islice(lines, number, None, 4))
        timed(ingesting(part, share))
    work = {
        "ingest 40M": lambda: timed(ingesting(single, text)),
        "ingest 40M, two cores": lambda: timed(ingesting(single, text), cores=2),
        "merge four shards": lambda: timed([*RI_STREAM, "merge", "--out", fresh(merged), *parts]),
    }
    again, on_two, merging = in_turns(work, rounds).values()
    print(f"Two cores: {again / on_two:.2f} times the rate of one")
    assert status(merged, digest=True)["digest"] == status(single, digest=True)["digest"]
    print(f"The same digest. Merging takes {merging / again:.2f} times the time of ingesting")


def growth(corpora: Corpora, rounds: int) -> None:
    index = corpora.work / "index"
    snapshot = [*RI_STREAM, "snapshot", "--index", index]
    for text in corpora.wiki_10m(), corpora.wiki_40m(), corpora.wiki_400m():
        ingest = seconds_and_mib(ingesting(index, text))
        held = status(index)
        cold = seconds_and_mib(snapshot)
        newest = SnapshotStore(index).newest()
        following = seconds_and_mib(snapshot)
        print(
            f"{text.name}: {held['tokens']:,} tokens, {held['words']:,} words,"
            f" {len(Snapshot(newest)):,} with a vector; file {held['bytes'] / 1e6:.0f} MB,"
            f" backup {backup_mb(index):.0f} MB,"
            f" snapshot {sum(path.stat().st_size for path in newest.iterdir()) / 1e6:.0f} MB"
        )
        steps = {"ingest": ingest, "first snapshot": cold, "following snapshot": following}
        for name, (seconds, mib) in steps.items():
            print(f"  {name}: {seconds:.1f} s, {mib:.0f} MiB", flush=True)
    _, mib = seconds_and_mib(ingesting(index, corpora.unique_ids()))
    print(f"Ten million unique ids as words: ingest {mib:.0f} MiB")
