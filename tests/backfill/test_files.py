"""Workers make of files the index that one process makes."""

import csv
import dataclasses
import gzip
import io
import os
import random
import threading

import pytest

import ri_stream
from ri_stream.backfill import file_tasks, rounds, scratch, tasks
from ri_stream.errors import RiStreamError, UsageError
from ri_stream.store import change_log
from ri_stream.store.bulk import commit, summing
from ri_stream.store.bulk import rows as bulk_rows
from ri_stream.store.digest import digest
from ri_stream.store.lsm import compaction, rollups, runs
from ri_stream.store.store import Store
from ri_stream.sums import rows
from tests.backfill.comparing import contents, json_lines, lines, sentences
from tests.sources.files.reading import age, append, saved

DAY = 86_400


def test_a_file_is_read_in_pieces_and_one_process_goes_on_from_them(twins, tmp_path, monkeypatch):
    monkeypatch.setattr(rounds, "TASKS_A_SLOT", 2)
    monkeypatch.setattr(rows, "BLOCK_BYTES", 4096)
    pair = twins()
    text = saved(tmp_path / "a.txt", "\ufeff" + lines(sentences(1500)) + "an open li")
    assert pair.ingest(text).samples_added == 1501
    assert len(pair.taken) >= 6

    append(text, "ne\r\n" + lines(sentences(20, seed=1)))
    assert pair.go_on_without_workers(text).samples_added == 21
    append(text, lines(sentences(600, seed=2)))
    assert pair.ingest(text).samples_added == 600
    assert len(pair.taken) >= 2
    assert pair.ingest(text).samples_added == 0

    text.write_bytes(text.read_bytes().replace(b"w7x", b"w8x", 1))
    assert "has changed since the index read it" in pair.fail(text)


def test_workers_go_on_after_a_record_that_has_grown(twins, tmp_path):
    pair = twins()
    text = saved(tmp_path / "a.txt", "one line\nan open li")
    pair.ingest(text)
    append(text, "ne\n" + lines(["a long line " * 1000] * 100))
    pair.ingest(text)
    assert pair.taken[0].start > 0


def test_copies_count_once_although_their_task_has_summed_them(twins, tmp_path):
    pair = twins(preset="samples")
    folder = tmp_path / "texts"
    for number in range(12):
        age(saved(folder / f"{number}.txt", lines(sentences(20, number))))
    saved(folder / "copy.txt", lines(sentences(20, 3)))
    saved(folder / "longer.txt.gz", gzip.compress(lines(sentences(30, 4)).encode()))
    saved(folder / "shorter.txt", lines(sentences(10, 5)))
    saved(folder / "other.txt.gz", gzip.compress(lines(sentences(30, 99)).encode()))
    saved(folder / "empty.txt", "")
    saved(folder / "wide.txt", lines(sentences(10, 98)).encode("utf-16"))
    assert pair.ingest(folder).samples_added == 12 * 20 + 10 + 30 + 10
    assert len(pair.taken) >= 14


def test_rows_that_span_lines_are_not_cut(twins, tmp_path):
    table = io.StringIO()
    writer = csv.writer(table)
    writer.writerow(["id", "text"])
    texts = sentences(900)
    writer.writerows((n, text.replace(" ", "\n", n % 5)) for n, text in enumerate(texts))
    pair = twins()
    path = saved(tmp_path / "a.csv", table.getvalue())
    assert pair.ingest(path, id_field="id").samples_added == 900
    assert sum(piece.begins_record for piece in pair.taken) > 1


def versions(count, seed, days=1):
    chance = random.Random(seed)
    for number, text in enumerate(sentences(count, seed)):
        yield {
            "id": chance.randrange(150),
            "text": chance.choice([text, text, text, "the same text", None]),
            "title": chance.choice(["A title", ""]),
            "kind": chance.choice("aaab"),
            "time": 1_600_000_000 + DAY * days * (seed * count + number) // count,
        }


