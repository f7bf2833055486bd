"""Kills daemons with SIGKILL while they read from a real broker, and compares with a clean run.

python -m benchmarks.faults random DATA [--seconds 150] [--seed 0]
python -m benchmarks.faults phases [--rounds 24] [--seed 0] [--results FILE] [--dated FILE]

`random` kills any process of the four daemons in benchmarks/deployment, which have every feature
switched on. `phases` aims at the creation, commits, folds, compactions, expiry and snapshots of a
plain daemon or two shards. Each of its rounds has its own seed.
"""

import argparse
import itertools
import json
import random
import tempfile
from collections import Counter
from pathlib import Path

from xopen import xopen

from benchmarks.dated_stream import any_broker
from benchmarks.deployment.daemons import TEACHER, Load
from benchmarks.deployment.kills import kill_at_random
from benchmarks.deployment.trial import Trial, print_table
from ri_stream.times import parse_time
from tests.faults.harness import Kind, Round
from tests.faults.launcher import PHASES

KINDS = [
    Kind(preset, documents, retention)
    for preset, documents, retention in itertools.product(
        ("wide", "window", "samples"), (True, False), ("5d", None)
    )
]
CREATIONS = ["creation"] * 3
LATER = ["commit", "fold", "compaction"] * 10 + ["snapshot"] * 3 + ["anywhere"]


def at_random(given):
    # A small index, so that jobs end between the kills. One of its hours passes in two seconds.
    load = Load(
        history_words=90_000,
        document_words=20,
        words_between_bursts=max(4000, int(given.seconds * 500 / 30)),
        words_a_second=500,
        writes_a_second=20,
        queries_a_second=10,
        snapshot_every=5,
        hand_over_every=0.5,
        teacher=given.teacher,
    )
    with Trial.started(given.data, given.scratch, load, given.seed) as trial:
        with trial.traffic.flowing():
            kill_at_random(trial, given.seconds, given.pause, random.Random(given.seed))
        trial.catch_up()
        print_table(
            ["Process", "Kills"], [*sorted(trial.kills.items()), ("All", trial.kills.total())]
        )
        trial.finish()


def in_phases(given):
    corpus = read_corpus(given.dated) if given.dated else None
    done = {}
    if given.results and given.results.exists():
        done = json.loads(given.results.read_text())
    with any_broker() as broker:
        for seed in range(given.seed, given.seed + given.rounds):
            if str(seed) not in done:
                done[str(seed)] = run_round(broker, seed, corpus)
            if given.results:
                given.results.write_text(json.dumps(done))
    landed = sum(map(Counter, done.values()), Counter())
    columns = ["kills", "rounds", *PHASES]
    print_table(columns, [[landed[column] for column in columns]])


def run_round(broker, seed, corpus):
    kind = KINDS[seed % len(KINDS)]
    later = list(LATER)
    if corpus:
        kind = kind._replace(retention="40y", period="year")
    elif kind.retention:
        later += ["expiry"] * 8
    with tempfile.TemporaryDirectory() as folder:
        trial = Round(broker, Path(folder), seed, kind, corpus)
        landed = trial.run(CREATIONS + random.Random(seed).sample(later, len(later)))
    broker.delete_topic(trial.topic)
    print(f"Seed {seed}, {kind}, {len(trial.sent):,} records: the digests are equal", flush=True)
    return landed + Counter(rounds=1)


def read_corpus(path):
    with xopen(path, "rb") as file:
        records = list(map(json.loads, file))
    return [(parse_time(each["time"]), each["text"]) for each in records if each["text"].strip()]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    trials = parser.add_subparsers(required=True)

    options = trials.add_parser("random")
    options.set_defaults(trial=at_random)
    options.add_argument("data", type=Path)
    options.add_argument("--seconds", type=float, default=150, help="For how long it kills.")
    options.add_argument("--pause", type=float, default=1.5, help="Between kills, on average.")
    options.add_argument("--seed", type=int, default=0)
    options.add_argument("--teacher", default=TEACHER)
    options.add_argument("--scratch", type=Path, default=".", help="On a disk, not in memory.")

    options = trials.add_parser("phases")
    options.set_defaults(trial=in_phases)
    options.add_argument("--rounds", type=int, default=24)
    options.add_argument("--seed", type=int, default=0)
    options.add_argument("--results", type=Path, help="The rounds in this file are not repeated.")
    options.add_argument(
        "--dated",
        type=Path,
        help="JSON lines with `time` and `text`, sent shuffled to shards that keep 40 years.",
    )

    given = parser.parse_args()
    given.trial(given)


if __name__ == "__main__":
    main()
