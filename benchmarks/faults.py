"""Kills the daemon many times against a real broker, and compares digests after every round.

python -m benchmarks.faults [--rounds 12] [--seed 0]
"""

import argparse
import itertools
import random
import tempfile
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from ri_stream.space.settings import PRESETS
from tests.broker import Broker
from tests.faults.harness import DELAYS, Round

LATER_TARGETS = [target for target in DELAYS if target != "creation"] * 3


def run_round(broker, seed, kind):
    preset, documents = kind
    targets = ["creation"] * 3 + random.Random(seed).sample(LATER_TARGETS, len(LATER_TARGETS))
    with tempfile.TemporaryDirectory() as folder:
        trial = Round(broker, Path(folder), seed, preset, documents)
        landed = trial.run(targets)
    ids = "with" if documents else "without"
    print(f"{preset}, {len(trial.sent):,} records {ids} ids: the digests are equal", flush=True)
    return landed + Counter(rounds=1)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=12)
    parser.add_argument("--seed", type=int, default=0)
    given = parser.parse_args()
    seeds = range(given.seed, given.seed + given.rounds)
    kinds = itertools.cycle(itertools.product(reversed(PRESETS), (True, False)))
    with Broker() as broker, ThreadPoolExecutor(2) as pool:
        landed = sum(pool.map(run_round, itertools.repeat(broker), seeds, kinds), Counter())
    columns = ["kills", "rounds", *(phase for phase in DELAYS if phase != "anywhere")]
    for row in columns, ["---"] * len(columns), [landed[column] for column in columns]:
        print("|", " | ".join(map(str, row)), "|")


if __name__ == "__main__":
    main()
