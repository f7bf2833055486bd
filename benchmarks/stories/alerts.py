"""Replays Reuters through the daemon, and counts the alerts that a webhook gets.

    python -m benchmarks.stories.alerts DATA [--alert-by places]

It feeds the month a day at a time, the same with shuffled times, and then all of it at once.
"""

import argparse
import itertools
import json
import statistics
import tempfile
from pathlib import Path

from benchmarks.stories import streams
from benchmarks.stories.events import EVENTS, NEARBY_DAYS, is_routine
from benchmarks.stories.quality import EXAMPLES
from ri_stream.store.periods import DAY
from ri_stream.times import parse_time
from tests.daemon.running import Daemon, append
from tests.stories.messages import Receiver

FIELDS = ["--id-field", "id", "--time-field", "time", "--text-field", "text"]
LAST_COMMIT = "commit_last_success_timestamp_seconds"


def await_alerts(daemon, documents):
    """Returns once the daemon has followed so many documents, and has sent their alerts."""
    daemon.reach("documents", documents, 600)
    daemon.reach("stories_current_timestamp_seconds", daemon.metric(LAST_COMMIT), 600)
    daemon.wait_for(
        lambda: daemon.metric("alerts_delivered_total") == daemon.metric("alerts_raised_total")
    )


def replay(batches, options):
    """The alerts that each batch of documents gave."""
    found = []
    with tempfile.TemporaryDirectory() as work, Receiver() as receiver:
        source = append(Path(work) / "news.jsonl", [])
        options = [*FIELDS, "--snapshot-every", "0", "--alert-webhook", receiver.url, *options]
        with Daemon(Path(work) / "index", source, "--title-field", "title", *options) as daemon:
            documents = 0
            for batch in batches:
                append(source, map(json.dumps, batch))
                documents += len(batch)
                await_alerts(daemon, documents)
                found.append(receiver.accepted[sum(map(len, found)) :])
    return found


def by_day(documents):
    return [list(day) for _, day in itertools.groupby(documents, lambda each: each["time"] // DAY)]


def report(title, batches, by_id):
    def examples(alert, field):
        return [by_id[name][field] for name in alert["documents"][:EXAMPLES]]

    def is_about(alert, event):
        distance = abs(parse_time(alert["first_seen"]) - parse_time(event.day))
        return distance <= NEARBY_DAYS * DAY and event.is_story(examples(alert, "text"))

    everything = list(itertools.chain(*batches))
    alerts = [alert for alert in everything if not alert["segment"]]
    sizes = [len(batch) for batch in batches]
    repeats = [sum(is_about(alert, event) for alert in alerts) for event in EVENTS]
    routine = sum(is_routine(examples(alert, "title")) for alert in alerts)
    cells = [len(alerts), len(everything) - len(alerts), statistics.median(sizes), max(sizes)]
    cells += [sum(map(bool, repeats)), max(repeats), routine]
    print(f"| {title} | {' | '.join(map(str, cells))} |", flush=True)
    return everything


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--alert-by", metavar="FIELD")
    parser.add_argument("--show", action="store_true", help="list the alerts of the first replay")
    given = parser.parse_args()
    options = []
    if given.alert_by:
        options = ["--keep-field", given.alert_by, "--alert-by", given.alert_by]
    documents = streams.reuters(given.data)
    by_id = {each["id"]: each for each in documents}
    print("| Fed | Alerts | Of segments | Median | Most | Events | Most for one | Routine |")
    print("|---" * 8 + "|")
    alerts = report("A day at a time", replay(by_day(documents), options), by_id)
    report("With shuffled times", replay(by_day(streams.shuffled(documents)), options), by_id)
    report("All at once", replay([documents], options), by_id)
    if given.show:
        for alert in alerts:
            print(alert["last_seen"][:10], alert["count"], alert["segment"], alert["title"][:70])


if __name__ == "__main__":
    main()
