"""Gives the same source to one process and to workers, and compares all that they store."""

import json
import random

import pytest

import ri_stream
from ri_stream.errors import RiStreamError
from ri_stream.store import deletions, documents, ledger
from ri_stream.store.check import check
from ri_stream.store.store import Store

# They depend on where the commits fall, in one process too.
COUNTERS_OF_RETENTION = ("samples_added", "tokens_added", "samples_expired", "expired")
# What the marks of a position hold that is random, a time, or the way that it was hashed.
OWN_MARKS = ("branch", "versions", "open_token", "caught_up", "is_complete", "cuts")


def sentences(count, seed=0):
    chance = random.Random(seed)
    words = [f"w{number}x" for number in range(400)]
    return [" ".join(chance.choices(words, k=chance.randint(1, 14))) for _ in range(count)]


def lines(texts):
    return "".join(text + "\n" for text in texts)


def json_lines(records):
    return lines(map(json.dumps, records))


def contents(path):
    with Store(path) as store, store.read() as state:
        totals = vars(state.totals)
        del totals["late"]
        deleted = dict(deletions.every(state.txn)), deletions.DeletionBounds.read(state.txn)
        if state.retention:
            deleted = None  # A document leaves one only if it had expired when it came.
            totals = {name: n for name, n in totals.items() if name not in COUNTERS_OF_RETENTION}
        return {
            "digest": state.digest(),
            "totals": totals,
            "periods": state.periods(),
            "cutoff": state.cutoff,
            "documents": {name: sorted(each) for name, each in documents.every(state.txn)},
            "deletions": deleted,
            "fields": state.kept_field_names(),
            "latest": [each.time for each in state.timeline.latest],
            "lead": state.timeline.lead,
            "offsets": state.offsets(),
            "marks": {name: _marks(each.marks) for name, each in state.positions().items()},
            "hashes": {name: _hash(each.marks) for name, each in state.positions().items()},
            # The name of an edited file's log follows from its hash, and so from its pieces.
            "ledger": sorted(
                (origin.partition("@")[0], coverage)
                for origin, coverage in ledger.read(state.txn).items()
                if not origin.startswith(ledger.COMMITS)
            ),
            "rejects": sorted(state.rejects()),
        }


def _marks(marks):
    return {name: value for name, value in marks.items() if name not in (*OWN_MARKS, "hash")}


def _hash(marks):
    return None if marks.get("cuts") else marks.get("hash")


def assert_alike(shared, alone, is_ordered=True):
    found = contents(shared)
    expected = contents(alone)
    if not is_ordered:
        for each in found, expected:
            del each["latest"], each["deletions"]
            each["totals"] = [each["totals"][name] for name in ("samples", "tokens", "documents")]
    hashes = expected.pop("hashes")
    for name, value in found.pop("hashes").items():
        assert value in (None, hashes[name])
    for name in expected:
        assert found[name] == expected[name], name
    with Store(shared) as store:
        check(store)


class Twins:
    def __init__(self, folder, scheduler, taken, **settings):
        self.alone = ri_stream.Index(folder / "alone", **settings)
        self.shared = ri_stream.Index(folder / "shared", **settings)
        self.scratch = folder / "scratch"
        self.cluster = {"scheduler": scheduler, "scratch": self.scratch}
        self.is_ordered = True
        self.taken = taken  # the pieces from workers that counted, in the last ingest

    def ingest(self, *sources, **options):
        self.taken.clear()
        self.alone.ingest(*sources, **options)
        summary = self.shared.ingest(*sources, **options, **self.cluster)
        self.compare()
        return summary

    def fail(self, *sources, **options):
        """Returns the message, which is the same for both."""
        self.taken.clear()
        with pytest.raises(RiStreamError) as expected:
            self.alone.ingest(*sources, **options)
        with pytest.raises(type(expected.value)) as raised:
            self.shared.ingest(*sources, **options, **self.cluster)
        assert str(raised.value) == str(expected.value)
        self.compare()
        return str(raised.value)

    def go_on_without_workers(self, *sources, **options):
        self.alone.ingest(*sources, **options)
        summary = self.shared.ingest(*sources, **options)
        self.compare()
        return summary

    def compare(self):
        assert_alike(self.shared.path, self.alone.path, self.is_ordered)
        assert not list(self.scratch.glob("*"))
