"""One committed state of an index, or of a span of its periods: its runs plus its journal."""

import itertools
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property
from typing import Any

import numpy as np

from ri_stream.errors import UsageError
from ri_stream.native.arrays import I64
from ri_stream.store import change_log, documents, keys, metadata
from ri_stream.store.change_log import DocumentChanges
from ri_stream.store.digest import digest
from ri_stream.store.lsm.runs import RunTable
from ri_stream.store.lsm.tree import LsmTree
from ri_stream.store.model import Document, PeriodTotals, Position, Reject, StoredTopic, Totals
from ri_stream.store.periods import period_end, period_start
from ri_stream.store.policy import Policy
from ri_stream.store.timeline import Timeline, later
from ri_stream.store.transaction import Transaction
from ri_stream.store.versions import Versions, winner
from ri_stream.sums.rows import Block, Rows, phrase_blocks, rebatch, word_blocks
from ri_stream.sums.settings import Settings
from ri_stream.text.lookup import WantedWords

# A key holds a word, and no word is longer.
MAX_WORD_BYTES = 256


class State:
    def __init__(
        self,
        txn: Transaction,
        settings: Settings,
        since: int | None = None,
        until: int | None = None,
    ) -> None:
        self.txn = txn
        self.settings = settings
        self.since = since
        self.until = until
        self._parent: State | None = None  # what this is a span of

    # What the index has read.

    @property
    def revision(self) -> str:
        """Changes whenever the sums or the documents do."""
        return str(self.txn.get_json(keys.REVISION))

    def positions(self) -> dict[str, Position]:
        found = [position for position, _ in metadata.streams(self.txn)]
        found.sort(key=lambda position: (position.source, position.partition))
        return {position.stream: position for position in found}

    def offsets(self) -> dict[str, int]:
        return {stream: position.offset for stream, position in self.positions().items()}

    def position(self, stream: str) -> Position | None:
        position, _ = metadata.stream(self.txn, stream)
        return position

    def held(self, stream: str) -> list[Reject]:
        """The rejects beyond a stream's position."""
        _, held = metadata.stream(self.txn, stream)
        return held

    def options(self, source: str) -> dict[str, Any] | None:
        return metadata.options(self.txn, source)

    def topic(self, source: str) -> StoredTopic | None:
        return metadata.topics(self.txn).get(source)

    @property
    def shard(self) -> str | None:
        for topic in metadata.topics(self.txn).values():
            if topic.shard:
                return topic.shard
        return None

    def file_value(self, key: bytes) -> bytes | None:
        value = self.txn.get(keys.FILE_STATE + key)
        return None if value is None else bytes(value)

    def file_values(self, prefix: bytes) -> Iterator[tuple[bytes, bytes]]:
        for rest, value in self.txn.items(keys.FILE_STATE + prefix):
            yield rest, bytes(value)

    def rejects(self) -> list[Reject]:
        held = sorted(reject for _, held in metadata.streams(self.txn) for reject in held)
        return metadata.rejects(self.txn) + held

    def rejected(self) -> dict[str, int]:
        """How many records were rejected, by reason."""
        passed = Counter(metadata.totals(self.txn).rejected)
        return dict(passed + metadata.held_counts(self.txn))

    # Time.

    @cached_property
    def timeline(self) -> Timeline:
        return self._parent.timeline if self._parent else Timeline.read(self.txn)

    @property
    def now(self) -> int:
        return self.timeline.now()

    @property
    def cutoff(self) -> int | None:
        return self.timeline.cutoff

    @property
    def policy(self) -> Policy:
        return Policy.read(self.txn)

    @property
    def retention(self) -> int | None:
        return self.policy.retention

    @property
    def keeps_text(self) -> bool:
        return self.policy.keep_text

    def periods(self) -> list[PeriodTotals]:
        """Those that have samples, oldest first."""
        if self.settings.period is None:
            return []
        sizes = metadata.period_sizes(self.txn, *self._bounds)
        ends = period_end(self.settings.period, np.array(list(sizes), np.int64)).tolist()
        return [PeriodTotals(at, end, *sizes[at]) for at, end in zip(sizes, ends, strict=True)]

    def period_range(self) -> tuple[int, int] | None:
        """The starts of the whole index's oldest and newest periods."""
        last = self.txn.last_key(keys.PERIOD)
        if last is None:
            return None
        first, _ = next(self.txn.items(keys.PERIOD))
        return keys.time_of(first), keys.time_of(last)

    def span(self, since: int | None, until: int | None) -> "State":
        """The periods that overlap these times. `until` is exclusive."""
        if since is None and until is None:
            return self
        period = self._require_periods()
        if since is not None:
            since = period_start(period, since)
        if until is not None:
            until = period_end(period, until - 1)
        until = _earlier(self.until, until)
        span = State(self.txn, self.settings, later(self.since, since), until)
        span._parent = self
        return span

    def period(self, start: int | None) -> "State":
        """None is the one sum of an index without periods."""
        return self if start is None else self.span(start, start + 1)

    def stored_periods(self) -> list[int | None]:
        """Those that have runs or journal entries, whatever they add up to."""
        if self.settings.period is None:
            return [None]
        return self._tree.periods()

    # Words and rows.

    @property
    def totals(self) -> Totals:
        totals = metadata.totals(self.txn)
        if not self._parent:
            return totals
        return totals.holding(metadata.size_of_periods(self.txn, *self._bounds))

    def word_count(self) -> int:
        return sum(int(np.count_nonzero(block.counts)) for block in self._word_counts())

    def vocabulary(
        self, min_count: int = 1, per_sample: bool = False
    ) -> Iterator[tuple[list[str], I64]]:
        """Words and their counts. With `per_sample`, how many samples hold each."""
        blocks = self.blocks(RunTable.SAMPLE_COUNTS) if per_sample else self._word_counts()
        for block in blocks:
            rows = block.decode(min_count)
            yield rows.words, rows.counts

    def blocks(self, table: int = RunTable.ROWS) -> Iterator[Block]:
        if table == RunTable.ROWS:
            return self._verified(self._tree.rows())
        if self.settings.period is None:
            raise UsageError("Only an index with periods counts words once a sample.")
        return self._tree.sample_counts()

    def rows(self, min_count: int = 1) -> Iterator[Rows]:
        """In blocks, in the order of the words' bytes."""
        tokens = 0
        for rows, their_tokens in self._tree.word_rows(min_count):
            tokens += their_tokens
            if rows.words:
                yield rows
        self.require_total("tokens", tokens, self.totals.tokens)

    def phrase_rows(self) -> Iterator[Rows]:
        """The exact rows of the phrases that the settings list."""
        if not self.settings.phrases:
            return
        for block in phrase_blocks(self.blocks()):
            yield block.decode()

    def row(self, word: str) -> Rows | None:
        rows = self.rows_of([word])
        return rows if rows.words else None

    def rows_of(self, words: Iterable[str]) -> Rows:
        """Of those that occur, in the order of their bytes."""
        return _joined(self._tree.find(WantedWords(_as_keys(words))))

    def history(self, word: str) -> tuple[list[int], Rows]:
        """The periods in which a word occurs, oldest first, and its row in each."""
        found = [each for key in _as_keys([word]) for each in self._tree.history(key)]
        return [start for start, _ in found], _joined(block for _, block in found)

    def counts_of(self, words: Sequence[str]) -> I64:
        """Each word's count. No cells are read."""
        wanted = WantedWords(_as_keys(words))
        counts = dict(zip(wanted.words, self._tree.counts_of(wanted).tolist(), strict=True))
        return np.array([counts.get(_encoded(word), 0) for word in words], np.int64)

    def tally(self, words: Sequence[str], per_sample: bool) -> tuple[I64, int]:
        """What `vocabulary` gives for many words, which are in its order, and for all."""
        if per_sample:
            blocks = self._tree.unmerged_counts(RunTable.SAMPLE_COUNTS)
        else:
            blocks = self._verified(self._tree.unmerged_counts(RunTable.ROWS))
        # The runs are not merged, which is much quicker.
        wanted = WantedWords([*map(_encoded, words)])
        counts = np.zeros(len(wanted), np.int64)
        total = 0
        for block in word_blocks(blocks):
            places, rows = wanted.in_sorted(block.utf8, 0, len(wanted))
            counts[places] += block.counts[rows]
            total += int(block.counts.sum())
        return counts, total

    # Documents.

    def document(self, name: str) -> Document | None:
        return self._counted(name, documents.load(self.txn, name))

    def documents_of(self, names: Iterable[str]) -> dict[str, Document]:
        """Those of these ids that have a document. For many ids it is quicker than `document`."""
        found = documents.load_winners(self.txn, names)
        since, until = self._bounds
        if since is not None or until is not None:
            found = [each for each in found if _is_within(each.time, since, until)]
        return {document.id: document for document in found}

    def kept_field_names(self) -> set[str]:
        """The name of every field that a document has ever been stored with."""
        return metadata.field_names(self.txn)

    def stored_ids(self, start: str = "") -> Iterator[str]:
        """From `start` on, in the order of their bytes. Some may have no document any more."""
        for name, _ in self.txn.items(keys.DOCUMENT, start.encode()):
            yield name.decode()

    def all_documents(self) -> Iterator[Document]:
        """In the order of the ids' bytes."""
        count = 0
        for name, versions in documents.every(self.txn):
            if document := self._counted(name, versions):
                count += 1
                yield document
        self.require_total("documents", count, self.totals.documents)

    def ids_by_time(
        self, start: tuple[int, str] | None = None, reverse: bool = False
    ) -> Iterator[tuple[int, str]]:
        """The times and ids from `start` on; with `reverse`, those before it, the latest first.

        It reads no document. An id may also be listed under the time of a version that does not
        count, so compare each time with its document's.
        """
        self._require_periods()
        since, until = self._bounds
        first = (keys.MIN_TIME if since is None else since, "")
        end = (keys.MAX_TIME if until is None else until, "")
        if start and reverse:
            end = min(end, start)
        elif start:
            first = max(first, start)

        # Format 2 lists a document from several partitions only under its earliest time.
        if self.txn.format < 3 and metadata.topics(self.txn):
            places = ((each.time or 0, each.id) for each in self.all_documents())
            return iter(sorted((at for at in places if first <= at < end), reverse=reverse))
        if reverse:
            listed = documents.before_place(self.txn, *end)
            return itertools.takewhile(lambda place: place >= first, listed)
        listed = documents.from_place(self.txn, *first)
        return itertools.takewhile(lambda place: place < end, listed)

    @property
    def change_point(self) -> str:
        """Names this state to `changes_since`, in this process or another."""
        return change_log.point(self.txn)

    def changes_since(self, point: str, enough: int | None = None) -> DocumentChanges | None:
        """The ids of the whole index's documents that were added, replaced, deleted or expired.

        None means that the point is too old, or is of another index: read all the documents, and
        go on from `change_point`. With `enough`, it ends with the commit that reaches so many ids.
        """
        return change_log.since(self.txn, point, self.cutoff, enough)

    def documents(self) -> Iterator[tuple[str, bytes]]:
        """Each id, and its tokens with spaces between them."""
        return ((document.id, document.tokens) for document in self.all_documents())

    def digest(self) -> str:
        sums = ((at, self.period(at).blocks()) for at in self.stored_periods())
        return digest(self.settings, sums, self.all_documents())

    def require_total(self, what: str, found: int, total: int) -> None:
        if found != total:
            raise self.txn.damaged(f"it holds {found:,} {what}, but its totals say {total:,}")

    @cached_property
    def _bounds(self) -> tuple[int | None, int | None]:
        """What is before the cut-off may still be on the disk."""
        return later(self.since, self.cutoff), self.until

    def _require_periods(self) -> str:
        if self.settings.period is None:
            raise UsageError(
                f"The index {self.txn.path} has no periods, so it has no spans of time.",
                "Ingest the text into a new index, with --period.",
            )
        return self.settings.period

    def _counted(self, name: str, versions: Versions) -> Document | None:
        version = winner(versions)
        if version is None or not _is_within(version.time, *self._bounds):
            return None
        return version.as_document(name)

    @cached_property
    def _tree(self) -> LsmTree:
        tree = self._parent._tree if self._parent else LsmTree.read(self.txn, self.settings)
        return tree.between(*self._bounds)

    def _word_counts(self) -> Iterator[Block]:
        return word_blocks(self._verified(self._tree.counts()))

    def _verified(self, blocks: Iterable[Block]) -> Iterator[Block]:
        """Checksums cannot show that a whole value is missing. The totals do."""
        tokens = 0
        for block in blocks:
            tokens += sum(int(words.counts.sum()) for words in word_blocks([block]))
            yield block
        self.require_total("tokens", tokens, self.totals.tokens)


