"""Decides, in a merge, which version of each id counts: the one that a single index would count.

Each index has applied its own deletions and truncations. Here they meet the others' documents.
"""

import heapq
import itertools
import logging
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from ri_stream.errors import StoreError
from ri_stream.store import deletions, documents, metadata, truncations
from ri_stream.store.deletions import DeletionBounds
from ri_stream.store.operations.draft import VALUES_A_TRANSACTION, Draft
from ri_stream.store.state import State
from ri_stream.store.truncations import Verdict
from ri_stream.store.versions import (
    UNKNOWN,
    Version,
    Versions,
    contribute_alike,
    is_from_kafka,
    last_of_each_log,
    unexpired,
    winner,
)

log = logging.getLogger(__name__)


class Holding(NamedTuple):
    """What one of the indexes has of an id."""

    name: str
    place: int  # of that index among the inputs
    versions: Versions


class LocalWrite(NamedTuple):
    """A local version of an id, or a deletion of it. The greatest wins."""

    timestamp: int
    place: int
    version: Version | None


def merge_documents(
    draft: Draft, states: Sequence[State], *, partial: bool, in_order: bool
) -> None:
    contest = _Contest(draft, states, partial, in_order)
    every = heapq.merge(*(_holdings(place, state) for place, state in enumerate(states)))
    for name, group in itertools.groupby(every, key=lambda holding: holding.name):
        holdings = list(group)
        in_rows = [holding.versions for holding in holdings]
        draft.add_document(name, contest.decide(name, holdings), in_rows)
    contest.warn()
    for state in states:
        _add_deletions(draft, state)


def _holdings(place: int, state: State) -> Iterator[Holding]:
    for name, versions in documents.every(state.txn):
        yield Holding(name, place, versions)


def _add_deletions(draft: Draft, state: State) -> None:
    found = deletions.every(state.txn)
    while some := dict(itertools.islice(found, VALUES_A_TRANSACTION)):
        with draft.write() as txn:
            deletions.record(txn, some)
    with draft.write() as txn:
        deletions.raise_bounds(txn, DeletionBounds.read(state.txn))
        truncations.record(txn, truncations.read(state.txn))


