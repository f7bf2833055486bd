"""What has been followed, and which documents are in which stories.

To follow a document is to test it for a burst, and to put it into a story if there is one.
"""

import json
import sqlite3
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from ri_stream.query.stories.coverage import FollowedRanges
from ri_stream.query.stories.grouping import MIN_DOCUMENTS

# No document gives a burst more than about this. So a story that has lost most of its documents,
# or that has few in a span, does not keep its whole score.
MAX_DOCUMENT_SCORE = 3.5
BATCH_ROWS = 2_000


class StoryMember(NamedTuple):
    document: str
    segment: str
    story: str
    time: int
    score: float
    checksum: int


class RankedStory(NamedTuple):
    id: str
    score: float
    size: int


class StoryRecord:
    """It is valid within one transaction of the database."""

    def __init__(self, connection: sqlite3.Connection) -> None:
        self.connection = connection
        self._execute = connection.execute
        self._execute_many = connection.executemany

    # What has been followed.

    def progress(self) -> tuple[str, int]:
        """The last point of the change log that was applied, and the documents followed."""
        point, documents = self._execute("SELECT point, documents FROM progress").fetchone()
        return point, documents

    def set_progress(self, point: str, documents: int) -> None:
        self._execute("UPDATE progress SET point = ?, documents = ?", (point, documents))

    def scopes(self) -> list[str]:
        """The one that was last extended comes last."""
        return [scope for (scope,) in self._execute("SELECT scope FROM scopes ORDER BY rowid")]

    def followed(self, scope: str) -> FollowedRanges:
        row = self._execute("SELECT ranges FROM scopes WHERE scope = ?", (scope,)).fetchone()
        stored = json.loads(row[0]) if row else []
        return FollowedRanges(tuple((tuple(start), tuple(end)) for start, end in stored))

    def shrink_followed(self, scope: str, followed: FollowedRanges) -> None:
        ranges = json.dumps(followed.ranges)
        self._execute("UPDATE scopes SET ranges = ? WHERE scope = ?", (ranges, scope))

    def extend_followed(self, scope: str, followed: FollowedRanges) -> None:
        self._execute("REPLACE INTO scopes VALUES (?, ?)", (scope, json.dumps(followed.ranges)))

    def forget_scope(self, scope: str, with_stories: bool) -> None:
        self._execute("DELETE FROM scopes WHERE scope = ?", (scope,))
        if with_stories:
            self._execute("DELETE FROM members WHERE segment = ?", (scope,))
            self._execute("DELETE FROM stories WHERE segment = ?", (scope,))

    # Members.

    def stories_between(self, segment: str, first: int, last: int) -> dict[str, str]:
        """The story of each document from one time to another, by the document's id."""
        query = "SELECT document, story FROM members WHERE segment = ? AND time BETWEEN ? AND ?"
        return dict(self._execute(query, (segment, first, last)))

    def members_among(self, documents: Sequence[str]) -> list[StoryMember]:
        query = "SELECT * FROM members WHERE document IN (SELECT value FROM json_each(?))"
        return [StoryMember(*row) for row in self._execute(query, (json.dumps(documents),))]

    def member_ids(self) -> Iterator[list[str]]:
        """In batches. Members may be removed meanwhile."""
        query = "SELECT DISTINCT document FROM members WHERE document > ? ORDER BY 1 LIMIT ?"
        last = ""
        while batch := [name for (name,) in self._execute(query, (last, BATCH_ROWS))]:
            yield batch
            last = batch[-1]

    def put_members(self, members: Iterable[StoryMember]) -> None:
        self._execute_many(
            "INSERT INTO members VALUES (?, ?, ?, ?, ?, ?)"
            " ON CONFLICT DO UPDATE SET score = max(score, excluded.score)",
            members,
        )

    def remove_members(self, members: Sequence[StoryMember]) -> None:
        """A story that is left with too few documents goes as well."""
        removed = [(each.document, each.segment) for each in members]
        self._execute_many("DELETE FROM members WHERE document = ? AND segment = ?", removed)
        for story in {each.story for each in members}:
            if self.size(story) < MIN_DOCUMENTS:
                self._execute("DELETE FROM members WHERE story = ?", (story,))
                self._execute("DELETE FROM stories WHERE id = ?1 OR successor = ?1", (story,))

    # Stories.

    def add_story(self, story: str, segment: str) -> None:
        query = "INSERT OR IGNORE INTO stories (id, segment) VALUES (?, ?)"
        self._execute(query, (story, segment))

    def mark_notable(self, story: str, time: int) -> None:
        query = "UPDATE stories SET notable_at = min(ifnull(notable_at, ?2), ?2) WHERE id = ?1"
        self._execute(query, (story, time))

    def merge(self, ended: str, kept: str) -> None:
        """An alert for either story counts for both."""
        query = "SELECT min(notable_at), min(alerted_at) FROM stories WHERE id IN (?, ?)"
        notable_at, alerted_at = self._execute(query, (ended, kept)).fetchone()
        query = "UPDATE stories SET notable_at = ?, alerted_at = ? WHERE id = ?"
        self._execute(query, (notable_at, alerted_at, kept))
        self._execute(query, (None, None, ended))
        query = "UPDATE stories SET successor = ?2 WHERE id = ?1 OR successor = ?1"
        self._execute(query, (ended, kept))
        self._execute("UPDATE members SET story = ?2 WHERE story = ?1", (ended, kept))

    def find(self, story: str) -> tuple[str, str] | None:
        """The id that a story has now, and its segment."""
        query = "SELECT ifnull(successor, id), segment FROM stories WHERE id = ?"
        found: tuple[str, str] | None = self._execute(query, (story,)).fetchone()
        return found

    def size(self, story: str) -> int:
        query = "SELECT count(*) FROM members WHERE story = ?"
        return int(self._execute(query, (story,)).fetchone()[0])

    def start_time(self, story: str) -> int:
        query = "SELECT min(time) FROM members WHERE story = ?"
        return int(self._execute(query, (story,)).fetchone()[0])

    def times(self, story: str) -> list[int]:
        query = "SELECT time FROM members WHERE story = ? ORDER BY time"
        return [time for (time,) in self._execute(query, (story,))]

    def documents(self, story: str, since: int, until: int) -> list[str]:
        """The earliest first."""
        query = (
            "SELECT document FROM members WHERE story = ? AND time >= ? AND time < ?"
            " ORDER BY time, document"
        )
        return [name for (name,) in self._execute(query, (story, since, until))]

    def ranked(self, segment: str, since: int, until: int, n: int) -> list[RankedStory]:
        """The stories that had a burst in a span, with their scores and sizes in it."""
        query = (
            "SELECT story, min(max(score), ? * count(*)), count(*) FROM members"
            " WHERE segment = ? AND time >= ? AND time < ?"
            " GROUP BY story HAVING max(score) > 0 ORDER BY 2 DESC, 3 DESC, 1 LIMIT ?"
        )
        rows = self._execute(query, (MAX_DOCUMENT_SCORE, segment, since, until, n))
        return [RankedStory(*row) for row in rows]

    def whole(self, story: str) -> RankedStory:
        query = "SELECT story, min(max(score), ? * count(*)), count(*) FROM members WHERE story = ?"
        return RankedStory(*self._execute(query, (MAX_DOCUMENT_SCORE, story)).fetchone())
