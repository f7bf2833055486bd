"""Files, folders and pipes as a source. The modules form three groups, each in the order of use.

Which files have changed: source, scanner, listing, finding, dating, open_file.
What of a file is new: tracker, identity, evidence, visit, edits, tree, catalog, pruning.
What its bytes say: content, signatures, layouts, reader, and the package `formats`.

`prefetching` downloads objects ahead of their turn, and `pieces` has workers read ahead.
`samples` uses only the last group, for input that has no position. `merging` adds indexes up.
"""
