"""Keeps the record of stories up to date with an index, for the spans that someone asks about."""

import contextlib
import hashlib
import itertools
import time
from collections.abc import Iterator, Sequence

import numpy as np
from crc32c import crc32c

from ri_stream.progress import Progress, silent
from ri_stream.query.filters import Filter
from ri_stream.query.stories.coverage import FollowedRanges, PlaceRange, ranges_around
from ri_stream.query.stories.database import StoryDatabase
from ri_stream.query.stories.grouping import NO_STORY, Grouping, find_groups
from ri_stream.query.stories.reading import StreamWindow, place_after, read_window
from ri_stream.query.stories.record import BATCH_ROWS, StoryMember, StoryRecord
from ri_stream.query.stories.segments import (
    OneSegment,
    Scope,
    is_key_of_filter,
    segment_key,
    segment_of,
)
from ri_stream.query.stories.vectors import term_vectors
from ri_stream.store.excerpts import Excerpt, Place
from ri_stream.store.periods import DAY
from ri_stream.store.state import State
from ri_stream.store.store import Store

# A story with this score is worth an alert. Chance gives about one in a million documents, so a
# stream with more documents a day than this needs a higher score.
NOTABLE_SCORE = 8.0
BUSY_DOCUMENTS_A_DAY = 20_000
BUSY_NOTABLE_SCORE = 10.0
MIN_SEGMENT_DOCUMENTS = 10
# Of the filters that queries have used, the latest so many are remembered.
MAX_SCOPES = 50
# With more changes than this, and than documents followed, it is quicker to follow them again.
MIN_APPLIED_CHANGES = 20_000
# A pause between two chunks lets another process take its turn at the record.
TURN_SECONDS = 0.001
ID_CHARACTERS = 12


class Follower:
    def __init__(self, store: Store, database: StoryDatabase) -> None:
        self.store = store
        self.database = database

    @contextlib.contextmanager
    def current(self) -> Iterator[tuple[State, StoryRecord]]:
        """The index, and the record without the documents that have left it."""
        # The lock comes first, so that no one else has applied changes that this state lacks.
        with self.database.transaction() as connection, self.store.read() as state:
            record = StoryRecord(connection)
            _apply_changes(state, record)
            yield state, record

    def follow(self, scope: Scope, start: Place, end: Place, progress: Progress = silent) -> None:
        """Tests the documents in a range that have not been tested yet."""
        done = 0
        while True:
            progress("Following stories", done, None)
            with self.current() as (state, record):
                # Documents that arrive meanwhile must not keep this going.
                last = next(state.ids_by_time(end, reverse=True), None)
                if last is None:
                    return
                end = place_after(last)
                gap = _followed(record, scope).first_gap(start, end)
                if gap is None:
                    return
                window = read_window(state, *gap, scope.segment)
                _follow_window(window, scope, record, state.settings.has_spelling)
                start = place_after(window.chunk[-1].place) if window.chunk else gap[1]
                _mark_followed(record, scope, (gap[0], start), len(window.chunk))
            done += len(window.chunk)
            time.sleep(TURN_SECONDS)


def load_kernels() -> None:
    """Compiles them, if this machine has not yet. That takes some seconds."""
    vectors = term_vectors([b"word"], has_spelling=True)
    times = np.zeros(1, np.int64)
    find_groups(vectors, times, range(1), np.array([NO_STORY], np.int32), times[:0])


def _followed(record: StoryRecord, scope: Scope) -> FollowedRanges:
    followed = FollowedRanges()
    for key in scope.covering_keys:
        followed = followed.plus(record.followed(key).ranges)
    return followed


def _mark_followed(record: StoryRecord, scope: Scope, added: PlaceRange, documents: int) -> None:
    record.extend_followed(scope.key, record.followed(scope.key).plus([added]))
    point, before = record.progress()
    record.set_progress(point, before + documents)

    scopes = record.scopes()
    filters = [key for key in scopes if is_key_of_filter(key)]
    for key in filters[:-MAX_SCOPES]:
        # The stories of a segment of --alert-by stay.
        others = set(OneSegment(segment_of(key)).covering_keys) - {key}
        record.forget_scope(key, with_stories=others.isdisjoint(scopes))


def _apply_changes(state: State, record: StoryRecord) -> None:
    """Removes the members that have changed, and has the places of new versions followed again."""
    point, followed = record.progress()
    if point == state.change_point:
        return
    changes = state.changes_since(point, max(followed, MIN_APPLIED_CHANGES)) if point else None
    if changes is None or changes.point != state.change_point:
        for names in record.member_ids():
            _check_members(state, record, names)
        for scope in record.scopes():
            record.shrink_followed(scope, FollowedRanges())
        record.set_progress(state.change_point, 0)
        return

    places = []
    for first in range(0, len(changes.ids), BATCH_ROWS):
        places += _check_members(state, record, changes.ids[first : first + BATCH_ROWS])
    changed = ranges_around(places)
    for scope in record.scopes():
        record.shrink_followed(scope, record.followed(scope).minus(changed))
    record.set_progress(changes.point, followed)


