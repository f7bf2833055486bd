"""The law: whatever is done to an index, it equals the plain sum of what survives."""

import itertools
import os
import random
import shutil
import tempfile
from collections import Counter
from pathlib import Path
from typing import NamedTuple
from unittest import mock

import pytest
from hypothesis import Phase, seed, settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, invariant, rule, run_state_machine_as_test

from ri_stream.errors import StoreError
from ri_stream.store.check import check
from ri_stream.store.model import Batch, Position, Reject
from ri_stream.store.operations import backup, merge, split
from ri_stream.store.policy import StorageOptions
from ri_stream.store.writer import Writer
from ri_stream.writes.committing import commit_writes
from ri_stream.writes.model import Write
from tests import reference
from tests.store.helpers import (
    DAY,
    daily_digest,
    day,
    documents_by_time,
    edits,
    filed,
    filed_truncation,
    keyed,
    keyed_truncation,
    midnight,
    samples,
    write,
)
from tests.strategies import TEXTS, as_table

RETENTION_DAYS = 3
FAR_FUTURE = day(90_000)
TRUNCATION = None  # in the place of an id
DIRECT_IDS = st.sampled_from(["p", "q", "r"])
KAFKA_IDS = st.sampled_from(["1", "2", "1", "2", TRUNCATION])
FILE_IDS = st.sampled_from(["x", "y", "x", "y", TRUNCATION])
PARTITIONS = st.integers(0, 2)
AGES = st.integers(-1, 5)
# How old a record is when it is sent, how old its text is then, its id and its text.
RECORDS = st.lists(
    st.tuples(AGES, st.integers(0, 2), KAFKA_IDS, st.none() | TEXTS), min_size=1, max_size=4
)
# When a record's file was written, and its table, id and text.
FILED = st.lists(
    st.tuples(st.integers(1, 6), st.sampled_from("ab"), FILE_IDS, st.none() | TEXTS), max_size=4
)
LIVE_WORDS = ["a", "ca", "cat", "dog", "漢"]
CONFIGURATIONS = [
    ("wide", False),
    ("samples", False),
    ("window", False),
    ("wide", True),
    ("samples", True),
]


class Sent(NamedTuple):
    """A record in a topic."""

    timestamp: int
    partition: int
    log: int
    offset: int
    time: int
    text: str | None

    def is_before(self, other):
        if (self.partition, self.log) == (other.partition, other.log):
            return self.offset < other.offset
        return self.timestamp < other.timestamp


class CrashError(Exception):
    pass


