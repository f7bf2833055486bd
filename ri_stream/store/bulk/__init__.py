"""Bulk loading: other processes do the work, and the writer only copies their records.

`summing.py` is the map. The reduce has two steps: `winners.py` applies the edits by ranges of ids,
and then `rows.py` adds up the rows by ranges of words. They exchange the files of `sorted_files.py`
through a scratch space. `commit.py` makes the result count.
"""
