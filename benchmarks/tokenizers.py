"""The standard tokeniser against `words`: the rate of ingest, and markup among neighbours.

python -m benchmarks.tokenizers DATA [--repeats 3] [--no-rates]
"""

import argparse
import json
import re
import resource
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from xopen import xopen

import ri_stream
from ri_stream.shortcuts import neighbours

MARKDOWN_COPIES = 5  # about the size of wiki-10m, so that the start of a process counts as little
TERMS = (
    "async borrow cargo clippy closure compiler crate documentation embedded error game generic"
    " github issue library lifetime linux macro meetup memory performance project release rfc rust"
    " test trait unsafe video wasm"
)
# Also numbers of four digits or more that are no year, and hashes: both come from links' paths.
MARKUP = re.compile(
    r"https?|www|com|org|io|example|html?|md|php|blob|master|pull|mailto|amp|lt|gt|nbsp|quot|href"
    r"|src|div|br|img|png|svg|utm\w*|(?!19|20)\d{4,}|(?=.*\d)[0-9a-f]{7,}"
)


def children_cpu_seconds():
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def ingest(path, tokenizer, *options):
    """Seconds of wall time and of CPU time."""
    with tempfile.TemporaryDirectory() as folder:
        command = [sys.executable, "-m", "ri_stream", "ingest", path, "--index", f"{folder}/index"]
        command += ["--tokenizer", tokenizer, *options]
        cpu_start = children_cpu_seconds()
        wall_start = time.perf_counter()
        subprocess.run(command, check=True, capture_output=True)
        return time.perf_counter() - wall_start, children_cpu_seconds() - cpu_start


def report_rates(name, path, repeats, *options):
    runs = {"words": [], "standard": []}
    for _ in range(repeats):
        for tokenizer, times in runs.items():
            times.append(ingest(path, tokenizer, *options))
    for at, clock in enumerate(["wall", "CPU"]):
        words = min(times[at] for times in runs["words"])
        standard = min(times[at] for times in runs["standard"])
        print(
            f"{name}, best {clock} time: words {words:.2f} s, standard {standard:.2f} s,"
            f" {words / standard:.2f} of the rate"
        )


def report_markup(texts, tokenizer, folder):
    index = ri_stream.Index(folder / tokenizer, tokenizer=tokenizer)
    index.add(texts)
    snapshot = index.snapshot()
    found = []
    for term in TERMS.split():
        near = [each.word for each in neighbours(snapshot, [term]).neighbours]
        found += [f"{term}: {each}" for each in near if any(map(MARKUP.fullmatch, each.split()))]
    print(f"{tokenizer}: {len(found)} of 300 neighbours look like markup:", ", ".join(found))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--no-rates", action="store_true")
    arguments = parser.parse_args()
    with xopen(arguments.data / "dated/this-week-in-rust.jsonl.gz", "rb") as file:
        lines = list(file)
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        for tokenizer in "words", "standard":
            report_markup([json.loads(line)["text"] for line in lines], tokenizer, folder)
        if arguments.no_rates:
            return
        with xopen(arguments.data / "corpus/wiki-10m.txt.gz", "rb") as file:
            (folder / "wiki.txt").write_bytes(file.read())
        (folder / "markdown.jsonl").write_bytes(b"".join(lines) * MARKDOWN_COPIES)
        report_rates("wiki-10m", folder / "wiki.txt", arguments.repeats)
        options = "--format", "json", "--text-field", "text"
        report_rates("Markdown", folder / "markdown.jsonl", arguments.repeats, *options)


if __name__ == "__main__":
    main()
