"""Documents, shards, and growth to 100M tokens."""

import itertools

from benchmarks.speed.corpora import Corpora
from benchmarks.speed.measure import (
    RI_STREAM,
    backup_mb,
    fresh,
    in_turns,
    ingesting,
    peak_mib,
    status,
    timed,
)


def documents(corpora: Corpora, rounds: int) -> None:
    plain, kept, survivors = (corpora.work / name for name in ("index", "other", "survivors"))
    texts, with_ids = dict(enumerate(corpora.lines())), ("--id-field", "id")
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
    single, merged, text = corpora.work / "40m", corpora.work / "merged", corpora.wiki_40m()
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
    texts = {"10m": corpora.wiki_10m(), "40m": corpora.wiki_40m(), "100m": corpora.wiki_100m()}
    work = {
        name: lambda name=name: timed(ingesting(corpora.work / name, texts[name])) for name in texts
    }
    for name, seconds in in_turns(work, rounds).items():
        index = corpora.work / name
        ingest_mib, held = peak_mib(ingesting(index, texts[name])), status(index)
        snapshot = [*RI_STREAM, "snapshot", "--index", index, "--out", out := index / "out"]
        snapshot_mib = peak_mib(snapshot)
        snapshot_mb = sum(path.stat().st_size for path in out.iterdir()) / 1e6
        fresh(out)
        print(
            f"{name}: {held['tokens']:,} tokens, {held['words']:,} words,"
            f" {seconds / held['tokens'] * 1e9:.0f} ns a token, ingest {ingest_mib:.0f} MiB,"
            f" file {held['bytes'] / 1e6:.0f} MB, backup {backup_mb(index):.0f} MB;"
            f" snapshot {timed(snapshot, cores=2):.0f} s on two cores, {snapshot_mib:.0f} MiB,"
            f" {snapshot_mb:.0f} MB",
            flush=True,
        )
    ids_mib = peak_mib(ingesting(corpora.work / "index", corpora.unique_ids()))
    print(f"Ten million unique ids as words: ingest {ids_mib:.0f} MiB")
