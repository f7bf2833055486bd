"""The lives of the indexes in lives-0.1.0.tar.xz and lives-0.2.0.tar.xz, and how those were made.

Each life has two halves. The archive holds the index as the release left it after the first half,
with a snapshot, and what the release answered then and after the second half.

python -m tests.released.lives RELEASE OUT.tar.xz COMMAND...     COMMAND runs that release
"""

import gzip
import json
import os
import random
import shutil
import sys
import tarfile
from pathlib import Path

from tests.broker import Broker
from tests.released.history import anonymous, run

FOLDER = Path("/tmp/ri-stream-lives")
DAY = 86_400_000
FIRST_DAY = 18_262 * DAY  # 1 January 2020
SUBJECTS = [
    "otter badger heron river reed swims digs waits",
    "train ferry bus harbour platform leaves stops crosses",
]
# A newer version of the tokeniser reads each of these in another way.
DISPUTED = "AT&T funds R&D, вы́дра живёт, [b]badgers[/b] น้ำ"


def sentences(first, count):
    for number in range(first, first + count):
        words = random.Random(number).choices(SUBJECTS[number % 2].split(), k=6)
        yield " ".join(["the", *words, "in new york", DISPUTED if number % 10 == 0 else ""])


def documents(first, count, text_from=0):
    texts = sentences(first + text_from, count)
    return [{"id": f"d{number}", "text": text} for number, text in enumerate(texts, first)]


class Life:
    """`write` makes the input of one half, and `sources` are the options that read it."""

    settings = ()
    topics = ()

    def __init__(self, release, folder, broker=None):
        self.release = release
        self.folder = folder
        self.broker = broker
        self._minutes = 0
        folder.mkdir(parents=True)

    def live(self, half, ingest, index):
        self.write(half)
        self.read(ingest, index)

    def read(self, ingest, index):
        for source in self.sources():
            ingest("--index", index, *self.settings, *source)

    def save(self, name, content, mode="w"):
        """The times are the same wherever this runs."""
        with (self.folder / name).open(mode) as file:
            file.write(content)
        self._minutes += 1
        os.utime(self.folder / name, (0, 1_700_000_000 + 60 * self._minutes))

    def save_records(self, name, records, mode="w"):
        self.save(name, "".join(json.dumps(record) + "\n" for record in records), mode)

    def topic(self, name):
        return f"lives-{self.release}-{name}"

    def send(self, name, records):
        """Each record is a partition, a timestamp, a key and a value."""
        with self.broker.producer() as producer:
            for partition, timestamp, key, value in records:
                where = {"partition": partition, "timestamp_ms": timestamp}
                encoded = value and value.encode(), key and key.encode()
                producer.send(self.topic(name), *encoded, **where)
            producer.flush()

    def create_topics(self):
        for name in self.topics:
            self.broker.create_topic(2, self.topic(name), retention_ms=-1)


class Files(Life):
    def write(self, half):
        # Release 0.1.0 refused a file whose last line had grown.
        begun, rest = ("", "") if self.release == "0.1.0" else ("half a li", "ne\n")
        if half == 0:
            self.save("a.txt", "\n".join([*sentences(0, 60), begun]))
            self.save("b.csv", "n,text\n1,the otter swims\n")
        else:
            self.save("a.txt", rest + "\n".join(sentences(60, 20)) + "\n", "a")
            self.save("b.csv", "2,the ferry crosses\n", "a")
            self.save("c.txt.gz", gzip.compress("\n".join(sentences(80, 20)).encode()), "wb")

    def sources(self):
        return [[path] for path in sorted(self.folder.iterdir())]


class FilesWithIds(Life):
    def write(self, half):
        if half == 0:
            self.save_records("1.jsonl", documents(0, 60))
            self.save_records("2.jsonl", [*documents(0, 3, 100), {"id": "d3", "text": ""}])
        else:
            self.save_records("2.jsonl", documents(4, 2, 200), "a")
            self.save_records("3.jsonl", [{"id": "d0", "text": ""}, *documents(3, 1, 300)])
            self.save_records("3.jsonl", documents(60, 20), "a")

    def sources(self):
        return [[path, "--id-field", "id"] for path in sorted(self.folder.iterdir())]


