"""Finds documents by a text, or by another document.

A `segment` holds documents that can be scored. A `collection` is the snapshot's segment, and
further ones for what the index has gained since, which `fresh` keeps current. `parsing` turns a
text into a query, `ranking` and `bm25` score a collection, and `answer` makes a page of hits.
"""
