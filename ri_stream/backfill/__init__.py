"""`ingest --workers`: a map and reduce on Dask, which docs/backfill.md describes.

`loading.py` leads it. `file_tasks.py` and `kafka_tasks.py` cut a source into the pieces that the
`tasks.py` read, and `rounds.py` has their sums added up and committed. `cluster.py` is the only
module that knows Dask, and `scratch.py` carries the sums. The arithmetic is in `store/bulk/`.
"""
