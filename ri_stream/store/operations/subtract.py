"""The index of what arrived between two states of one index."""

from pathlib import Path

from ri_stream.errors import StoreError
from ri_stream.glossary.decisions import copy_decisions
from ri_stream.progress import Progress, silent
from ri_stream.store import documents, ledger, metadata
from ri_stream.store.ids import FILE
from ri_stream.store.ledger import COMMITS, Coverage
from ri_stream.store.operations import space_files
from ri_stream.store.operations.draft import Draft, drafting, new_directory, reading
from ri_stream.store.operations.merge import require_same_settings
from ri_stream.store.state import State
from ri_stream.store.versions import contribute_alike


def subtract(out: Path, later: Path, earlier: Path, progress: Progress = silent) -> None:
    with reading(later) as (new, after), reading(earlier) as (old, before):
        require_same_settings(new, old)
        arrived = _subtract_ledgers(after, before, is_same_index=new.uuid == old.uuid)
        _require_only_growth(after, before)
        with (
            new_directory(out) as directory,
            drafting(directory, [new, old], after.policy, after.timeline) as draft,
        ):
            _subtract_documents(draft, after, before)
            draft.add_sums([(1, after), (-1, before)], progress)
            draft.copy_sources(after)
            draft.copy_deletions(after)
            with draft.write() as txn:
                for origin, coverage in arrived.items():
                    ledger.record(txn, origin, coverage)
                known = set(metadata.rejects(before.txn))
                rejects = [each for each in metadata.rejects(after.txn) if each not in known]
                metadata.put_rejects(txn, rejects, sum(draft.totals.rejected.values()))
            space_files.copy(later, [directory], after)
            copy_decisions([later], directory)


def _subtract_ledgers(after: State, before: State, is_same_index: bool) -> dict[str, Coverage]:
    now = ledger.read(after.txn)
    then = {}
    for origin, coverage in ledger.read(before.txn).items():
        # Retention forgets files. The commits that counted them are still compared.
        if origin in now or not origin.startswith(FILE):
            then[origin] = coverage

    has_more = any(
        ledger.without(coverage.counted, now.get(origin, Coverage()).counted)
        for origin, coverage in then.items()
    )
    # Merges of the same shards have UUIDs of their own. Their writers show that they are related.
    is_related = is_same_index or any(
        origin.startswith(COMMITS) and coverage.counted for origin, coverage in then.items()
    )
    if has_more or not is_related:
        raise StoreError(
            f"{before.txn.path} is not an earlier state of {after.txn.path}.",
            "Give two backups of one index, the later one first.",
        )

    arrived = {}
    for origin, coverage in now.items():
        known = then.get(origin, Coverage())
        counted = ledger.without(coverage.counted, known.counted)
        arrived[origin] = Coverage(counted, ledger.without(coverage.lost, known.lost))
    return arrived


def _require_only_growth(after: State, before: State) -> None:
    has_expired = after.totals.samples_expired != before.totals.samples_expired
    if after.cutoff is not None and before.span(None, after.cutoff).totals.samples:
        has_expired = True
    if has_expired:
        raise StoreError(
            "Periods expired between the two states, so their difference is not the index of any"
            " text.",
            "Use `ri-stream snapshot --since T --until T` for a span of time.",
        )
    for old in before.all_documents():
        new = after.document(old.id)
        if not contribute_alike(after.settings, old, new):
            raise StoreError(
                f"The document {old.id!r} was replaced or deleted between the two states, so their"
                " difference is not the index of any text.",
                "Compare a snapshot of each with `ri-stream drift` instead.",
            )


def _subtract_documents(draft: Draft, after: State, before: State) -> None:
    for name, versions in documents.every(after.txn):
        if versions != documents.load(before.txn, name) and not before.document(name):
            draft.add_document(name, versions, [versions])
