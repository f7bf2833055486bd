"""What one commit costs after a few files, and after many.

python -m benchmarks.many_files [--few 100] [--many 50000]

The files are ingested, and removed. Then one new file after another is read and committed, and
the counters are read as the daemon does after each commit.
"""

import argparse
import contextlib
import shutil
import statistics
import tempfile
import threading
import time
from pathlib import Path

from ri_stream.index.ingest import ingest
from ri_stream.sources.files.source import FileSource
from ri_stream.store.writer import Writer

COMMITS = 100


def read_files(writer, folder, numbers):
    """Returns the seconds that it took."""
    folder.mkdir()
    for number in numbers:
        (folder / f"{number}.txt").write_text(f"the text of file {number}\nand its second line\n")
    began = time.perf_counter()
    with contextlib.closing(FileSource([folder], {}, writer.store)) as source:
        ingest(source, writer, threading.Event())
    with writer.store.read() as state:
        assert state.revision and state.totals.samples == 2 * numbers.stop and not state.rejected()
    seconds = time.perf_counter() - began
    shutil.rmtree(folder)
    return seconds


def milliseconds_a_commit(files):
    with tempfile.TemporaryDirectory() as work, Writer(Path(work, "index")) as writer:
        read_files(writer, Path(work, "in"), range(files))
        writer.fold()
        later = (range(number, number + 1) for number in range(files, files + COMMITS))
        return 1000 * statistics.median(read_files(writer, Path(work, "in"), one) for one in later)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--few", type=int, default=100)
    parser.add_argument("--many", type=int, default=50_000)
    given = parser.parse_args()
    few, many = map(milliseconds_a_commit, (given.few, given.many))
    print(
        f"A new file takes {few:.1f} ms after {given.few:,} files, and {many:.1f} ms after"
        f" {given.many:,}: {many / few:.2f} times as long."
    )


if __name__ == "__main__":
    main()
