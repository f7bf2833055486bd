"""Decides what of a file is new: nothing, the part that it has grown by, or all of it."""

import dataclasses
import hashlib
import logging
import time
from typing import Any

from ri_stream.errors import SourceError, UsageError
from ri_stream.sources.files.compression import BLOCK_BYTES
from ri_stream.sources.files.cursor import Cursor, Steps
from ri_stream.sources.files.finding import Found, format_of, source_name
from ri_stream.sources.files.reader import Changed, OnBad, Reader
from ri_stream.sources.options import ReadOptions, resolve
from ri_stream.store.index import Index
from ri_stream.store.model import Batch, Position

log = logging.getLogger(__name__)

# A followed file is still when nothing has been written to it for this many seconds.
STILL_SECONDS = 10


@dataclasses.dataclass(frozen=True)
class Policy:
    given: dict[str, Any]
    follow: bool
    skip_bad: bool
    change: bool
    add_changed: bool

    @property
    def on_bad(self) -> OnBad:
        """Nobody stands by to mend a line for a daemon, so one alone does not stop it."""
        return "skip" if self.skip_bad else "hold" if self.follow else "stop"


class Visits:
    def __init__(self, index: Index | None, policy: Policy) -> None:
        self._index, self._policy = index, policy
        self.cursor: Cursor | None = None  # the one at work
        self.read_before = False  # whether the index knew the file of the last visit
        self._uncommitted: dict[str, Position] = {}
        self._large: dict[str, Cursor] = {}  # followed files that are too large to read again
        self._seen: dict[str, int] = {}
        self._doubted: dict[str, float] = {}

    def remembered(self, source: str) -> tuple[Position | None, dict[str, Any] | None]:
        if self._index is None:
            return None, None
        with self._index.read() as state:
            return self._uncommitted.get(source) or state.position(source), state.options(source)

    def committed(self, position: Position) -> None:
        if self._uncommitted.get(position.source) == position:
            del self._uncommitted[position.source]

    def is_due(self, found: Found) -> bool:
        return self._seen.get(found.real) != _looks(found, _is_still(found))

    def visit(self, found: Found, inherited: dict[str, Any] | None) -> Steps:
        """`inherited` are the options of its folder."""
        source, still = source_name("file", found.real), _is_still(found)
        position, remembered = self.remembered(source)
        options = self.options_for(found.name, remembered or inherited)
        if self._policy.change and remembered and remembered != options.as_dict():
            yield Batch(options={source: options.as_dict()})
        self.read_before = position is not None
        position = position or Position(source, None, 0)
        if position.marks.get("tried", options.as_dict()) != options.as_dict():
            position = _afresh(position)
        cursor = self._large.pop(found.real, None)
        if cursor is None or not cursor.can_go_on(found):
            cursor = self._new_cursor(found, position, options)
        try:
            yield from self._read(cursor, found, still)
        except Changed as changed:
            position = cursor.reader.position
            if not self._may_start_over(found, position, options, str(changed), still):
                return
            yield from self._read(self._new_cursor(found, _afresh(position), options), found, still)
        self._doubted.pop(found.real, None)
        self._seen[found.real] = _looks(found, still)

    def options_for(self, name: str, remembered: dict[str, Any] | None) -> ReadOptions:
        options = resolve(name, self._policy.given, remembered, self._policy.change)
        return with_format(name, options)

    def _new_cursor(self, found: Found, start: Position, options: ReadOptions) -> Cursor:
        on_bad, resumable = self._policy.on_bad, self._index is not None
        return Cursor(Reader(found.name, start, options, on_bad=on_bad, resumable=resumable))

    def _read(self, cursor: Cursor, found: Found, still: bool) -> Steps:
        self.cursor, follow = cursor, self._policy.follow
        for batch in cursor.read_on(found, still) if follow else cursor.read_all(found):
            if batch and batch.position:
                self._uncommitted[batch.position.source] = batch.position
            yield batch
        if follow and max(cursor.done, cursor.reader.position.offset) > BLOCK_BYTES:
            self._large[found.real] = cursor
        if follow and still and cursor.unfinished:
            log.warning(
                "%s ends in the middle of a record, which waits for its end. If the file is"
                " complete, add a line break to it.",
                found.name,
            )

    def _may_start_over(
        self, found: Found, position: Position, options: ReadOptions, how: str, still: bool
    ) -> bool:
        counted = position.marks["counted"]
        if not counted:
            return True
        if counted == "ids" and options.id_field:
            log.info("%s %s, so its documents are read again.", found.name, how)
            return True
        if self._policy.follow and not still:
            # A file that is being saved again is empty for a moment.
            since = self._doubted.setdefault(found.real, time.monotonic())
            if time.monotonic() - since < STILL_SECONDS:
                return False
        if self._policy.add_changed:
            log.warning("%s %s, so all of it is added as new text.", found.name, how)
            return True
        raise SourceError(
            f"{found.name} {how} since the index read it, and samples without ids cannot be"
            " taken out again.",
            "Put back what was read and add new text at its end; or ingest into a new index, with"
            " --id-field if the text will change again; or use --add-changed-files to count all"
            " of it on top of the old text.",
        )


def with_format(name: str, options: ReadOptions) -> ReadOptions:
    try:
        return dataclasses.replace(options, format=options.format or format_of(name) or "text")
    except UsageError as error:
        raise UsageError(f"{name} is read as text.", str(error)) from None


def _afresh(old: Position) -> Position:
    """The start of another text under the same name."""
    log_id = hashlib.sha256(f"{old.log_id}{old.marks['sha256']}".encode()).hexdigest()[:16]
    return Position(old.source, None, 0, log_id)


def _is_still(found: Found) -> bool:
    return abs(time.time() - found.modified) >= STILL_SECONDS


def _looks(found: Found, still: bool) -> int:
    return hash((found.size, found.inode, found.modified, still))
