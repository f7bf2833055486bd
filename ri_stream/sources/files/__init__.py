"""Files, folders and pipes as a source. The modules form three groups, each in the order of use.

Which files have changed: source, scanner, listing, finding, open_file.
What of a file is new: tracker, recognition, visit, edits, tree, catalog, expiry.
What its bytes say: content (with signatures, json_values, parquet), layouts (with tables), reader.
`samples` uses only the last group, for input that has no position.
"""
