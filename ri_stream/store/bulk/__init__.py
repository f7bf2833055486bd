"""Bulk loading: other processes sum the text, and the writer only stores their result.

`summing.py` is the map and `reducing.py` the reduce. They exchange the files of `run_files.py`
through a scratch space. `writer.py` stores the result, with the commits of `commits.py`.
"""
