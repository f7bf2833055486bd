"""Each feature, as a command, as a call of the library and as a request.

It imports nothing of the package but its name, since a first call is timed with its imports.
"""

import functools
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import ri_stream

FIELDS = {"id_field": "id", "time_field": "time"}
FIELD_OPTIONS = "--id-field id --time-field time"


@dataclass
class Case:
    """An input, and what is asked about it. Commands and requests name these fields in braces."""

    data: Path
    inputs: Path  # has first.jsonl, more.jsonl and fresh.jsonl
    folder: Path  # has the index, and all that is made from it
    period: str
    word: str
    second: str
    third: str
    words: list[str]
    id: str
    texts: list[str]
    start: str
    middle: str
    end: str

    @functools.cached_property
    def index(self):
        return ri_stream.Index(self.folder / "index", period=self.period)

    @functools.cached_property
    def view(self):
        return ri_stream.View.open(self.folder / "index")

    @functools.cached_property
    def snapshot(self):
        return ri_stream.Snapshot(self.folder / "index")

    def documents(self, count: int) -> list[dict]:
        texts = enumerate(self.texts[:count])
        return [{"id": f"new{at}", "text": text, "time": self.end} for at, text in texts]

    def put(self, count: int) -> None:
        self.index.put((each.pop("id"), each) for each in self.documents(count))

    def forget(self, count: int) -> None:
        self.index.forget(*(each["id"] for each in self.documents(count)))


@dataclass(frozen=True)
class Feature:
    name: str
    command: str | None = None  # INDEX stands for the index
    call: Callable[[Case], object] | None = None
    request: str | None = None  # a method, and a path under /v1
    body: Callable[[Case], object] | None = None
    before: Callable[[Case], object] | None = None  # comes before each use, and is not timed


def _ingest(name: str, file: str) -> Feature:
    command = f"ingest --index INDEX --period {{period}} {FIELD_OPTIONS} {{inputs}}/{file}"
    return Feature(name, command, lambda case: case.index.ingest(case.inputs / file, **FIELDS))


def _merge(case: Case) -> None:
    ri_stream.Index.merge(sorted((case.folder / "shards").iterdir()), case.folder / "merged")


# Each runs once, on what those before it have left. The command line and the library each work in
# a folder of their own.
STEPS = [
    _ingest("ingest", "first.jsonl"),
    Feature(
        "backup",
        "backup INDEX {folder}/backup",
        lambda case: case.index.backup(case.folder / "backup"),
    ),
    Feature("snapshot, the first", "snapshot INDEX", lambda case: case.index.snapshot()),
    _ingest("ingest, 1% more", "more.jsonl"),
    Feature("snapshot, after that", "snapshot INDEX", lambda case: case.index.snapshot()),
    _ingest("ingest, 1% that no snapshot has", "fresh.jsonl"),
    Feature("check", "check INDEX", lambda case: case.index.check()),
    Feature(
        "split in two",
        "split INDEX {folder}/shards --shards 2",
        lambda case: case.index.split(2, case.folder / "shards"),
    ),
    Feature(
        "merge those",
        "merge {folder}/shards/shard-0 {folder}/shards/shard-1 {folder}/merged",
        _merge,
    ),
    Feature(
        "subtract the backup",
        "subtract INDEX {folder}/backup {folder}/difference",
        lambda case: case.index.subtract(case.folder / "backup", case.folder / "difference"),
    ),
    Feature(
        "export, word2vec text",
        "export INDEX {folder}/vectors.txt --to word2vec",
        lambda case: case.view.export(case.folder / "vectors.txt", "word2vec"),
    ),
    Feature(
        "export, documents as npz",
        "export INDEX {folder}/documents.npz --to npz --documents",
        lambda case: case.view.export(case.folder / "documents.npz", "npz", documents=True),
    ),
    Feature(
        "eval, analogies",
        "eval INDEX {data}/eval/questions-words.txt",
        lambda case: ri_stream.evaluate(case.snapshot, case.data / "eval/questions-words.txt"),
    ),
]