def _earlier(one: int | None, other: int | None) -> int | None:
    """The earlier of two upper bounds, either of which may be absent."""
    return min((bound for bound in (one, other) if bound is not None), default=None)


def _is_within(time: int | None, since: int | None, until: int | None) -> bool:
    if time is None:
        return True
    return (since is None or since <= time) and (until is None or time < until)


def _encoded(word: str) -> bytes:
    return word.encode(errors="surrogatepass")


def _as_keys(words: Iterable[str]) -> list[bytes]:
    """Sorted, and without those that no index could hold."""
    return sorted(filter(_could_be_stored, {_encoded(word) for word in words}))


def _could_be_stored(word: bytes) -> bool:
    return bool(word.strip()) and len(word) <= MAX_WORD_BYTES and b"\n" not in word


def _joined(blocks: Iterable[Block]) -> Rows:
    """The empty arrays give the types where there are no blocks."""
    parts = [block.decode() for block in rebatch(blocks)]
    sizes = np.concatenate([[0], *(np.diff(rows.starts) for rows in parts)])
    return Rows(
        list(itertools.chain.from_iterable(rows.words for rows in parts)),
        np.concatenate([np.empty(0, np.int64), *(rows.counts for rows in parts)]),
        np.cumsum(sizes, dtype=np.int64),
        np.concatenate([np.empty(0, np.int32), *(rows.columns for rows in parts)]),
        np.concatenate([np.empty(0, np.int64), *(rows.values for rows in parts)]),
    )