class Life(RuleBasedStateMachine):
    def __init__(self, preset, has_periods):
        super().__init__()
        self.folder = Path(tempfile.mkdtemp())
        self.paths = (self.folder / str(number) for number in itertools.count())
        self.preset = preset
        self.retention = f"{RETENTION_DAYS}d" if has_periods else None
        self.writer = Writer(next(self.paths), {"preset": preset}, StorageOptions(self.retention))
        # All that was sent.
        self.texts = []
        self.direct = {}
        self.filed = []
        self.last_records = {}
        self.truncations = []
        self.times = {}  # the latest time of each sample that was ever sent
        self.rejects = 0
        self.today = 0
        self.log = 0
        self.offsets = [0] * 3
        self.cutoff = 0
        # A reader's copy of the documents, which it keeps current from the change log.
        self.copy = {}
        self.point = None

    def teardown(self):
        try:
            check(self.writer.store)
        finally:
            self.writer.close()
            shutil.rmtree(self.folder)

    def move_to(self, path):
        if path != self.writer.store.path:
            self.point = None
        self.writer.close()
        self.writer = Writer(path)

    def seen(self, name, time):
        self.times[name] = max(time, self.times.get(name, time))

    def plain(self, texts, age):
        time = day(self.today - age)
        for text in texts:
            self.seen(len(self.texts), time)
            self.texts.append((time, text))
        return samples(*texts, time=time)

    def from_kafka(self, partition, records, shard=None):
        for age, delay, name, text in records:
            timestamp = day(self.today - age)
            time = day(self.today - age - delay)
            offset = self.offsets[partition]
            self.offsets[partition] += 1
            sent = Sent(timestamp, partition, self.log, offset, time, text)
            where = {"shard": shard, "log": str(self.log)}
            if name is TRUNCATION:
                self.truncations.append(sent)
                yield keyed_truncation(partition, offset, timestamp, **where)
                continue
            self.last_records.setdefault(name, {})[partition] = sent
            if text:
                self.seen(name, time)
            yield keyed(partition, offset, timestamp, name, text or None, time, **where)

    def from_files(self, records):
        """They are dated in the future, where they neither expire nor move the cut-off."""
        for written, table, name, text in records:
            self.filed.append((written, table, name, text))
            if name is TRUNCATION:
                yield filed_truncation(written, table)
            else:
                yield filed(written, FAR_FUTURE, table, **{name: text or None})

    def advance(self, partition, count, **contents):
        start, self.offsets[partition] = self.offsets[partition], self.offsets[partition] + count
        return Batch(
            Position("kafka:k", partition, start + count, f"{self.log}"), start, **contents
        )

    @rule(texts=st.lists(TEXTS, max_size=3), age=AGES)
    def add(self, texts, age):
        self.writer.commit([self.plain(texts, age)])

    @rule(days=st.integers(1, 3))
    def days_pass(self, days):
        self.today += days
        self.add(["a b"] * 10, 0)
        with self.writer.store.read() as state:
            if self.retention and len(self.times) <= 100:
                assert state.cutoff is None or state.cutoff >= self.cutoff_on(day(self.today))
                assert state.period_range()[0] >= self.cutoff_on(day(self.today))

    def cutoff_on(self, time):
        return midnight(time) - RETENTION_DAYS * DAY

    @rule(records=FILED)
    def read_files(self, records):
        self.writer.commit(list(self.from_files(records)))

    @rule(changes=st.lists(st.tuples(DIRECT_IDS, st.none() | TEXTS), max_size=4), age=AGES)
    def put_replace_or_blank(self, changes, age):
        time = day(self.today - age)
        self.writer.commit([edits(time, **{name: text or None}) for name, text in changes])
        for name, text in changes:
            self.direct[name] = time, text
            if text:
                self.seen(name, time)

    @rule(name=DIRECT_IDS)
    def forget(self, name):
        (outcome,) = commit_writes(self.writer, [Write(deleted_ids=[name])])
        assert outcome.refusal is None
        assert outcome.unknown_ids == ([] if name in self.survivors()[1] else [name])
        self.direct.pop(name, None)

    @rule(partition=PARTITIONS, records=RECORDS)
    def consume(self, partition, records):
        self.writer.commit(list(self.from_kafka(partition, records)))

    @rule(partition=PARTITIONS)
    def hold_and_pass_a_reject(self, partition):
        reject = Reject(f"kafka:k:{partition}", self.offsets[partition], "json", "")
        self.rejects += 1
        self.writer.commit([self.advance(partition, 0, held=[reject])])
        self.equals_the_reference()
        self.writer.commit([self.advance(partition, 1, rejects=[reject])])

    @rule(partition=PARTITIONS)
    def accept_a_loss(self, partition):
        start = self.offsets[partition]
        self.writer.commit([self.advance(partition, 5, lost=[(start, start + 5)])])

    @rule()
    def accept_a_recreated_topic(self):
        self.log, self.offsets, self.today = self.log + 1, [0] * 3, self.today + 7
        self.writer.commit([self.advance(partition, 0) for partition in range(3)])

    @rule()
    def fold(self):
        self.writer.fold()

    @rule()
    def restart(self):
        self.move_to(self.writer.store.path)

    @rule(in_commit=st.booleans())
    def crash(self, in_commit):
        step = "ledger.Author.record_commit" if in_commit else "lsm.runs.replace"
        self.add(["a b"], -1)
        lost = [edits(day(900), p="lost"), samples(*["lost"] * 10, time=day(900))]
        with (
            mock.patch(f"ri_stream.store.{step}", side_effect=CrashError),
            pytest.raises(CrashError),
        ):
            self.writer.commit(lost) if in_commit else self.writer.fold()
        self.restart()

    @rule()
    def restore_a_backup(self):
        backup(self.writer.store, path := next(self.paths))
        self.move_to(path)

    @rule(
        texts=st.lists(TEXTS, max_size=2),
        age=AGES,
        partition=PARTITIONS,
        records=RECORDS,
        files=FILED,
    )
    def merge_with_another(self, texts, age, partition, records, files):
        batches = [self.plain(texts, age), *self.from_kafka(partition, records)]
        batches += self.from_files(files)
        other = write(next(self.paths), *batches, preset=self.preset, retention=self.retention)
        merge(path := next(self.paths), [self.writer.store.path, other], in_order=True)
        self.move_to(path)

    @rule(shards=st.integers(1, 3), partition=PARTITIONS, records=RECORDS)
    def split_go_on_and_merge(self, shards, partition, records):
        self.consume(partition, records[:1])
        parts, own = split(next(self.paths), shards, self.writer.store.path), partition % shards
        shard = f"{own}/{shards}" if shards > 1 else None
        write(parts[own], *self.from_kafka(partition, records[1:], shard))
        if shards > 1:
            with pytest.raises(StoreError, match=f"would lack shard {shards - 1}/{shards}"):
                merge(next(self.paths), parts[:-1])
        merge(path := next(self.paths), parts)
        self.move_to(path)

    def survivors(self):
        documents = self.direct | self.winners_of_files() | self.winners_of_topic()
        cutoff = self.cutoff
        return (
            [(time, text) for time, text in self.texts if time >= cutoff],
            {name: (at, text) for name, (at, text) in documents.items() if text and at >= cutoff},
        )

    def winners_of_files(self):
        """What one reader would hold who read all the records in the order of their writing."""
        held = {}
        for _, table, name, text in sorted(self.filed, key=lambda record: record[0]):
            if name is TRUNCATION:
                held = {name: found for name, found in held.items() if found[0] != table}
            else:
                held[name] = table, text
        return {name: (FAR_FUTURE, text) for name, (_, text) in held.items()}

    def winners_of_topic(self):
        winners = {name: max(found.values()) for name, found in self.last_records.items()}
        return {
            name: (sent.time, sent.text)
            for name, sent in winners.items()
            if not any(map(sent.is_before, self.truncations))
        }

    def follow_the_cutoff(self, state):
        """It never moves back, and never past what the tenth-latest sample allows."""
        cutoff = state.cutoff or 0
        assert cutoff >= self.cutoff
        if cutoff:
            assert cutoff <= self.cutoff_on(sorted(self.times.values())[-10])
        self.cutoff = cutoff

    @invariant()
    def a_copy_keeps_up_through_the_change_log(self):
        with self.writer.store.read() as state:
            held = {document.id: document for document in state.all_documents()}
            if self.point is None:
                self.copy = held
                self.point = state.change_point
                return
            changes = state.changes_since(self.point)
            for name in changes.ids:
                self.copy.pop(name, None)
            self.copy.update(state.documents_of(changes.ids))
            self.point = changes.point
            assert self.copy == held
            if self.retention:
                by_time = sorted(held.values(), key=lambda each: (each.time, each.id))
                assert documents_by_time(state) == by_time

    @invariant()
    def equals_the_reference(self):
        with self.writer.store.read() as state:
            self.follow_the_cutoff(state)
        dated_texts, dated_documents = self.survivors()
        texts = [text for _, text in dated_texts]
        documents = {name: text for name, (_, text) in dated_documents.items()}
        with self.writer.store.read() as state:
            expected = reference.rows(state.settings, texts, documents)
            if self.retention:
                assert state.digest() == daily_digest(state.settings, dated_texts, dated_documents)
                self.check_counts_of_samples(state, [*texts, *documents.values()])
            else:
                assert state.digest() == reference.digest(state.settings, texts, documents)
            assert as_table(state.rows()) == expected
            assert state.word_count() == len(expected)
            assert as_table([state.rows_of(LIVE_WORDS)]) == {
                word: row for word, row in expected.items() if word in LIVE_WORDS
            }
            live_counts = [expected.get(word, [0])[0] for word in LIVE_WORDS]
            assert state.counts_of(LIVE_WORDS).tolist() == live_counts
            tokens = sum(count for count, _ in expected.values())
            assert state.totals.size == (len(texts) + len(documents), tokens, len(documents))
            assert state.rejected().get("json", 0) == self.rejects

    def check_counts_of_samples(self, state, texts):
        fields = (words for text in texts for words in reference.fields(state.settings, text))
        found = [zip(*block, strict=True) for block in state.vocabulary(per_sample=True)]
        assert dict(itertools.chain(*found)) == Counter(w for words in fields for w in set(words))


