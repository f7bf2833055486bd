"""Turns texts into vectors: each is the sum of its terms' rows in one table, at length 1.

`encoder` leads through the steps: `terms` finds the words and pairs of a text, `pieces` spells
unknown words, and `summing` adds up their rows. `short` does all that in one kernel. `table` reads
the rows that a snapshot stores, and `encoders` makes the encoder for each kind of snapshot.
`snapshot.builder.texts` makes the table.
"""