# These can be repeated, on the index that the command line's steps have left.
QUERIES = [
    Feature(
        "preview",
        f"preview {FIELD_OPTIONS} --period {{period}} {{inputs}}/first.jsonl",
        lambda case: ri_stream.preview(
            case.inputs / "first.jsonl", settings={"period": case.period}, **FIELDS
        ),
    ),
    Feature("status", "status INDEX", lambda case: case.index.status(), "GET status"),
    Feature("rejects", "rejects INDEX", lambda case: case.index.rejects()),
    Feature(
        "list the snapshots",
        "snapshot INDEX --list",
        lambda case: case.index.snapshots(),
        "GET snapshots",
    ),
    Feature(
        "similar",
        "similar INDEX {word}",
        lambda case: case.view.neighbours(case.word),
        "GET similar?word={word}",
    ),
    Feature(
        "analogy",
        "similar INDEX {word} --plus {second} --minus {third}",
        lambda case: case.view.neighbours([case.word, case.second], case.third),
        "GET analogy?plus={word}&plus={second}&minus={third}",
    ),
    Feature(
        "similarity",
        call=lambda case: case.view.similarity(case.word, case.second),
        request="GET similarity?a={word}&b={second}",
    ),
    Feature(
        "vectors of 100 words",
        call=lambda case: case.view.vectors(case.words),
        request="POST vectors",
        body=lambda case: {"words": case.words},
    ),
    Feature(
        "complete",
        call=lambda case: case.view.complete(case.word[:2]),
        request="GET complete?prefix={word:.2}",
    ),
    Feature(
        "corrections",
        call=lambda case: case.view.corrections(f"{case.word}qx"),
        request="GET corrections?text={word}qx",
    ),
    Feature("examples", call=lambda case: case.view.examples(), request="GET examples"),
    Feature("phrases", "phrases INDEX", lambda case: case.view.phrases(), "GET phrases"),
    Feature(
        "expand",
        "expand INDEX {word} {second} {third}",
        lambda case: case.view.expand([case.word, case.second, case.third]),
        "GET expand?seed={word}&seed={second}&seed={third}",
    ),
    Feature(
        "glossary",
        "glossary INDEX -n 20",
        lambda case: case.view.glossary(n=20),
        "GET glossary?n=20",
    ),
    Feature(
        "glossary, a decision",
        "glossary INDEX --accept {word}={second}",
        lambda case: case.index.decide(accept=[(case.word, case.second)]),
        "POST decide",
        body=lambda case: {
            "decisions": [{"terms": [case.word, case.second], "status": "accepted"}]
        },
        before=lambda case: case.index.decide(undo=[(case.word, case.second)]),
    ),
    Feature(
        "vectors of 100 texts",
        call=lambda case: case.view.encode(case.texts),
        request="POST embeddings",
        body=lambda case: {"input": case.texts, "encoding_format": "base64"},
    ),
    Feature(
        "search",
        "search INDEX {word} {second} {third}",
        lambda case: case.view.search(f"{case.word} {case.second} {case.third}"),
        "GET search?q={word}+{second}+{third}",
    ),
    Feature(
        "search, by `ri_stream.search`",
        call=lambda case: ri_stream.search(case.snapshot, f"{case.word} {case.second}"),
    ),
    Feature(
        "search, like a document",
        "search INDEX --like {id}",
        lambda case: case.view.search(like=case.id),
        "GET search?like={id}",
    ),
    Feature(
        "document", call=lambda case: case.view.document(case.id), request="GET document?id={id}"
    ),
    Feature("topics", "topics INDEX", lambda case: case.view.topics(), "GET topics"),
    Feature("stories", "stories INDEX", lambda case: case.view.stories(), "GET stories"),
    Feature(
        "stories, of all time",
        "stories INDEX --since {start}",
        lambda case: case.view.stories(case.start),
        "GET stories?since={start}",
    ),
    Feature("trending", "trending INDEX", lambda case: case.view.trending(), "GET trending"),
    Feature(
        "history",
        "history INDEX {word}",
        lambda case: case.view.history(case.word),
        "GET history?word={word}",
    ),
    Feature("drift, of two snapshots", "drift INDEX", lambda case: case.view.drift(), "GET drift"),
    Feature(
        "drift, of two halves",
        "drift INDEX --since {middle}",
        lambda case: case.view.drift(since=case.middle),
        "GET drift?since={middle}",
    ),
    Feature("periods", call=lambda case: case.view.periods(), request="GET periods"),
    Feature(
        "put 100 documents",
        call=lambda case: case.put(100),
        request="POST documents",
        body=lambda case: {"documents": case.documents(100)},
        before=lambda case: case.forget(100),
    ),
    Feature(
        "forget a document",
        "forget INDEX new0",
        lambda case: case.forget(1),
        "DELETE document?id=new0",
        before=lambda case: case.put(1),
    ),
]