class _Contest:
    def __init__(
        self, draft: Draft, states: Sequence[State], partial: bool, in_order: bool
    ) -> None:
        self._draft = draft
        self._states = states
        self._partial = partial
        self._in_order = in_order
        # Each of these has an item for each index.
        self._topics = [metadata.topics(state.txn).keys() for state in states]
        self._bounds = [DeletionBounds.read(state.txn) for state in states]
        self._truncations = [truncations.read(state.txn) for state in states]
        self._has_deletions = any(self._truncations) or any(
            bounds != DeletionBounds() for bounds in self._bounds
        )
        self._replaced = 0
        self._undecided = 0

    def decide(self, name: str, holdings: list[Holding]) -> Versions:
        """The versions that the merged index stores."""
        first = holdings[0].versions
        if len(holdings) == len(first) == 1 and not self._has_deletions:
            return first
        cutoff = self._draft.cutoff
        from_kafka = [each for each in holdings if is_from_kafka(each.versions)]
        if not from_kafka:
            return self._decide_local(name, holdings)

        versions = last_of_each_log(
            self._unless_deleted(name, holding.place, version)
            for holding in from_kafka
            for version in unexpired(holding.versions, cutoff)
        )
        if len(from_kafka) > 1:
            self._require_one_namespace(name, versions)
        if len(versions) > 1:
            with self._draft.environment.read() as txn:
                versions = documents.without_stale(txn, versions)
        self._require_nothing_forgotten(name, winner(versions), holdings)
        return versions

    def warn(self) -> None:
        if self._replaced:
            log.warning(
                "%s ids have different texts in different indexes. Of each, the one that was"
                " written last is kept.",
                f"{self._replaced:,}",
            )
        if self._undecided:
            log.warning(
                "%s documents have the same Kafka timestamp as a truncation of their table in"
                " another shard, so which came first is not known. They are kept.",
                f"{self._undecided:,}",
            )

    # Files and direct writes.

    def _decide_local(self, name: str, holdings: list[Holding]) -> Versions:
        writes = [self._local_write(name, holding) for holding in holdings]
        writes += self._local_deletions(name, holdings)
        last = max(writes, key=lambda write: (write.timestamp, write.place))
        rivals = [write for write in writes if not self._agree(write, last)]
        for rival in rivals:
            if rival.timestamp in (last.timestamp, UNKNOWN):
                self._require_order(name)
        if last.version is None:
            return []
        if any(rival.version for rival in rivals):
            self._replaced += 1
        return [last.version]

    def _agree(self, one: LocalWrite, other: LocalWrite) -> bool:
        if one.version is None and other.version is None:
            return True
        return contribute_alike(self._draft.settings, one.version, other.version)

    def _local_write(self, name: str, holding: Holding) -> LocalWrite:
        """The holding's one version, or a deletion if another index has truncated its table."""
        (version,) = holding.versions
        for place, truncation in self._foreign_truncations(holding.place):
            verdict = truncation.judge(version)
            if verdict is Verdict.UNDECIDED:
                self._require_order(name)
                if place > holding.place:
                    verdict = truncation.judge_earlier_arrival(version)
            if verdict is Verdict.DELETE:
                return LocalWrite(version.timestamp, holding.place, None)
        return LocalWrite(version.timestamp, holding.place, version)

    def _local_deletions(self, name: str, holdings: list[Holding]) -> list[LocalWrite]:
        """Those of the indexes that have not written the id again since."""
        newest = max(holding.versions[0].timestamp for holding in holdings)
        holders = {holding.place for holding in holdings}
        found = []
        for place, bounds in enumerate(self._bounds):
            if place in holders or bounds.local is None or bounds.local < newest:
                continue
            if deletion := deletions.find(self._states[place].txn, name, is_local=True):
                found.append(LocalWrite(deletion.timestamp, place, None))
        return found

    def _require_order(self, name: str) -> None:
        if not self._in_order:
            raise StoreError(
                f"Two of the indexes disagree about the document {name!r}, and nothing says which"
                " is newer.",
                "Forget it, or write it again, in one of them.",
            )

    # Kafka.

    def _unless_deleted(self, name: str, holder: int, version: Version) -> Version:
        """A tombstone, if another index has truncated its table or holds a deletion of it."""
        if version.tokens is None:
            return version
        verdicts = [each.judge(version) for _, each in self._foreign_truncations(holder)]
        verdict = max(verdicts, default=Verdict.KEEP)
        if verdict is Verdict.DELETE:
            return version.as_tombstone()
        if verdict is Verdict.UNDECIDED:
            self._undecided += 1

        # Until the cut-off has passed a deletion, its tombstone takes part as a version.
        cutoff = self._draft.cutoff
        if cutoff is None or version.timestamp >= cutoff:
            return version
        for state in self._states:
            deletion = deletions.find(state.txn, name, is_local=False)
            if deletion and deletion.timestamp < cutoff and deletion.outranks(version):
                return version.as_tombstone()
        return version

    def _require_one_namespace(self, name: str, versions: Versions) -> None:
        """Equal keys of topics that no one index has read together are different documents."""
        sources = {version.stream.source for version in versions}
        if len(sources) > 1 and not any(sources <= topics for topics in self._topics):
            raise StoreError(
                f"The id {name!r} is in {' and '.join(sorted(sources))}, and a merge would take two"
                " documents for one.",
                "Read the topics into one index, with -t for each, which keeps their ids apart.",
            )

    def _require_nothing_forgotten(
        self, name: str, counted: Version | None, holdings: list[Holding]
    ) -> None:
        """A document that is dated long after it was sent can outlast a newer version of itself."""
        if counted is None or self._partial:
            return
        for place, bounds in enumerate(self._bounds):
            if bounds.forgotten is None or bounds.forgotten <= counted.timestamp:
                continue
            is_holder = any(each.place == place for each in holdings)
            if not is_holder and counted.stream.source in self._topics[place]:
                raise StoreError(
                    f"The document {name!r} is dated long after it was sent, and"
                    f" {self._states[place].txn.path} has since forgotten the expired records of"
                    " that time. One of those may have replaced it.",
                    "Send the document to its topic again, or a tombstone for it. If a key never"
                    " changes its partition, --partial merges without this check.",
                )

    # Both.

    def _foreign_truncations(self, holder: int) -> Iterator[tuple[int, truncations.Truncation]]:
        """Those that this index has not applied itself, each with the place of its own index."""
        for place, found in enumerate(self._truncations):
            if place == holder:
                continue
            for truncation in found:
                # After a split, every shard has the same truncations from Kafka.
                if truncation.is_local or truncation not in self._truncations[holder]:
                    yield place, truncation
