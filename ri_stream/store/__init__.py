"""The index on disk: the only code that knows LMDB. docs/storage.md describes the format.

- `store.py` and `state.py`: an open index, and one committed state of it.
- `writer.py` and `commit.py`: the one writer, and one of its transactions.
- `editing.py` and `versions.py`: which version of a document counts. `documents.py` stores them.
- `changes.py`: what a commit adds to the sums and the totals. `lsm/` stores the sums.
- `timeline.py`, `cutoff.py` and `retention.py`: the index's time, and expiry.
- `outbox.py` and `replay.py`: a shard's commits, and how a merger makes them again.
- `environment.py`, `transaction.py` and `keys.py`: LMDB itself, with checksums.
- `operations/` and `bulk/`: new indexes made of others, and the sums of a backfill's workers.
"""
