"""The view's queries about what changes over time."""

from __future__ import annotations

from typing import TYPE_CHECKING

from ri_stream.errors import UsageError
from ri_stream.progress import Progress, silent
from ri_stream.query.view.base import ViewBase
from ri_stream.snapshot.reader import Snapshot
from ri_stream.snapshot.store import SnapshotStore

if TYPE_CHECKING:
    from ri_stream.query.spans import Time
    from ri_stream.query.trends.drift import Drift
    from ri_stream.query.trends.history import History
    from ri_stream.query.trends.periods import PeriodSize
    from ri_stream.query.trends.trending import Trending


class TrendQueries(ViewBase):
    def trending(
        self,
        since: Time = None,
        until: Time = None,
        n: int = 20,
        near: str | None = None,
        progress: Progress = silent,
        *,
        fresh: bool | None = None,
    ) -> Trending:
        """The words and phrases that are new or rising in a span, against the time before it.

        Args:
            since: The span's start: ISO 8601, a date, or an age such as "7d". By default the span
                is the latest periods that hold enough text.
            until: The span's end, which is left out.
            n: How many terms to give.
            near: List only terms that are near this one in meaning.
            fresh: Whether the periods after the snapshot's text count too. They do, unless the
                view was opened by a snapshot's name or path.

        Raises:
            RiStreamError: There is no earlier text to compare with.

        >>> news.view().trending(since="2026-03-02").words[0].word
        'storm'
        """
        from ri_stream.query.trends.trending import find_trends

        snapshot = self._snapshot_if_any
        with self._store() as store:
            return find_trends(
                store,
                snapshot,
                since=since,
                until=until,
                n=n,
                near=near,
                as_of=self._as_of(fresh),
                progress=progress,
            )

    def history(
        self,
        word: str,
        since: Time = None,
        until: Time = None,
        n: int = 5,
        progress: Progress = silent,
        *,
        fresh: bool | None = None,
    ) -> History:
        """A term's count and its `n` neighbours in each period of a span, oldest first.

        Args:
            fresh: As for `trending`.

        Raises:
            KeyError: The term was not seen in the span.

        >>> [period.count for period in news.view().history("storm").periods]
        [0, 10]
        """
        from ri_stream.query.trends.history import word_history

        snapshot = self._snapshot_if_any
        with self._store() as store:
            return word_history(
                store,
                snapshot,
                word,
                since=since,
                until=until,
                n=n,
                as_of=self._as_of(fresh),
                progress=progress,
            )

    def drift(
        self,
        before: Snapshot | None = None,
        *,
        since: Time = None,
        until: Time = None,
        n: int = 20,
        progress: Progress = silent,
        fresh: bool | None = None,
    ) -> Drift:
        """The words whose use changed most: in a span, or since another snapshot.

        Args:
            before: The snapshot to compare with. By default it is the one before this one.
            since: In place of `before`, the start of a span to compare with the time before it.
            until: The span's end, which is left out.
            n: How many words to give. None is given whose change is within the noise.
            fresh: For a span, as for `trending`.

        >>> _ = news.snapshot()
        >>> news.view().drift(since="2026-03-02").changes
        []
        """
        from ri_stream.query.trends.drift import compare_snapshots

        if since is None and until is None:
            earlier = self._snapshot_before() if before is None else before
            key = "drift", earlier.path, earlier.info.revision, n
            return self._cached(key, lambda: compare_snapshots(earlier, self.snapshot, n, progress))
        if before is not None:
            raise UsageError("Drift takes an earlier snapshot or a span, not both.", "Give one.")
        return self._drift_in_span(since, until, n, self._as_of(fresh), progress)

    def periods(self, *, fresh: bool | None = None) -> list[PeriodSize]:
        """The index's periods that have text, oldest first.

        Args:
            fresh: As for `trending`.

        >>> [period.samples for period in news.view().periods()]
        [100, 10]
        """
        from ri_stream.query.trends.periods import period_sizes

        with self._store() as store, store.read() as state:
            return period_sizes(state, self._as_of(fresh))

    def _as_of(self, fresh: bool | None) -> Snapshot | None:
        if fresh is None:
            fresh = not self._is_named
        return None if fresh else self._snapshot_if_any

    def _drift_in_span(
        self, since: Time, until: Time, n: int, as_of: Snapshot | None, progress: Progress
    ) -> Drift:
        from ri_stream.query.trends.drift import compare_spans

        snapshot = self._snapshot_if_any
        with self._store() as store:
            with store.read() as state:
                key = "drift", state.revision, since, until, n, as_of is None

            def compare() -> Drift:
                return compare_spans(
                    store, snapshot, since=since, until=until, n=n, as_of=as_of, progress=progress
                )

            return self._cached(key, compare)

    def _snapshot_before(self) -> Snapshot:
        snapshot = self.snapshot
        holder = SnapshotStore.holding(snapshot.path)
        files = holder.newest_valid(before=snapshot.name) if holder else None
        if files is None:
            raise UsageError(
                f"No snapshot is kept from before {snapshot.name}, and drift needs two.",
                "Give a second snapshot, or --since.",
            )
        return Snapshot(files.path)
