"""Does `stories` find events, and leave out routine?

    python -m benchmarks.stories.quality DATA reuters [--headlines] [--period P] [--show]
    python -m benchmarks.stories.quality DATA planted [--seed N]
    python -m benchmarks.stories.quality DATA rust [--show]

A story counts as notable if its score would raise an alert.
"""

import argparse
import tempfile
from collections import Counter
from pathlib import Path

from benchmarks.stories import streams
from benchmarks.stories.events import EVENTS, is_routine
from ri_stream.query.stories.following import NOTABLE_SCORE
from ri_stream.store.periods import DAY
from ri_stream.times import format_time, parse_time

EXAMPLES = 5
BURSTS = ((15, 3), (60, 12))  # documents, and hours


def of_day(view, day, n):
    return view.stories(format_time(day), format_time(day + DAY), n).stories


def notable(index):
    stories = index.view().stories("1900-01-01", n=10_000).stories
    return [story for story in stories if story.score >= NOTABLE_SCORE], len(stories)


def compare_with_shuffled(index, documents, work):
    mixed = streams.index_of(work / "shuffled", streams.shuffled(documents))
    for title, each in (("As dated", index), ("With shuffled times", mixed)):
        found, listed = notable(each)
        print(f"{title}: {listed:,} stories, of which {len(found):,} are notable")


def reuters(given, work):
    documents = streams.reuters(given.data)
    by_id = {each["id"]: each for each in documents}
    if given.headlines:
        documents = [{**each, "text": each["title"]} for each in documents]
    index = streams.index_of(work / "news", documents, given.period)
    days = sorted({each["time"] // DAY * DAY for each in documents})
    listed = {day: of_day(index.view(), day, 10) for day in days}

    def examples(story, field):
        return [by_id[name][field] for name in story.documents[:EXAMPLES]]

    ranks = []
    for event in EVENTS:
        stories = listed[parse_time(event.day)]
        hits = [event.is_story(examples(story, "text")) for story in stories]
        ranks.append(hits.index(True) + 1 if any(hits) else None)
    print(f"Events among their day's first ten: {sum(map(bool, ranks))} of {len(ranks)}, {ranks}")
    first_fives = [story for day in days for story in listed[day][:5]]
    routine = [story for story in first_fives if is_routine(examples(story, "title"))]
    print(f"Routine reports in the first fives: {len(routine)} of {len(first_fives)}")
    compare_with_shuffled(index, documents, work)
    if given.show:
        for story in first_fives:
            mark = "routine" if story in routine else ""
            print(story.last_seen[:10], story.score, story.count, story.title[:60], mark)


def planted(given, work):
    print("| Texts | Burst | Found | Recall | Precision | Notable | Notable twice | False |")
    print("|---" * 8 + "|")
    for name in streams.LABELLED:
        for size, hours in BURSTS:
            documents, days = streams.planted(given.data, name, size, hours, given.seed)
            index = streams.index_of(work / f"{name}-{size}", documents, given.period)
            labels = {str(each["id"]): each["label"] for each in documents}
            cells = _planted_cells(index, labels, days, size)
            print(f"| {name} | {size} in {hours} h | {' | '.join(cells)} |", flush=True)


def _planted_cells(index, labels, days, size):
    """A burst is found if it is most of one of its day's first three stories."""
    view = index.view()
    found = own = members = 0
    for day, label in days.items():
        for story in of_day(view, day, 3):
            whole = Counter(labels[name] for name in view.story(story.id, n=1000).documents)
            if whole[label] > whole.total() / 2:
                found += 1
                own += whole[label]
                members += whole.total()
                break
    subjects = Counter()
    for story in notable(index)[0]:
        [(label, _)] = Counter(labels[name] for name in story.documents).most_common(1)
        subjects[label] += 1
    times = [subjects[label] for label in days.values()]
    return [
        f"{found} of {len(days)}",
        f"{own / max(found * size, 1):.2f}",
        f"{own / max(members, 1):.2f}",
        str(sum(count > 0 for count in times)),
        str(sum(count > 1 for count in times)),
        str(subjects.total() - sum(times)),
    ]


def rust(given, work):
    documents = streams.dated(given.data, "this-week-in-rust")
    index = streams.index_of(work / "rust", documents, "week")
    compare_with_shuffled(index, documents, work)
    if given.show:
        for story in notable(index)[0]:
            print(story.first_seen[:10], story.score, story.count, " ".join(story.terms))


def main():
    trials = {"reuters": reuters, "planted": planted, "rust": rust}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("trial", choices=trials)
    parser.add_argument("--headlines", action="store_true", help="leave out the articles")
    parser.add_argument("--period", default="day")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--show", action="store_true", help="list the stories")
    given = parser.parse_args()
    with tempfile.TemporaryDirectory() as work:
        trials[given.trial](given, Path(work))


if __name__ == "__main__":
    main()