@pytest.mark.parametrize("settings", [{}, {"period": "day", "keep_text": False}])
def test_the_same_versions_win(twins, tmp_path, monkeypatch, settings):
    monkeypatch.setattr(summing, "SCAN_BYTES", 5_000)
    monkeypatch.setattr(summing, "SORT_BYTES", 10_000)
    monkeypatch.setattr(summing, "RUN_WEIGHT", 1)
    monkeypatch.setattr(commit, "PART_BYTES", 5_000)
    pair = twins(**settings)
    options = {"id_field": "id", "text_field": ["title", "text"], "where": "kind=a"}
    options |= {"keep_field": "kind", "time_field": "time" if settings else None}
    options = {name: value for name, value in options.items() if value}
    folder = tmp_path / "posts"
    for seed in range(3):
        age(saved(folder / f"{'bca'[seed]}.jsonl", json_lines(versions(200, seed))), 900 - seed)
    assert pair.ingest(folder, **options).documents_replaced > 100
    assert len(pair.taken) > 3

    age(saved(folder / "older.jsonl", json_lines(versions(100, 3))), 5000)
    age(saved(folder / "b.jsonl", json_lines(versions(100, 4))), 20)
    age(saved(folder / "newer.jsonl", json_lines(versions(100, 5))), 10)
    assert pair.ingest(folder, **options).outdated > 0


def test_readers_learn_of_every_changed_document_and_deletions_hold(twins, tmp_path):
    def posts(numbers, seed):
        texts = sentences(len(numbers), seed)
        return json_lines({"id": n, "text": text} for n, text in zip(numbers, texts, strict=True))

    pair = twins()
    pair.ingest(age(saved(tmp_path / "a.jsonl", posts(range(100), 0)), 900), id_field="id")
    forgetting = json_lines({"id": n, "text": None} for n in range(50, 150))
    pair.ingest(age(saved(tmp_path / "b.jsonl", forgetting), 500), id_field="id")
    with Store(pair.shared.path) as store, store.read() as state:
        point = change_log.point(state.txn)

    older = age(saved(tmp_path / "c.jsonl", posts(range(40, 200), 1)), 700)
    assert pair.ingest(older, id_field="id").outdated == 100
    with Store(pair.shared.path) as store, store.read() as state:
        changed = change_log.since(state.txn, point, None, None).ids
    assert sorted(map(int, changed)) == [*range(40, 50), *range(150, 200)]


