"""The texts that the glossary is measured on, in the order of their files."""

import gzip
import json
from pathlib import Path

import ri_stream

FILES = {
    "scifact": ["retrieval/scifact/corpus.jsonl"],
    "reuters": ["dated/reuters-spring-1987.jsonl.gz"],
    "rust": ["dated/this-week-in-rust.jsonl.gz"],
    "wikipedia": ["corpus/wiki-10m.txt.gz"],
    "speeches": ["dated/state-of-the-union.jsonl.gz"],
    "abstracts": ["retrieval/med/corpus.jsonl", "retrieval/cranfield/corpus.jsonl"],
}
MAIN = ("scifact", "reuters", "rust", "wikipedia")
BATCH = 20_000


def texts_of(data: Path, name: str) -> list[str]:
    texts = []
    for file in FILES[name]:
        opener = gzip.open if file.endswith(".gz") else open
        with opener(data / file, "rt", encoding="utf-8") as lines:
            texts += [json.loads(line)["text"] if ".jsonl" in file else line for line in lines]
    return texts


def add(index: ri_stream.Index, texts: list[str], part: range, as_documents: bool = True) -> None:
    for start in range(part.start, part.stop, BATCH):
        numbers = range(start, min(start + BATCH, part.stop))
        if as_documents:
            index.put({str(number): texts[number] for number in numbers})
        else:
            index.add([texts[number] for number in numbers])
