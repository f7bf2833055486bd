"""How words change over time: `trending`, `history` and `drift`.

`as_of` decides which span each of them reads, and `neighbours` describes a term's use in it.
`trending` compares the `counts`, discounts `repeats` and `routine` text, and adds `examples`.
`history` and `drift` share the statistics in `change`.
"""
