"""Flips one bit of a stored key or value, and tries what a user would then do with the index."""

import mmap
import random
import shutil
import struct
from collections import defaultdict

import lmdb

from ri_stream.store import followed, keys
from ri_stream.store.check import check
from ri_stream.store.checksum import DamagedIndex
from ri_stream.store.ids import Shard
from ri_stream.store.model import Batch, Edit, NamedTable, Position, Reject
from ri_stream.store.operations import backup, merge
from ri_stream.store.outbox import CommitId
from ri_stream.store.store import Store
from ri_stream.store.writer import Writer
from tests.store.helpers import day, edits, filed_truncation, keyed, records, samples, write

LEAF_PAGE = 2  # LMDB's flag
MORE = [samples("one more sample", time=day(9)), Batch(edits=[Edit("d1", b"new", time=day(9))])]


class Subject:
    """An index with every kind of stored value, and what it should answer."""

    def __init__(self, folder):
        self.folder = folder
        self.original = _build(folder / "built", folder / "original")
        self.data = (self.original / "data.mdb").read_bytes()
        self.places = _places(self.original, self.data)
        self.contents = _contents(self.original)
        self.continued = _contents(write(self.copy(self.data), *MORE, fold=True))

    def copy(self, data):
        shutil.rmtree(self.folder / "trial", ignore_errors=True)
        path = self.folder / "trial/index"
        path.mkdir(parents=True)
        (path / "data.mdb").write_bytes(data)
        return path

    def flip(self, seed):
        """Returns the kind that was hit. Raises if damage goes unnamed, or changes an answer."""
        chance = random.Random(seed)
        kind = sorted(self.places)[seed % len(self.places)]
        data = bytearray(self.data)
        data[chance.choice(chance.choice(self.places[kind]))] ^= 1 << chance.randrange(8)
        path = self.copy(data)
        assert _is_refused(lambda: _check(path)), f"check missed a flip in {kind}, seed {seed}"
        uses = {
            "read": (lambda: path, self.contents),
            "backup": (lambda: _backup(path), self.contents),
            "merge": (lambda: _merge(path), self.contents),
            "write": (lambda: write(path, *MORE, fold=True), self.continued),
        }
        for name, (use, expected) in uses.items():
            found = []
            if not _is_refused(lambda use=use, found=found: found.append(_contents(use()))):
                assert found == [expected], f"{name} went wrong after a flip in {kind}, seed {seed}"
        return kind


def _build(path, compact):
    chance = random.Random(0)

    def text():
        return " ".join(f"w{chance.randrange(300)}" for _ in range(30))

    for fold in True, False:
        first = 0 if fold else 12
        batches = [
            records(n % 2, n // 2, text(), time=day(n % 8)) for n in range(first, first + 12)
        ]
        batches += [keyed(0, n, day(9), f"k{n}", text(), day(7)) for n in range(first, first + 12)]
        batches[-1].edits = [Edit("gone", None, first + 11, day(9))]
        rejects = [Reject("file:a", first + line, "json", "it is not JSON") for line in range(3)]
        documents = [
            Edit(f"d{first + n}", text().encode(), 0, 0, day(n), "Title", None, {"f": ["v"]})
            for n in range(8)
        ]
        file = Batch(Position("file:a", None, first + 12), first, edits=documents)
        file.rejects = rejects[:2]
        file.held = rejects[2:]
        file.file_state = {b"%d" % first: b"hash"}
        file.feed.tables.add(NamedTable("posts", "source.table", deletes_by_key=False))
        deleting = edits(unknown=None), filed_truncation(1, "table")
        write(path, *batches, file, *deleting, fold=fold, retention="30d")
    # No real index is both a shard and a merger.
    with Writer(path) as writer:
        writer.start_outbox()
        with writer.store.environment.write() as txn:
            followed.write(txn, {Shard(0, 2): CommitId(1, "tag")})
    compact.mkdir()
    with lmdb.open(str(path), lib_version=0) as environment:
        environment.copy(str(compact), compact=True)
    return compact


def _places(path, data):
    """For each kind of key and of value, the ranges of the file that hold one."""
    places = defaultdict(list)
    with lmdb.open(str(path), lib_version=0) as environment, environment.begin() as txn:
        for key, value in txn.cursor():
            kind = (key if key.startswith(b"m:") else key[:1]).decode()
            key_at = _in_leaf(data, key + value)
            value_at = key_at + len(key)
            if key_at < 0:
                # A large value has pages of its own. Its key is followed by the first one's number.
                value_at = data.index(value)
                page = value_at // environment.stat()["psize"]
                key_at = _in_leaf(data, key + page.to_bytes(8, "little"))
            places[f"{kind} key"].append(range(key_at, key_at + len(key)))
            places[f"{kind} value"].append(range(value_at, value_at + len(value)))
    expected = {each.decode() for name, each in vars(keys).items() if _is_key(name, each)}
    assert {kind.split()[0] for kind in places} == expected
    return places


def _in_leaf(data, wanted):
    """Where a leaf page uses these bytes, or -1. Unused parts of pages may hold stale copies."""
    at = data.find(wanted)
    while at >= 0:
        page = at - at % mmap.PAGESIZE
        flags, _, first_used = struct.unpack_from("<3H", data, page + 10)
        if flags == LEAF_PAGE and at - page >= first_used:
            break
        at = data.find(wanted, at + 1)
    return at


def _is_key(name, value):
    return isinstance(value, bytes) and name != "MIGRATION"


def _contents(path):
    with Store(path) as store, store.read() as state:
        return (
            *(state.digest(), state.offsets(), state.rejects(), state.rejected(), state.totals),
            *(state.policy, state.cutoff, state.now, state.periods(), state.topic("kafka:k")),
            *(state.options("kafka:t"), state.position("file:a"), state.file_value(b"0")),
            *(state.document("d3"), list(state.file_values(b"")), state.row("w1").values.tolist()),
            [
                pair
                for block in state.vocabulary(per_sample=True)
                for pair in zip(*block, strict=True)
            ],
        )


def _check(path):
    with Store(path) as store:
        check(store)


def _backup(path):
    with Store(path) as store:
        backup(store, path.with_name("backup"))
    return path.with_name("backup")


def _merge(path):
    merge(path.with_name("merged"), [path])
    return path.with_name("merged")


def _is_refused(action):
    try:
        action()
    except DamagedIndex:
        return True
    return False
