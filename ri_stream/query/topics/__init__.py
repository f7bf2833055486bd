"""Topics: groups of documents, or of words where there are no documents.

A `model` puts together the `grouping` of the vectors, the `naming` of each group, and the `history`
that keeps their ids from one snapshot to the next.
"""
