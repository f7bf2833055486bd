"""Benchmarks of stories and alerts."""
