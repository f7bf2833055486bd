"""The index of what arrived between two states of one index."""

from pathlib import Path

from ri_stream.errors import StoreError
from ri_stream.progress import Progress, silent
from ri_stream.store import documents, ledger, metadata
from ri_stream.store.ledger import COMMITS, Coverage
from ri_stream.store.operations import space_files
from ri_stream.store.operations.draft import Draft, drafting, new_directory, reading
from ri_stream.store.operations.merge import require_same_settings
from ri_stream.store.state import State


def subtract(out: Path, later: Path, earlier: Path, progress: Progress = silent) -> None:
    with reading(later) as (new, after), reading(earlier) as (old, before):
        require_same_settings(new, old)
        arrived = _subtract_ledgers(after, before, is_same_index=new.uuid == old.uuid)
        _require_only_growth(after, before)
        policy = after.policy
        with (
            new_directory(out) as directory,
            drafting(directory, [new, old], policy, after.timeline) as draft,
        ):
            _subtract_documents(draft, after, before)
            draft.add_sums([(1, after), (-1, before)], progress)
            draft.copy_sources(after)
            with draft.write() as txn:
                for origin, coverage in arrived.items():
                    ledger.record(txn, origin, coverage)
                known = set(metadata.rejects(before.txn))
                rejects = [each for each in metadata.rejects(after.txn) if each not in known]
                metadata.put_rejects(txn, rejects, sum(draft.totals.rejected.values()))
            space_files.copy(later, [directory], after)


def _subtract_ledgers(after: State, before: State, is_same_index: bool) -> dict[str, Coverage]:
    now, then, empty = ledger.read(after.txn), ledger.read(before.txn), Coverage()
    # Retention forgets files. The commits that counted them are still compared.
    then = {at: each for at, each in then.items() if at in now or not at.startswith("file:")}
    has_more = any(ledger.without(then[at].counted, now.get(at, empty).counted) for at in then)
    # Merges of the same shards have UUIDs of their own. Their writers show that they are related.
    is_related = is_same_index or any(at.startswith(COMMITS) and then[at].counted for at in then)
    if has_more or not is_related:
        raise StoreError(
            f"{before.txn.path} is not an earlier state of {after.txn.path}.",
            "Give two backups of one index, the later one first.",
        )
    return {
        origin: Coverage(
            ledger.without(each.counted, then.get(origin, empty).counted),
            ledger.without(each.lost, then.get(origin, empty).lost),
        )
        for origin, each in now.items()
    }


def _require_only_growth(after: State, before: State) -> None:
    if after.totals.samples_dropped != before.totals.samples_dropped or (
        after.cutoff is not None and before.span(None, after.cutoff).totals.samples
    ):
        raise StoreError(
            "Periods expired between the two states, so their difference is not the index of any"
            " text.",
            "Use `ri-stream snapshot --since T --until T` for a span of time.",
        )
    for old in before.all_documents():
        new = after.document(old.id)
        if not documents.is_same(after.settings, old, new):
            raise StoreError(
                f"The document {old.id!r} was replaced or deleted between the two states, so their"
                " difference is not the index of any text.",
                "Compare a snapshot of each with `ri-stream drift` instead.",
            )


def _subtract_documents(draft: Draft, after: State, before: State) -> None:
    for name, versions in documents.every(after.txn):
        if versions != documents.load(before.txn, name) and not before.document(name):
            draft.add_document(name, versions, [versions])
