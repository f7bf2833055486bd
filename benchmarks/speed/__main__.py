"""python -m benchmarks.speed DATA --work DIR [--against CHECKOUT] [TRIAL...]"""

import argparse
import compileall
import subprocess
import sys
from pathlib import Path

import ri_stream
from benchmarks.speed import compare, rates, scale, vectors
from benchmarks.speed.corpora import Corpora

TRIALS = {
    "ingest": rates.ingest_rates,
    "variations": rates.variations,
    "kafka": compare.against_cbow,
    "limits": rates.limits,
    "documents": scale.documents,
    "shards": scale.shards,
    "scale": scale.growth,
    "snapshots": vectors.snapshots,
    "vectors": vectors.against_skipgram,
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("trials", nargs="*", help=f"Any of {', '.join(TRIALS)}. By default, all.")
    parser.add_argument("--work", type=Path, required=True, help="On a real disk, with 10 GB free.")
    parser.add_argument("--rounds", type=int, help="3, or 1 with --against.")
    parser.add_argument(
        "--against",
        type=Path,
        metavar="CHECKOUT",
        help="The quick mode: files, Kafka and produce beside that tree. Adds only named trials.",
    )
    given = parser.parse_intermixed_args()
    # As after an install and a first run.
    compileall.compile_dir(Path(ri_stream.__file__).parent, quiet=1)
    subprocess.run([sys.executable, "-m", "ri_stream.native"], check=True, stdout=sys.stderr)
    corpora = Corpora(given.data, given.work)
    if given.against:
        compare.against_checkout(corpora, given.rounds or 1, given.against.resolve())
    for name in given.trials or ([] if given.against else TRIALS):
        print(f"\n## {name}", flush=True)
        TRIALS[name](corpora, given.rounds or 3)


if __name__ == "__main__":
    main()