def _check_members(state: State, record: StoryRecord, names: Sequence[str]) -> list[Place]:
    """Removes these documents from the stories of their old versions. Returns their places."""
    excerpts = {name: Excerpt.of(each) for name, each in state.documents_of(names).items()}
    members = record.members_among(names)
    record.remove_members([each for each in members if not _is_same(each, excerpts)])
    return [each.place for each in excerpts.values()]


def _is_same(member: StoryMember, excerpts: dict[str, Excerpt]) -> bool:
    excerpt = excerpts.get(member.document)
    if excerpt is None or excerpt.time != member.time:
        return False
    if crc32c(excerpt.tokens) != member.checksum:
        return False
    return segment_of(member.segment).accepts(excerpt.fields)


def _follow_window(
    window: StreamWindow, scope: Scope, record: StoryRecord, has_spelling: bool
) -> None:
    seasonal, history, chunks, rests = map(scope.split, window)
    for segment, chunk in chunks.items():
        own = StreamWindow(
            seasonal.get(segment, []), history.get(segment, []), chunk, rests.get(segment, [])
        )
        if sum(map(len, own)) < MIN_SEGMENT_DOCUMENTS:
            continue
        members = _follow_segment(own, segment, record, has_spelling)
        _mark_notable(members, _notable_score(window), record)


def _notable_score(window: StreamWindow) -> float:
    first = window.history[0] if window.history else window.chunk[0]
    days = max((window.chunk[-1].time - first.time) / DAY, 1)
    is_busy = (len(window.history) + len(window.chunk)) / days >= BUSY_DOCUMENTS_A_DAY
    return BUSY_NOTABLE_SCORE if is_busy else NOTABLE_SCORE


def _mark_notable(members: list[StoryMember], score: float, record: StoryRecord) -> None:
    first_times: dict[str, int] = {}
    for member in members:
        if member.score >= score:
            first_times.setdefault(member.story, member.time)
    for story, first_time in first_times.items():
        record.mark_notable(story, first_time)


def _follow_segment(
    window: StreamWindow, segment: Filter, record: StoryRecord, has_spelling: bool
) -> list[StoryMember]:
    """Returns the members that are new, or have a new score."""
    key = segment_key(segment)
    excerpts = list(itertools.chain(*window))
    first_new = len(window.seasonal) + len(window.history)
    new = range(first_new, first_new + len(window.chunk))

    stored = record.stories_between(key, excerpts[len(window.seasonal)].time, excerpts[-1].time)
    for member in record.members_among([each.id for each in window.seasonal]):
        if member.segment == key:
            stored[member.document] = member.story
    names = sorted(set(stored.values()))
    numbers = {name: number for number, name in enumerate(names)}
    stored_numbers = {document: numbers[name] for document, name in stored.items()}
    known = np.array([stored_numbers.get(each.id, NO_STORY) for each in excerpts], np.int32)
    start_times = np.array([record.start_time(name) for name in names], np.int64)

    vectors = term_vectors([each.tokens for each in excerpts], has_spelling)
    times = np.array([each.time for each in excerpts], np.int64)
    grouping = find_groups(vectors, times, new, known, start_times)
    is_changed = (grouping.stories != NO_STORY) & ((known == NO_STORY) | (grouping.scores > 0))
    return _store(grouping, np.flatnonzero(is_changed).tolist(), excerpts, names, key, record)


def _store(
    grouping: Grouping,
    changed: list[int],
    excerpts: list[Excerpt],
    known_names: list[str],
    segment: str,
    record: StoryRecord,
) -> list[StoryMember]:
    names = dict(enumerate(known_names))
    # A known story that became part of a new one gives that its id.
    for number, successor in enumerate(grouping.successors.tolist()):
        if successor not in names:
            names[successor] = names[number]
        elif successor != number:
            record.merge(names[number], names[successor])

    members = []
    for at in changed:
        excerpt = excerpts[at]
        number = int(grouping.stories[at])
        score = float(grouping.scores[at])
        checksum = crc32c(excerpt.tokens)
        if number not in names:
            names[number] = _new_id(segment, excerpt, checksum)
            record.add_story(names[number], segment)
        story = names[number]
        members.append(StoryMember(excerpt.id, segment, story, excerpt.time, score, checksum))
    record.put_members(members)
    return members


def _new_id(segment: str, first: Excerpt, checksum: int) -> str:
    """It follows from the first document, so a record that is rebuilt mostly has the same ids."""
    seed = f"{segment} {first.time} {checksum} {first.id}"
    return hashlib.sha256(seed.encode()).hexdigest()[:ID_CHARACTERS]
