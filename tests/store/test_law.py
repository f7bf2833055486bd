"""The law: whatever is done to an index, it equals the plain sum of what survives."""

import itertools
import shutil
import tempfile
from collections import Counter
from pathlib import Path
from unittest import mock

import pytest
from hypothesis import Phase, settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, invariant, rule, run_state_machine_as_test

from ri_stream.errors import StoreError
from ri_stream.store.check import check
from ri_stream.store.model import Batch, Position, Reject
from ri_stream.store.operations import backup, merge, split
from ri_stream.store.policy import StorageOptions
from ri_stream.store.writer import Writer
from tests import reference
from tests.store.helpers import DAY, daily_digest, day, edits, keyed, midnight, samples, write
from tests.strategies import TEXTS, as_table

RETENTION_DAYS = 3
LOCAL_IDS, KAFKA_IDS = st.sampled_from(["p", "q", "r"]), st.sampled_from(["1", "2"])
PARTITIONS, AGES = st.integers(0, 2), st.integers(-1, 5)
# How old a record is when it is sent, how old its text is then, its id and its text.
RECORDS = st.lists(
    st.tuples(AGES, st.integers(0, 2), KAFKA_IDS, st.none() | TEXTS), min_size=1, max_size=4
)
LIVE_WORDS = ["a", "ca", "cat", "dog", "漢"]


class CrashError(Exception):
    pass


class Life(RuleBasedStateMachine):
    def __init__(self, preset, has_periods):
        super().__init__()
        self.folder = Path(tempfile.mkdtemp())
        self.paths = (self.folder / str(number) for number in itertools.count())
        self.preset, self.retention = preset, f"{RETENTION_DAYS}d" if has_periods else None
        self.writer = Writer(next(self.paths), {"preset": preset}, StorageOptions(self.retention))
        self.texts, self.local, self.last_records = [], {}, {}
        self.times = {}  # the latest time of each sample that was ever sent
        self.today, self.rejects = 0, 0
        self.log, self.offsets = 0, [0] * 3

    def teardown(self):
        try:
            check(self.writer.store)
        finally:
            self.writer.close()
            shutil.rmtree(self.folder)

    def move_to(self, path):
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
            timestamp, time = day(self.today - age), day(self.today - age - delay)
            versions = self.last_records.setdefault(name, {})
            versions[partition] = timestamp, partition, time, text
            if text:
                self.seen(name, time)
            offset = self.offsets[partition]
            self.offsets[partition] += 1
            yield keyed(
                partition, offset, timestamp, name, text or None, time, shard, f"{self.log}"
            )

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

    @rule(changes=st.lists(st.tuples(LOCAL_IDS, st.none() | TEXTS), max_size=4), age=AGES)
    def put_replace_or_blank(self, changes, age):
        time = day(self.today - age)
        self.writer.commit([edits(time, **{name: text or None}) for name, text in changes])
        for name, text in changes:
            self.local[name] = time, text
            if text:
                self.seen(name, time)

    @rule(name=LOCAL_IDS)
    def forget(self, name):
        assert self.writer.forget([name]) == ([] if name in self.survivors()[1] else [name])
        self.local.pop(name, None)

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

    @rule(texts=st.lists(TEXTS, max_size=2), age=AGES, partition=PARTITIONS, records=RECORDS)
    def merge_with_another(self, texts, age, partition, records):
        batches = self.plain(texts, age), *self.from_kafka(partition, records)
        other = write(next(self.paths), *batches, preset=self.preset, retention=self.retention)
        merge(path := next(self.paths), [other, self.writer.store.path])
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
        latest = sorted(self.times.values())[-10:]
        is_cut = self.retention and len(latest) == 10
        cutoff = midnight(latest[0]) - RETENTION_DAYS * DAY if is_cut else 0
        winners = {name: max(found.values())[2:] for name, found in self.last_records.items()}
        documents = (self.local | winners).items()
        return (
            [(time, text) for time, text in self.texts if time >= cutoff],
            {name: (time, text) for name, (time, text) in documents if text and time >= cutoff},
        )

    @invariant()
    def equals_the_reference(self):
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
            tokens = sum(count for count, _ in expected.values())
            assert state.totals.size == (len(texts) + len(documents), tokens, len(documents))
            assert state.rejected() == ({"json": self.rejects} if self.rejects else {})

    def check_counts_of_samples(self, state, texts):
        fields = (words for text in texts for words in reference.fields(state.settings, text))
        found = [zip(*block, strict=True) for block in state.vocabulary(per_sample=True)]
        assert dict(itertools.chain(*found)) == Counter(w for words in fields for w in set(words))


@pytest.mark.parametrize(
    ("preset", "has_periods"),
    [("wide", False), ("samples", False), ("window", False), ("wide", True), ("samples", True)],
)
def test_an_index_is_the_sum_of_what_survives(preset, has_periods, monkeypatch):
    monkeypatch.setattr("ri_stream.sums.rows.BLOCK_BYTES", 120)
    monkeypatch.setattr("ri_stream.store.lsm.summation.MAX_OPEN_RUNS", 4)
    monkeypatch.setattr("ri_stream.store.lsm.rollups.ROLLUP_PERIODS", 2)
    monkeypatch.setattr("ri_stream.store.lsm.rollups.MIN_PERIODS", 4)
    run_state_machine_as_test(
        lambda: Life(preset, has_periods),
        settings=settings(max_examples=8, stateful_step_count=25, phases=[Phase.generate]),
    )
