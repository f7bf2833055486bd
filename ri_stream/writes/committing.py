"""Checks writes against the index, and commits several in one transaction."""

from collections.abc import Iterator, Sequence

from ri_stream.store.direct import IneffectiveWrite, require_local_ids, require_unexpired
from ri_stream.store.model import Batch, Edit
from ri_stream.store.state import State
from ri_stream.store.timeline import clock
from ri_stream.store.writer import Writer
from ri_stream.text.tokens import Tokenizer
from ri_stream.writes.model import Outcome, Refusal, Write

NEEDS_TIMES = Refusal("This index has periods, so every sample needs a time.", "Give `times`.")


def commit_writes(writer: Writer, writes: Sequence[Write]) -> list[Outcome]:
    """Returns once they are durable. The result is that of committing each alone, in order.

    A source may commit between the check and the commit. Whatever it overrides then, it would have
    overridden a moment after the write, so no lock is needed.
    """
    outcomes = []
    for group in _independent_groups(writes):
        with writer.store.read() as state:
            prepared = [_prepare(state, write) for write in group]
        writer.commit([batch for batch, _ in prepared if batch.edits or batch.texts])
        # The commit itself may have moved the cut-off.
        with writer.store.read() as state:
            cutoff = state.cutoff
        for batch, outcome in prepared:
            if cutoff is not None:
                outcome.expired = _count_before(batch, cutoff)
            outcomes.append(outcome)
    return outcomes


def _independent_groups(writes: Sequence[Write]) -> Iterator[list[Write]]:
    """No two writes of a group name one id, so all can be checked against the same state."""
    group: list[Write] = []
    named: set[str] = set()
    for write in writes:
        ids = write.ids
        if not named.isdisjoint(ids):
            yield group
            group = []
            named = set()
        group.append(write)
        named.update(ids)
    yield group


def _prepare(state: State, write: Write) -> tuple[Batch, Outcome]:
    """What to commit for a write, and what to answer afterwards."""
    edits = write.edits
    if state.settings.period:
        if len(write.times) != len(write.texts):
            return Batch(), Outcome(NEEDS_TIMES)
        edits = _with_times(state, edits)
    deletions = [Edit(name, None) for name in write.deleted_ids]
    try:
        require_local_ids(state, edits + deletions)
    except IneffectiveWrite as error:
        return Batch(), _refused(error)

    known = state.documents_of(write.deleted_ids)
    outcome = Outcome(unknown_ids=[name for name in write.deleted_ids if name not in known])
    deletions = [deletion for deletion in deletions if deletion.id in known]
    batch = Batch(texts=write.texts, times=write.times, edits=edits + deletions)
    if state.cutoff is not None and not write.skips_expired:
        try:
            require_unexpired(state, batch)
        except IneffectiveWrite as error:
            return Batch(), _refused(error)
    return batch, outcome


def _count_before(batch: Batch, cutoff: int) -> int:
    times = batch.times + [edit.time for edit in batch.edits if edit.time is not None]
    return len([time for time in times if time < cutoff])


def _refused(error: IneffectiveWrite) -> Outcome:
    return Outcome(Refusal(error.cause, error.remedy, error.place))


def _with_times(state: State, edits: list[Edit]) -> list[Edit]:
    """A document without a time is dated now, unless the index already holds the same words.

    Then it keeps its time, so that a retry cannot move it into another period.
    """
    undated = [edit for edit in edits if _is_undated(edit)]
    if not undated:
        return edits
    kept_times = _times_of_unchanged(state, undated)
    now = clock()
    dated = []
    for edit in edits:
        if _is_undated(edit):
            edit = edit._replace(time=kept_times.get(edit.id, now))
        dated.append(edit)
    return dated


def _is_undated(edit: Edit) -> bool:
    return edit.text is not None and edit.time is None


def _times_of_unchanged(state: State, edits: list[Edit]) -> dict[str, int | None]:
    """Tokens are compared, since an index need not keep text."""
    stored = state.documents_of(edit.id for edit in edits)
    replacing = [edit for edit in edits if edit.id in stored]
    if not replacing:
        return {}
    scanned = Tokenizer.of(state.settings).scan([edit.text or b"" for edit in replacing])
    times = {}
    for edit, tokens in zip(replacing, scanned.joined(), strict=True):
        if tokens == stored[edit.id].tokens:
            times[edit.id] = stored[edit.id].time
    return times
