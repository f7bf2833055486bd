"""Follows stories as documents arrive, and raises and delivers alerts.

`supervisor` runs in the writer, and tells the process in `worker` when to look at the index.
"""
