"""A scheduler and workers in processes of their own, which share nothing but an S3 server."""

import contextlib
import gzip
import json
import subprocess
import sys

import pytest

import ri_stream
from tests.backfill.comparing import assert_alike, json_lines, lines, sentences
from tests.sources.files.reading import saved
from tests.support import cli, wait_for

pytestmark = pytest.mark.slow

# A task waits after it has written to the scratch space,
# for as long as its worker's folder has the file "hold".
WORKER = """
import pathlib, time
from distributed.cli.dask_worker import main
from ri_stream.backfill.scratch import ScratchPrefix

write = ScratchPrefix.write

def held_write(scratch, parts):
    name = write(scratch, parts)
    while pathlib.Path("hold").exists():
        pathlib.Path("holding").touch()
        time.sleep(0.02)
    return name

ScratchPrefix.write = held_write
main()
"""
# The command, with tasks and rounds small enough for a test. With the file "pause" in its folder,
# it waits at the end of its second round's transaction, with all of that round written.
CLIENT = """
import itertools, pathlib, time
from ri_stream.backfill import file_tasks, joining, rounds, scratch
from ri_stream.cli.main import main

file_tasks.MIN_TASK_BYTES = file_tasks.OBJECT_BYTES = 1
file_tasks.MAX_TASK_BYTES = 40_000
rounds.TASKS_A_SLOT = 2
scratch.PART_BYTES = 50_000
write = joining.BulkCommit.write
commits = itertools.count()

def write_and_pause(commit, txn):
    entries = write(commit, txn)
    if next(commits) and pathlib.Path("pause").exists():
        pathlib.Path("paused").touch()
        time.sleep(600)
    return entries

joining.BulkCommit.write = write_and_pause
main()
"""


class RunningCluster(contextlib.ExitStack):
    def __init__(self, folder):
        super().__init__()
        self.folder = folder

    def start_scheduler(self):
        self.start(
            "scheduler",
            ["-m", "distributed.cli.dask_scheduler", "--host", "127.0.0.1", "--port", 0],
            ["--no-dashboard", "--dashboard-address", "127.0.0.1:0", "--scheduler-file", "started"],
        )
        started = self.folder / "scheduler/started"
        wait_for(lambda: started.exists() and started.read_text().rstrip().endswith("}"))
        self.address = json.loads(started.read_text())["address"]

    def start(self, name, *arguments):
        """Each process has a working directory of its own."""
        home = self.folder / name
        home.mkdir(exist_ok=True)
        command = [sys.executable, *(str(each) for some in arguments for each in some)]
        with (home / "log").open("w") as log:
            process = subprocess.Popen(command, cwd=home, stdout=log, stderr=log)
        self.callback(process.wait)
        self.callback(process.kill)
        return process

    def start_worker(self, name):
        return self.start(
            name,
            ["-c", WORKER, self.address, "--host", "127.0.0.1"],
            ["--nthreads", 1, "--no-nanny", "--memory-limit", 0],
            ["--no-dashboard", "--dashboard-address", "127.0.0.1:0", "--local-directory", "."],
        )

    def wait_for_workers(self, count):
        import distributed

        with distributed.Client(self.address, timeout=90, set_as_default=False) as client:
            client.wait_for_workers(count, timeout=90)


def test_killed_workers_and_a_killed_client_lose_nothing_and_count_nothing_twice(tmp_path, s3):
    bucket = s3.create_bucket()
    records = [{"id": n % 5000, "text": text} for n, text in enumerate(sentences(9000))]
    objects = {
        "in/a.jsonl": json_lines(records[:8000]).encode(),
        "in/b.jsonl.gz": gzip.compress(json_lines(records[8000:]).encode()),
    }
    for key, content in objects.items():
        s3.client.put_object(Bucket=bucket, Key=key, Body=content)
    source = f"s3://{bucket}/in"
    ri_stream.Index(tmp_path / "alone").ingest(source, id_field="id")
    index = ri_stream.Index(tmp_path / "shared")

    with RunningCluster(tmp_path) as cluster:
        cluster.start_scheduler()
        command = ["-c", CLIENT, "ingest", "--index", index.path, source, "--id-field", "id"]
        command += ["--scheduler", cluster.address, "--scratch", f"s3://{bucket}/scratch"]
        doomed = cluster.start_worker("doomed")
        cluster.start_worker("survivor")
        saved(tmp_path / "doomed/hold", "")
        cluster.wait_for_workers(2)

        pause = saved(tmp_path / "client/pause", "")
        client = cluster.start("client", command)
        wait_for((tmp_path / "doomed/holding").exists)
        doomed.kill()
        wait_for((tmp_path / "client/paused").exists)
        client.kill()
        client.wait()
        assert 0 < index.status()["samples"] < 5000
        assert len(s3.keys(bucket)) > len(objects)

        pause.unlink()
        assert cluster.start("client", command).wait() == 0, (tmp_path / "client/log").read_text()
    assert index.status()["samples"] == 5000
    assert_alike(index.path, tmp_path / "alone")
    assert s3.keys(bucket) == list(objects)


def test_the_command_starts_its_own_workers(tmp_path):
    text = saved(tmp_path / "a.txt", lines(sentences(60_000)))
    done = cli("ingest", "--index", tmp_path / "shared", text, "--workers", 2)
    assert done.stdout.startswith("Added 60,000 samples")
    assert done.stderr.startswith("Committed. The index holds")
    assert len(done.stderr.splitlines()) == 1
    ri_stream.Index(tmp_path / "alone").ingest(text)
    assert_alike(tmp_path / "shared", tmp_path / "alone")
    assert not (tmp_path / "shared/.scratch").exists()
