"""Turns texts into vectors: each is the sum of its terms' rows in one table, at length 1.

`terms` finds the words and pairs of a text, and `encoder` adds up their rows. `table` reads the
rows that a snapshot stores, `pieces` spells unknown words, and `encoders` joins them for each kind
of snapshot. `snapshot.builder.texts` makes the table.
"""
