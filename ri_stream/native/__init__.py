"""Kernels: Python functions that numba compiles once, and that later processes load without it.

To write one, read `kernel.py` for the decorators, `arrays.py` for the types of its parameters, and
`ops.py` for the instructions that it can use. `ragged.py` picks rows of different lengths.

On its first call, `loader.py` looks for its machine code in the cache, under the key that
`fingerprint.py` computes. If it is not there, `compiler.py` makes it, with `intrinsics.py`.
`entry.py` adds the code that takes the arguments from Python, whose types `signature.py` reads.
"""