@pytest.fixture
def small_limits(monkeypatch):
    monkeypatch.setattr("ri_stream.sums.rows.BLOCK_BYTES", 120)
    monkeypatch.setattr("ri_stream.store.lsm.summation.MAX_OPEN_RUNS", 4)
    monkeypatch.setattr("ri_stream.store.lsm.rollups.ROLLUP_PERIODS", 2)
    monkeypatch.setattr("ri_stream.store.lsm.rollups.MIN_PERIODS", 4)
    monkeypatch.setattr("ri_stream.store.documents.DOCUMENTS_A_TRANSACTION", 2)
    monkeypatch.setattr("ri_stream.store.cutoff.HANDFUL", 10)


@pytest.mark.parametrize(("preset", "has_periods"), CONFIGURATIONS)
def test_an_index_is_the_sum_of_what_survives(preset, has_periods, small_limits):
    run_state_machine_as_test(
        lambda: Life(preset, has_periods),
        settings=settings(max_examples=8, stateful_step_count=25, phases=[Phase.generate]),
    )


@pytest.mark.slow
@pytest.mark.parametrize("has_periods", [False, True])
def test_the_law_holds_for_fresh_examples(has_periods, small_limits):
    chosen = int(os.environ.get("LAW_SEED") or random.SystemRandom().randrange(2**32))
    examples = int(os.environ.get("LAW_EXAMPLES", "15"))
    print(f"To repeat this run, set LAW_SEED={chosen}")
    preset = random.Random(chosen).choice(["wide", "samples", "window"])

    @seed(chosen)
    def life():
        return Life(preset, has_periods)

    run_state_machine_as_test(
        life,
        settings=settings(
            derandomize=False,
            max_examples=examples,
            stateful_step_count=30,
            phases=[Phase.generate],
        ),
    )
