"""Seeded sequences of what happens to files. Each must end at the digest of a clean run."""

import gzip
import json
import os
import random
import shutil
from dataclasses import dataclass, field
from pathlib import Path

import pytest

from ri_stream.errors import SourceError
from tests.sources.files.reading import Follower, append, counts, digest, digest_of, ingest_files

SEEDS = int(os.environ.get("FILE_EVENT_SEEDS", "3"))
WORDS = [f"w{number}" for number in range(30)]
BAD = b"\xff broken\n"


@dataclass
class Log:
    """A file that is being written, and all that its writer has put there."""

    path: Path
    lines: list[bytes] = field(default_factory=list)
    unwritten: bytes = b""  # the rest of half a line


class World:
    def __init__(self, root, seed, kind, named):
        self.chance, self.kind, self.named = random.Random(seed), kind, named
        self.root, self.folder, self.index = root, root / "in", root / "index"
        self.folder.mkdir()
        self.given = {"id_field": "id"} if kind == "ids" else {}
        suffix = {"text": self.chance.choice([".log", ".txt"]), "csv": ".csv"}.get(kind, ".jsonl")
        self.logs = [Log(self.folder / f"{name}{suffix}") for name in ("north", "south")]
        self.archives = []  # files that are no longer written to
        self.texts, self.documents = [], {}
        self.daemon, self.clock, self.count, self.history = None, 10**9, 0, []
        self.unread = set()
        for log in self.logs:
            self.begin(log)

    # What writers do.

    def begin(self, log):
        log.lines = [b"n,text\n"] if self.kind == "csv" else []
        log.path.write_bytes(b"".join(log.lines))
        self.touch(log.path)
        self.write(log, 3)

    def touch(self, path):
        self.clock += 10
        os.utime(path, (self.clock, self.clock))

    def record(self, id=None):
        self.count += 1
        text = " ".join([f"n{self.count}", *self.chance.choices(WORDS, k=4), "café"])
        if self.kind != "ids":
            self.texts.append(text)
            line = {"text": text, "csv": f'{self.count},"{text}"'}.get(self.kind)
            return (line or json.dumps({"text": text}, ensure_ascii=False)).encode() + b"\n"
        id = id or f"d{self.chance.randrange(12)}"
        self.documents[id] = text = None if self.chance.random() < 0.15 else text
        return json.dumps({"id": id, "text": text, "n": self.count}).encode() + b"\n"

    def before_writing(self, log):
        """Which of two files was written first cannot be seen once both have changed again."""
        if self.kind == "ids" and self.unread - {log.path}:
            self.read()
        self.unread.add(log.path)

    def write(self, log, count=None):
        self.before_writing(log)
        lines = [self.record() for _ in range(count or self.chance.randint(1, 4))]
        append(log.path, log.unwritten + b"".join(lines))
        log.lines, log.unwritten = log.lines + lines, b""
        self.touch(log.path)

    def write_half(self, log):
        if self.kind == "ids":
            self.before_writing(log)
        log.lines.append(line := self.record())
        cut = self.chance.randrange(1, len(line))
        append(log.path, log.unwritten + line[:cut])
        log.unwritten = line[cut:]
        self.touch(log.path)
        if self.kind == "ids":
            self.read()
            self.write(log)

    def write_bad(self, log):
        self.finish(log)
        append(log.path, BAD)
        log.lines.append(BAD)
        self.touch(log.path)

    def finish(self, log):
        if log.unwritten:
            append(log.path, log.unwritten)
            self.touch(log.path)
        log.unwritten = b""

    # What administrators do.

    def rotate(self, log):
        """As logrotate does: by renaming or by copying, numbered or dated."""
        self.finish(log)
        if self.chance.random() < 0.5:
            target = log.path.with_name(f"{log.path.name}-{20260000 + self.count}")
        else:
            for old in sorted(self.folder.glob(f"{log.path.name}.*"), key=number_of, reverse=True):
                name = f"{log.path.name}.{number_of(old) + 1}{'.gz' * (old.suffix == '.gz')}"
                self.archives[self.archives.index(old)] = old.rename(old.with_name(name))
            target = log.path.with_name(f"{log.path.name}.1")
        self.chance.choice([shutil.copy2, shutil.move])(log.path, target)
        self.archives.append(target)
        if self.chance.random() < 0.3:
            self.compress(log, target)
        if self.daemon and self.chance.random() < 0.5:
            if log.path.exists():
                log.path.write_bytes(b"")
            self.read()
        self.begin(log)

    def move_away(self, log):
        """Only a running daemon can read the tail of a file that leaves."""
        self.finish(log)
        self.read()
        if self.daemon:
            self.write(log)
            shutil.move(log.path, self.root / f"gone-{self.count}")
            self.begin(log)
            self.read()

    def rename(self, log):
        if not self.named:
            # Under a name that is new, a file that was rewritten in place seems to have grown.
            if self.kind == "ids":
                self.read()
            log.path = log.path.rename(
                log.path.with_stem(f"{log.path.stem[:5]}{len(self.history)}")
            )
            self.unread.add(log.path)
            self.read()

    def compress(self, _, path=None):
        plain = [each for each in self.archives if each.suffix != ".gz"]
        if path := path or (plain and self.chance.choice(plain)):
            packed = path.with_name(f"{path.name}.gz")
            packed.write_bytes(gzip.compress(path.read_bytes()))
            shutil.copystat(path, packed)
            path.unlink()
            self.archives[self.archives.index(path)] = packed

    def copy(self, log):
        self.finish(log)
        self.clock += 1
        if self.kind == "ids":
            self.read()
        self.archives.append(shutil.copy2(log.path, log.path.with_stem(f"copy{self.clock}")))
        if self.kind == "ids" and not self.named:
            # A new file says all its records again.
            self.touch(self.archives[-1])
            for record in (json.loads(line) for line in log.lines if line != BAD):
                self.documents[record["id"]] = record["text"]
            self.read()

    def remove(self, _):
        if self.archives:
            self.read()
            self.archives.pop(self.chance.randrange(len(self.archives))).unlink()

    def edit(self, log):
        self.finish(log)
        self.read()
        if self.kind == "ids":
            return self.edit_document(log)
        before, lines = log.path.read_bytes(), list(log.lines)
        at = self.chance.choice([at for at, line in enumerate(lines) if b" w" in line])
        lines[at] = lines[at].replace(b" w", b" x")
        self.save(log, lines)
        if self.daemon:
            self.daemon.look()
            assert self.daemon.set_aside == [log.path.name]
        else:
            with pytest.raises(SourceError, match="has changed"):
                self.ingest()
        self.save(log, [before])

    def edit_document(self, log):
        """Changes a document's last line in the file, and may undo that."""
        last = {json.loads(line)["id"]: at for at, line in enumerate(log.lines) if line != BAD}
        id, at = self.chance.choice(sorted(last.items()))
        old, text = log.lines[at], self.documents.get(id)
        log.lines[at] = self.record(id)
        if json.loads(old)["text"] == json.loads(log.lines[at])["text"]:
            self.documents[id] = text
        elif self.chance.random() < 0.5:
            self.save(log, log.lines)
            self.read()
            log.lines[at], self.documents[id] = old, json.loads(old)["text"]
        self.save(log, log.lines)
        self.read()

    def save(self, log, lines):
        """In place, or as editors do."""
        target = self.chance.choice([log.path, log.path.with_name(".saving")])
        target.write_bytes(b"".join(lines))
        self.touch(target.replace(log.path))

    # What reads the files.

    @property
    def paths(self):
        return [log.path for log in self.logs] if self.named else [self.folder]

    def ingest(self):
        ingest_files(self.index, *self.paths, skip_bad=True, **self.given)

    def read(self, _=None):
        self.unread = set()
        if self.daemon:
            self.daemon.look()
            assert self.daemon.set_aside == []
        else:
            self.ingest()

    def restart(self, _):
        if self.daemon:
            self.daemon.look(commits=self.chance.randrange(4))
            self.daemon.close()
        is_up = self.chance.random() < 0.6
        self.daemon = Follower(self.index, *self.paths, **self.given) if is_up else None

    def run(self):
        self.read()
        events = [self.write, self.write_half, self.read, self.restart, self.rotate] * 2
        events += [self.write_bad, self.move_away, self.rename, self.compress, self.copy]
        for _ in range(30):
            event, log = (
                self.chance.choice([*events, self.remove, self.edit]),
                self.chance.choice(self.logs),
            )
            self.history.append(
                f"{event.__name__} {log.path.name} {'up' if self.daemon else 'down'} {self.count}"
            )
            event(log)
        for log in self.logs:
            self.finish(log)
        self.read()


def number_of(path):
    return int(path.name.removesuffix(".gz").rpartition(".")[2])


@pytest.mark.parametrize("seed", range(SEEDS))
@pytest.mark.parametrize("named", [False, True], ids=["folder", "named"])
@pytest.mark.parametrize("kind", ["text", "json", "csv", "ids"])
def test_file_events_end_at_the_digest_of_a_clean_run(tmp_path, kind, named, seed):
    world = World(tmp_path, f"{kind}{named}{seed}", kind, named)
    try:
        world.run()
    finally:
        print(*world.history, sep="\n")
        if world.daemon:
            world.daemon.close()
    documents = {id: text for id, text in world.documents.items() if text}
    expected = digest_of(tmp_path / "clean", *world.texts, **documents)
    differing = counts(world.index).items() ^ counts(tmp_path / "clean").items()
    assert [each for each in differing if each[0].startswith("n")] == []
    assert digest(world.index) == expected
