"""Queries on snapshots and indexes. They read snapshots, and never build them.

`view/` is what callers use. The queries about words are modules here: `terms` turns what was typed
into a vector, and `neighbours` ranks by it. Each other family of queries is a package: `search/`,
`topics/`, `stories/`, `trends/` and `glossary/`. They share `documents`, `snippets`, `filters` and
`spans`.
"""
