"""Measures the glossary and the lists from seeds. Run as `python -m benchmarks.glossary DATA`."""