def test_workers_make_the_compactions_and_the_rollups(twins, tmp_path, monkeypatch):
    monkeypatch.setattr(rounds, "TASKS_A_SLOT", 1)
    monkeypatch.setattr(rows, "BLOCK_BYTES", 4096)
    monkeypatch.setattr(compaction, "MIN_RUNS_TO_COMPACT", 2)
    monkeypatch.setattr(rollups, "MIN_PERIODS", 6)
    monkeypatch.setattr(rollups, "ROLLUP_PERIODS", 2)
    monkeypatch.setattr(bulk_rows, "EXPORT_BYTES", 2 * bulk_rows.BLOCK_BYTES)
    # Every round adds to the first day.
    days = [0 if number % 2 else number // 80 for number in range(640)]
    dated = zip(sentences(640), days, strict=True)
    records = ({"text": text, "time": 1_600_000_000 + day * DAY} for text, day in dated)
    path = age(saved(tmp_path / "a.jsonl", json_lines(records)))
    pair = twins(period="day")
    with monkeypatch.context() as patch:
        patch.setattr(compaction.Compactor, "_compact", lambda compactor: False)
        pair.shared.ingest(path, time_field="time", **pair.cluster)
    with Store(pair.shared.path) as store, store.read() as state:
        listed = runs.listed(state.txn)
    assert len([run for run in listed if run.parts]) == 2 * 3
    assert not list(compaction.due_compactions(run for run in listed if not run.parts))

    pair.ingest(path, time_field="time")
    assert _all_rows(pair.shared) == _all_rows(pair.alone)


def _all_rows(index):
    """The sum of all periods, which reads the rollups."""
    with Store(index.path) as store, store.read() as state:
        return digest(state.settings, [(None, state.blocks())], [])


@pytest.mark.parametrize("ids", [{}, {"id_field": "id"}])
def test_retention_leaves_the_same_periods(twins, tmp_path, monkeypatch, ids):
    monkeypatch.setattr(rounds, "TASKS_A_SLOT", 1)
    pair = twins(retention="5d")
    texts = enumerate(sentences(600))
    records = [{"id": n, "text": text, "time": 1_600_000_000 + n * DAY // 50} for n, text in texts]
    late = [{**record, "id": -record["id"]} for record in records[1::7]]
    path = age(saved(tmp_path / "a.jsonl", json_lines(records + late)))
    summary = pair.ingest(path, time_field="time", **ids)
    assert summary.expired > 0
    assert 250 < summary.samples < 400


def test_a_truncate_event_deletes_what_workers_have_read(twins, tmp_path):
    def event(op, after=None):
        return {"op": op, "before": None, "after": after, "source": {"table": "posts"}}

    rows = [event("c", {"id": n, "text": text}) for n, text in enumerate(sentences(400))]
    path = saved(tmp_path / "a.jsonl", json_lines([*rows[:300], event("t"), *rows[300:]]))
    pair = twins()
    assert pair.ingest(age(path), id_field="id").samples == 100
    assert pair.taken


def test_an_update_without_its_text_is_a_reject_only_if_the_document_is_missing(twins, tmp_path):
    def event(op, number, text):
        row = {"id": number, "text": text}
        before, after = (row, None) if op == "d" else (None, row)
        return {"op": op, "before": before, "after": after, "source": {"table": "posts"}}

    created = [event("c", number, text) for number, text in enumerate(sentences(200))]
    updates = [event("u", number, "__debezium_unavailable_value") for number in (0, 1, 999)]
    events = [*created[:2], *updates, *created[2:], event("d", 0, "its old text")]
    pair = twins()
    summary = pair.ingest(age(saved(tmp_path / "a.jsonl", json_lines(events))), id_field="id")
    assert (summary.samples, summary.rejected) == (199, 1)
    assert len(pair.taken) > 1


def test_a_bad_record_is_named_by_its_line_and_all_before_it_counts(twins, tmp_path):
    records = json_lines({"text": text} for text in sentences(900)).splitlines()
    records[500] = records[700] = "{not json"
    path = saved(tmp_path / "a.jsonl", lines(records) + '{"text": "cut sh')
    pair = twins()
    assert "a.jsonl, line 501" in pair.fail(path)
    assert pair.shared.status()["samples"] == 500
    assert len(pair.taken) > 1
    assert pair.ingest(path, skip_bad_records=True).rejected == 3


def test_a_damaged_archive_is_reported_after_the_files_before_it(twins, tmp_path):
    age(saved(tmp_path / "in/a.txt", lines(sentences(50))))
    saved(tmp_path / "in/b.txt.gz", gzip.compress(lines(sentences(50, 1)).encode())[:-20])
    assert "b.txt.gz" in twins().fail(tmp_path / "in")


def test_a_task_that_runs_twice_counts_once(twins, tmp_path, monkeypatch):
    run = tasks.Mapper.map

    def twice(mapper, pieces):
        first = run(mapper, pieces)
        run(mapper, pieces)
        return first

    twice.__name__ = "map"
    monkeypatch.setattr(tasks.Mapper, "map", twice)
    path = saved(tmp_path / "a.jsonl", json_lines(versions(300, 0)))
    twins().ingest(age(path), id_field="id")


@pytest.mark.parametrize("options", [{}, {"id_field": "id"}])
def test_damaged_scratch_files_never_reach_the_index(twins, tmp_path, monkeypatch, options):
    write = scratch.ScratchDirectory.write

    def flipping(directory, parts):
        data = b"".join(parts)
        is_target = len(data) > 1 and (b"A title" in data) == bool(options)
        if is_target:
            parts = [data[:-9], bytes([data[-9] ^ 1]), data[-8:]]
        return write(directory, parts)

    pair = twins()
    empty = contents(pair.shared.path)
    records = ({**each, "text": "A title"} for each in versions(50, 0))
    path = age(saved(tmp_path / "a.jsonl", json_lines(records)))
    with monkeypatch.context() as patch:
        patch.setattr(scratch.ScratchDirectory, "write", flipping)
        with pytest.raises(RiStreamError, match=r"scratch file \w+ is damaged"):
            pair.shared.ingest(path, **options, **pair.cluster)
    assert contents(pair.shared.path) == empty
    pair.ingest(path, **options)


def test_a_stop_keeps_the_finished_rounds_and_progress_is_shown(twins, tmp_path, monkeypatch):
    monkeypatch.setattr(rounds, "TASKS_A_SLOT", 1)
    pair = twins()
    path = saved(tmp_path / "a.txt", lines(sentences(1500)))
    stop = threading.Event()
    stages = set()

    def progress(stage, done, total):
        stages.add(stage)
        if pair.shared.status()["samples"]:
            stop.set()

    summary = pair.shared.ingest(path, progress=progress, stop=stop, **pair.cluster)
    assert not summary.complete
    assert 0 < summary.samples < 1500
    assert "Adding rows" in stages
    pair.ingest(path)


def test_a_worker_that_lacks_a_file_says_so(twins, tmp_path, monkeypatch):
    path = saved(tmp_path / "a.txt", "some text\n")
    hidden = path.with_suffix(".hidden")
    run = tasks.Mapper.map

    def without_file(mapper, pieces):
        elsewhere = pieces[0].found._replace(real=os.fspath(hidden))
        return run(mapper, [dataclasses.replace(piece, found=elsewhere) for piece in pieces])

    without_file.__name__ = "map"
    monkeypatch.setattr(tasks.Mapper, "map", without_file)
    pair = twins()
    with pytest.raises(RiStreamError, match=r"A worker cannot read .* at the same paths"):
        pair.shared.ingest(path, **pair.cluster)
    assert pair.shared.status()["samples"] == 0


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"workers": 0}, "cannot be 0"),
        ({"workers": 2, "scheduler": "tcp://127.0.0.1:1"}, "only one of them"),
        ({"scheduler": "tcp://127.0.0.1:1"}, "Give --scratch"),
        ({"scratch": "folder"}, "only for workers"),
        ({"workers": 2, "scratch": "gs://bucket"}, "not of the form s3://"),
    ],
)
def test_options_that_do_not_fit_are_refused(tmp_path, options, message):
    index = ri_stream.Index(tmp_path / "index")
    with pytest.raises(UsageError, match=message):
        index.ingest(saved(tmp_path / "a.txt", "some text\n"), **options)


