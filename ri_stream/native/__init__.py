"""Kernels: compiled once by numba, then loaded from a cache without it."""
