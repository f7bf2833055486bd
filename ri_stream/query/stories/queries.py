"""The stories of a span, and one story by its id."""

import itertools
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import TypeVar

from ri_stream.errors import InputError
from ri_stream.progress import Progress
from ri_stream.query.documents import NotSearchable, hit_of
from ri_stream.query.filters import Filter
from ri_stream.query.spans import Time, parse_bounds
from ri_stream.query.stories.database import DamagedStories, StoryDatabase
from ri_stream.query.stories.following import Follower
from ri_stream.query.stories.listing import Story, describe
from ri_stream.query.stories.record import StoryRecord
from ri_stream.query.stories.segments import OneSegment, segment_of
from ri_stream.store.keys import MAX_TIME, MIN_TIME
from ri_stream.store.periods import DAY
from ri_stream.store.state import State
from ri_stream.store.store import Store
from ri_stream.text.tokens import Tokenizer
from ri_stream.times import format_time

Result = TypeVar("Result")

# Without a start, the span is a day, or as long as it takes to hold this many documents.
DEFAULT_DOCUMENTS = 500


class UnknownStory(NotSearchable):
    """An id that no story has."""


@dataclass(frozen=True)
class StoryList:
    since: str  # ISO 8601
    until: str | None  # None is an open end
    filter: list[str]
    warning: str | None  # if the span has no document
    stories: list[Story]


def find_stories(
    store: Store, since: Time, until: Time, n: int, segment: Filter, progress: Progress
) -> StoryList:
    with store.read() as state:
        require_dated_documents(state)
        segment.require_kept(state.kept_field_names())
        start, given_end = parse_bounds(since, until, state.now)
        end = MAX_TIME if given_end is None else given_end
        if start is None:
            start = _default_start(state, end)
        warning = _why_empty(state, start, end)
    scope = OneSegment(segment)

    def find(follower: Follower) -> list[Story]:
        follower.follow(scope, (start, ""), (end, ""), progress)
        with follower.current() as (state, record):
            ranked = record.ranked(scope.key, start, end, max(n, 0))
            return describe(state, record, ranked, start, end)

    return StoryList(
        since=format_time(start),
        until=None if given_end is None else format_time(given_end),
        filter=segment.conditions(),
        warning=warning,
        stories=_with_follower(store, find),
    )


def open_story(store: Store, id: str, n: int, offset: int, progress: Progress) -> Story:
    """With a page of all its documents, the earliest first."""
    with store.read() as state:
        require_dated_documents(state)

    def find(follower: Follower) -> Story:
        # Its documents may have gone on arriving since anyone last looked.
        with follower.current() as (state, record):
            current_id, segment = _find(record, id)
            last = record.times(current_id)[-1]
        scope = OneSegment(segment_of(segment))
        follower.follow(scope, (last, ""), (last + DAY + 1, ""), progress)
        with follower.current() as (state, record):
            current_id, _ = _find(record, id)
            story = whole_story(state, record, current_id)
            names = record.documents(current_id, MIN_TIME, MAX_TIME)[offset : offset + max(n, 0)]
            return _with_documents(state, story, names)

    return _with_follower(store, find)


def whole_story(state: State, record: StoryRecord, id: str) -> Story:
    (story,) = describe(state, record, [record.whole(id)], MIN_TIME, MAX_TIME)
    return story


def require_dated_documents(state: State) -> None:
    if state.settings.period is None:
        raise InputError(
            "Stories need documents with times, and the index has no periods.",
            "Ingest into a new index with --period day and --time-field, and with --id-field or"
            " --id-from-text.",
        )
    if state.totals.samples and not state.totals.documents:
        raise InputError(
            "Stories need documents, and the samples of the index have no ids.",
            "Ingest into a new index with --id-field, --id-from-key or --id-from-text.",
        )


def _with_follower(store: Store, work: Callable[[Follower], Result]) -> Result:
    follower = Follower(store, StoryDatabase.of(store.path))
    try:
        return work(follower)
    except DamagedStories:
        return work(follower)


def _default_start(state: State, end: int) -> int:
    last = min(state.now, end)
    places = state.ids_by_time((min(last + 1, end), ""), reverse=True)
    times = [time for time, _ in itertools.islice(places, DEFAULT_DOCUMENTS)]
    # A day before a date is the date before, which a span that is a day long does not hold.
    day_before = last - DAY if last == end else last - DAY + 1
    return min([day_before, *times])


def _why_empty(state: State, start: int, end: int) -> str | None:
    following = next(state.ids_by_time((start, "")), None)
    if following is not None and following[0] < end:
        return None
    oldest = next(state.ids_by_time(), None)
    newest = next(state.ids_by_time(reverse=True), None)
    if oldest is None or newest is None:
        return "The index has no documents yet."
    held = f"from {format_time(oldest[0])} to {format_time(newest[0])}"
    return f"The span holds no document. The index has documents {held}."


def _find(record: StoryRecord, id: str) -> tuple[str, str]:
    found = record.find(id) if id.isascii() else None
    if found is None:
        raise UnknownStory(
            f"There is no story {id[:40]!r}.",
            "Its documents may have been deleted. List the stories of its time again.",
        )
    return found


def _with_documents(state: State, story: Story, names: list[str]) -> Story:
    tokenizer = Tokenizer.of(state.settings)
    documents = state.documents_of(names)
    hits = [hit_of(documents[name], 0.0, set(story.terms), tokenizer) for name in names]
    return replace(story, documents=names, hits=hits)