UNTIDY = {
    "a.txt": ["some words", "", "  ", "other words\r", "a\rb", "\udcff bad bytes", "long " * 300],
    "a.jsonl": ['{"text": "a b"}', "", '{"text": "c"}{"text": "d"}', "{bad", '{"text": null}\r'],
    "a.csv": ["1,plain words", '2,"two\nlines"', '3,"open quote', "", "id,text", '4,"a ""b"""\r'],
    "a.tsv": ["1\tplain words", '2\t"opens', '3\tcloses"', "", "4\ta\tb\tc", "5\tline\\nbreak"],
}
FIRST_LINES = {".txt": "words", ".jsonl": '{"text": "a"}', ".csv": "id,text", ".tsv": "id\ttext"}


@pytest.mark.parametrize("name", UNTIDY)
def test_untidy_files_may_be_cut_anywhere(twins, tmp_path, monkeypatch, name):
    chance = random.Random(4)
    path = tmp_path / name
    records = [FIRST_LINES[path.suffix]] * 3 + chance.choices(UNTIDY[name], k=120)
    content = lines(records).encode(errors="surrogateescape")
    monkeypatch.setattr(file_tasks, "MAX_TASK_BYTES", len(content) // chance.randint(8, 16))
    monkeypatch.setattr(file_tasks, "MAX_UNPLANNED_BYTES", 0)
    pair = twins()
    path.write_bytes(content[: chance.randrange(len(content) // 2, len(content))])
    pair.ingest(path, skip_bad_records=True)
    assert len(pair.taken) > 1
    path.write_bytes(content)
    pair.ingest(path, skip_bad_records=True)
