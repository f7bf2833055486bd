"""Direct writes, which come from a program and not from a file or a topic.

A direct write is newer than every local version, so only two things keep it from counting: an id
that Kafka owns, and a time that has expired.
"""

from collections.abc import Sequence

from ri_stream.errors import StoreError
from ri_stream.store import documents
from ri_stream.store.model import Batch, Edit
from ri_stream.store.state import State
from ri_stream.store.versions import Versions, is_from_kafka, unexpired, winner
from ri_stream.times import format_time


class IneffectiveWrite(StoreError):
    """`place` is the number of the edit in its batch, or of the sample if it has no id."""

    def __init__(self, cause: str, remedy: str = "", place: int = 0) -> None:
        super().__init__(cause, remedy)
        self.cause = cause
        self.remedy = remedy
        self.place = place


def require_local_ids(state: State, edits: Sequence[Edit]) -> None:
    """Refuses to change an id that Kafka owns. Deleting what is already gone passes."""
    stored = documents.load_all(state.txn, [edit.id for edit in edits])
    for place, edit in enumerate(edits):
        if edit.id in stored:
            _require_local(place, edit, unexpired(stored[edit.id], state.cutoff))


def require_unexpired(state: State, batch: Batch) -> None:
    """Refuses a text whose time is before the cut-off."""
    for place, edit in enumerate(batch.edits):
        if edit.text is not None:
            _require_unexpired(place, edit.time, state.cutoff)
    for place, time in enumerate(batch.times):
        _require_unexpired(place, time, state.cutoff)


def _require_local(place: int, edit: Edit, versions: Versions) -> None:
    if not is_from_kafka(versions):
        return
    topic = max(versions).stream.topic
    if edit.text is not None:
        raise IneffectiveWrite(
            f"The id {edit.id!r} came from the Kafka topic {topic}, which overrides every other"
            " source.",
            "Send the new text to the topic, or use another id.",
            place,
        )
    if winner(versions):
        raise IneffectiveWrite(
            f"The document {edit.id!r} came from Kafka, and a replay would bring it back.",
            f"Send a tombstone: ri-stream produce -b HOST:PORT -t {topic} --tombstone ID",
            place,
        )


def _require_unexpired(place: int, time: int | None, cutoff: int | None) -> None:
    if time is not None and cutoff is not None and time < cutoff:
        raise IneffectiveWrite(
            f"The time {format_time(time)} has expired: the index keeps nothing from before"
            f" {format_time(cutoff)}.",
            "Check the time, or leave that text out.",
            place,
        )
