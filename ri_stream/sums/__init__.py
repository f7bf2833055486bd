"""Random Indexing itself. This is pure integer arithmetic, and touches no file.

- `settings.py`: what is fixed when an index is created.
- `vectors.py`: the index vector of a context, from a hash.
- `contribution.py`: tokenised samples on their way into the sum, or out of it.
- `accumulation.py`: their rows. Its kernels are in `accumulation_kernels.py` and `dense_row.py`.
- `rows.py` and `codec.py`: blocks of rows, and the bytes that they are stored as.
- `addition.py`: the sum of several sorted runs of rows.
- `phrase_matching.py`: where an index's listed phrases occur.
- `phrase_evidence.py` and `cells.py`: what the rows of words say about any other phrase.
"""
