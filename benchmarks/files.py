"""What the file source costs: many files, a followed folder, and very large files.

    python -m benchmarks.files DATA many|follow|memory [--files N] [--megabytes N]

DATA is a folder with corpus/wiki-10m.txt.gz.
"""

import argparse
import contextlib
import gzip
import itertools
import os
import statistics
import subprocess
import sys
import tempfile
import threading
import time
from pathlib import Path

from ri_stream.index.ingest import ingest
from ri_stream.sources.files.source import FileSource
from ri_stream.store.writer import Writer


def sentences(data):
    """Lines of 20 words, without end, and all different."""
    with gzip.open(data / "corpus" / "wiki-10m.txt.gz", "rt") as file:
        words = file.read(12 << 20).split()
    lines = [" ".join(words[at : at + 20]) for at in range(0, len(words), 20)]
    return (f"{line} {lap}" for lap in itertools.count() for line in lines)


def fill(folder, lines, count):
    folder.mkdir(exist_ok=True)
    for number in range(count):
        (folder / f"old-{number}.txt").write_text(f"a shared first line\n{next(lines)}\n")


@contextlib.contextmanager
def following(index, folder):
    """Yields the seconds of each commit with text, and an event that each sets."""
    commits = []
    committed = threading.Event()
    stop = threading.Event()

    def note(iteration):
        if any(batch.texts for batch in iteration.batches):
            commits.append(iteration.commit_seconds)
            committed.set()

    with (
        Writer(index) as writer,
        contextlib.closing(FileSource([folder], {}, writer.store, follow=True)) as source,
    ):
        arguments = {"args": (source, writer, stop), "kwargs": {"on_iteration": note}}
        loop = threading.Thread(target=ingest, **arguments)
        loop.start()
        try:
            yield commits, committed
        finally:
            stop.set()
            loop.join()


def arrival(path, line, committed):
    committed.clear()
    began = time.perf_counter()
    with path.open("a") as file:
        file.write(f"{line}\n")
    committed.wait()
    return time.perf_counter() - began


def follow(scratch, lines, files):
    """After `files` files that are still there, and after as many that were removed."""
    folder = scratch / f"in-{files}"
    index = scratch / f"index-{files}"
    fill(folder, lines, files)
    run("ingest", "--index", index, folder)
    for state in ("present", "removed"):
        with following(index, folder) as (commits, committed):
            arrival(folder / f"{state}.txt", next(lines), committed)
            time.sleep(3)
            began = time.process_time()
            time.sleep(10)
            idle = (time.process_time() - began) / 10
            waits = []
            for number in range(20):
                time.sleep(0.2 + number / 200)
                waits.append(arrival(folder / f"{state}-{number}.txt", next(lines), committed))
        print(
            f"{files:,} files {state}: a new file waits {statistics.median(waits):.3f} s"
            f" (at most {max(waits):.3f}), a commit takes {statistics.median(commits) * 1000:.1f}"
            f" ms, idle CPU {idle:.1%}"
        )
        for path in folder.iterdir():
            path.unlink()


def many(scratch, lines, files):
    fill(scratch / "in", lines, files)
    for which in ("first", "second"):
        seconds, _ = run("ingest", "--index", scratch / "index", scratch / "in")
        print(f"{files:,} files, the {which} time: {seconds:.1f} s")


def memory(scratch, lines, megabytes):
    """A line of a tenth of that size, the same text as lines, and a Parquet file of that size."""
    import pyarrow
    import pyarrow.parquet

    some = list(itertools.islice(lines, megabytes * 100_000 // 125))
    (scratch / "lines.txt").write_text("\n".join(some))
    (scratch / "line.txt").write_text(" ".join(some))
    # One row group, as the hardest case. Padding keeps the ingest itself short.
    texts = pyarrow.array([line.ljust(1000) for line in some[:10_000]])
    table = pyarrow.table({"text": pyarrow.chunked_array([texts] * max(megabytes // 10, 1))})
    options = {"row_group_size": len(table), "compression": "none", "use_dictionary": False}
    pyarrow.parquet.write_table(table, scratch / "rows.parquet", **options)
    for name in ("lines.txt", "line.txt", "rows.parquet"):
        _, peak = run("ingest", "--index", scratch / f"index-{name}", scratch / name)
        print(f"{name}, {(scratch / name).stat().st_size / 1e6:,.0f} MB: {peak / 1024:,.0f} MiB")


def run(*arguments):
    """Returns the seconds, and the peak of resident memory in KiB."""
    # A child that is forked from here would start with this process's memory as its peak.
    report = "import atexit; atexit.register(lambda: print(open('/proc/self/status').read()))"
    code = f"{report}; from ri_stream.cli.main import main; main()"
    began = time.perf_counter()
    status = subprocess.check_output([sys.executable, "-c", code, *map(os.fspath, arguments)])
    return time.perf_counter() - began, int(status.partition(b"VmHWM:")[2].split()[0])


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("trial", choices=["many", "follow", "memory"])
    parser.add_argument("--files", type=int, nargs="+", default=[100, 50_000])
    parser.add_argument("--megabytes", type=int, default=1000)
    given = parser.parse_args()
    lines = sentences(given.data)
    trial = {"many": many, "follow": follow, "memory": memory}[given.trial]
    sizes = [given.megabytes] if given.trial == "memory" else given.files
    for size in sizes:
        with tempfile.TemporaryDirectory() as scratch:
            trial(Path(scratch), lines, size)


if __name__ == "__main__":
    main()
