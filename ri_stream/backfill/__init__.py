"""`ingest --workers`: a map and reduce on Dask, which docs/backfill.md describes.

`loading.py` leads it. `file_tasks.py` and `kafka_tasks.py` cut a source into the pieces that the
`tasks.py` read, `rounds.py` collects their results, and `joining.py` has those reduced and commits
them. `cluster.py` is the only module that knows Dask, and `scratch.py` carries the sums. The
arithmetic is in `store/bulk/`.
"""
