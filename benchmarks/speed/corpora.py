"""The benchmarks' inputs, made from the data folder on first use and kept in the work folder."""

import gzip
import itertools
import json
import lzma
import string
from collections import defaultdict
from collections.abc import Iterable, Iterator
from pathlib import Path

import numpy as np

from ri_stream.text.tokens import Tokenizer

CYRILLIC = "абцдефгхийклмнопярстувшжыз"
# With this, words with a vector grow about as Heaps' law predicts from the real 10M and 40M.
RARE = 8
LINES_IN_A_PERCENT = 657  # of the ten million words


class Corpora:
    def __init__(self, data: Path, work: Path) -> None:
        self.work = work
        self.packed = data / "corpus/wiki-10m.txt.gz"
        self._more = data / "corpus/wiki-30m-more.txt.xz"
        work.mkdir(parents=True, exist_ok=True)

    def file(self, name: str, lines: Iterable[bytes]) -> Path:
        path = self.work / name
        if not path.exists():
            unfinished = path.with_suffix(".unfinished")
            with unfinished.open("wb") as out:
                out.writelines(lines)
            unfinished.rename(path)
        return path

    def lines(self, more: bool = False) -> Iterator[bytes]:
        with gzip.open(self.packed) as first:
            yield from first
        if more:
            with lzma.open(self._more) as second:
                yield from second

    def wiki_10m(self) -> Path:
        return self.file("10m.txt", self.lines())

    def wiki_40m(self) -> Path:
        return self.file("40m.txt", self.lines(more=True))

    def one_percent_more(self) -> Path:
        with lzma.open(self._more) as second:
            return self.file("1-percent.txt", itertools.islice(second, LINES_IN_A_PERCENT))

    def wiki_400m(self) -> Path:
        return self.file("400m.txt", self._extended())

    def tokenised(self, text: Path) -> Path:
        def lines() -> Iterator[bytes]:
            with text.open("rb") as file:
                while some := file.readlines(1 << 22):
                    yield from (line + b"\n" for line in Tokenizer().scan(some).joined())

        return self.file(f"tokens-{text.name}", lines())

    def short_messages(self) -> Path:
        """Each line cut into JSON messages of up to 20 words."""
        texts = (
            b" ".join(words[at : at + 20]).decode()
            for words in map(bytes.split, self.lines())
            for at in range(0, len(words), 20)
        )
        lines = (json.dumps({"text": text}, ensure_ascii=False) + "\n" for text in texts)
        return self.file("short.jsonl", map(str.encode, lines))

    def cyrillic(self) -> Path:
        letters = str.maketrans(string.ascii_letters, CYRILLIC + CYRILLIC.upper())
        return self.file(
            "cyrillic.txt", (line.decode().translate(letters).encode() for line in self.lines())
        )

    def unique_ids(self) -> Path:
        starts = range(0, 10_000_000, 100)
        lines = (b" ".join(b"id%x" % n for n in range(at, at + 100)) + b"\n" for at in starts)
        return self.file("ids.txt", lines)

    def documents(self, name: str, texts: Iterable[tuple[int, bytes]]) -> Path:
        records = ({"id": number, "text": text.decode().rstrip()} for number, text in texts)
        return self.file(
            name, (json.dumps(each, ensure_ascii=False).encode() + b"\n" for each in records)
        )

    def _extended(self) -> Iterator[bytes]:
        """The 40M words, then nine times as many, with new contexts and new words.

        Each repeat shuffles the words of a line, and renames the rare words.
        """
        yield self.wiki_40m().read_bytes()
        real = self.tokenised(self.wiki_40m()).read_bytes()
        chance = np.random.default_rng(0)
        numbers: dict[bytes, int] = defaultdict(itertools.count().__next__)
        lines = [
            np.array([numbers[word] for word in line.split()], int) for line in real.splitlines()
        ]
        words = np.array(list(numbers), object)
        is_rare = np.bincount(np.concatenate(lines)) <= RARE
        for letter in b"abcdefghi":
            renamed = np.where(is_rare, np.array(b"zq%c" % letter, object) + words, words)
            for line in lines:
                yield b" ".join(renamed[chance.permutation(line)].tolist()) + b"\n"