class EditedWithPhrases(Life):
    """A folder of documents with titles, of which a file is edited."""

    def write(self, half):
        titled = [{**each, "title": f"On {each['id']}"} for each in documents(0, 60)]
        if half == 0:
            self.save("phrases.txt", "new york\nthe otter\n")
            self.save_records("1.jsonl", titled)
            self.save_records("2.jsonl", documents(0, 3, 100))
        else:
            titled[9]["text"] = "an edit in new york"
            self.save_records("1.jsonl", titled)

    def sources(self):
        options = "--id-field", "id", "--title-field", "title"
        phrases = "--phrases", self.folder / "phrases.txt"
        return [[*sorted(self.folder.glob("*.jsonl")), *options, *phrases]]


class Topics(Life):
    topics = "plain", "keyed"

    def write(self, half):
        texts = list(enumerate(sentences(40 * half, 40)))
        sent = FIRST_DAY + half * DAY
        self.send("plain", [(n % 2, sent + n, None, text) for n, text in texts])
        # The second half sends each key to the other partition.
        keyed = [((n + half) % 2, sent + n, f"d{n + 30 * half}", text) for n, text in texts]
        self.send("keyed", [*keyed, (0, sent + 99, f"d{5 + half}", None)])

    def sources(self):
        kafka = "-b", self.broker.address, "--format", "text"
        return [
            [*kafka, "-t", self.topic("plain")],
            [*kafka, "-t", self.topic("keyed"), "--id-from-key"],
        ]


class Retention(Life):
    """Ten days of a topic with ids and of a file without, and then five more."""

    settings = "--period", "day", "--retention", "7d", "--time-field", "at"
    topics = ("dated",)

    def write(self, half):
        numbers = range(100) if half == 0 else range(100, 150)
        dated = [
            {"at": FIRST_DAY + number * DAY // 10, "text": text}
            for number, text in zip(numbers, sentences(numbers[0], len(numbers)), strict=True)
        ]
        self.save_records("dated.jsonl", dated, "a")
        records = [
            (number % 2, each["at"], f"d{number}", json.dumps(each))
            for number, each in zip(numbers, dated, strict=True)
        ]
        # A later version in the other partition, a deletion, and a record that has expired.
        last = dated[-1]
        records.append((1, last["at"], f"d{numbers[-30]}", json.dumps(last)))
        records.append((1, last["at"], f"d{numbers[-20]}", None))
        records.append((0, last["at"], "late", json.dumps({"at": FIRST_DAY, "text": "too late"})))
        self.send("dated", records)

    def sources(self):
        kafka = "-b", self.broker.address, "--format", "json", "--id-from-key"
        return [[self.folder / "dated.jsonl"], [*kafka, "-t", self.topic("dated")]]


LIVES = {
    "0.1.0": [Files, FilesWithIds, Topics],
    "0.2.0": [Files, FilesWithIds, EditedWithPhrases, Topics, Retention],
}


def make(release, out, command, broker):
    def ingest(*arguments):
        run(command, "ingest", *arguments)

    def answer(*arguments):
        return json.loads(run(command, *arguments, "--json"))

    for kind in LIVES[release]:
        life = kind(release, FOLDER / "input" / kind.__name__, broker)
        index = FOLDER / "live" / kind.__name__
        life.create_topics()
        life.live(0, ingest, index)
        run(command, "snapshot", "--index", index, "--min-count", 1, "--rank", 8)
        kept = shutil.copytree(index, FOLDER / "kept" / kind.__name__)
        answers = {
            "status": answer("status", "--index", index, "--digest"),
            "similar": answer("similar", index, "otter"),
        }
        life.live(1, ingest, index)
        answers["further"] = answer("status", "--index", index, "--digest")
        (kept / "answers.json").write_text(json.dumps(answers))
        (kept / "lock.mdb").unlink()
    with tarfile.open(out, "w:xz") as archive:
        for kept in sorted((FOLDER / "kept").iterdir()):
            archive.add(kept, kept.name, filter=anonymous)
    shutil.rmtree(FOLDER)


if __name__ == "__main__":
    with Broker() as started:
        make(sys.argv[1], sys.argv[2], sys.argv[3:], started)
