"""Pairs of terms that mean the same: their types, people's decisions, and their file formats."""
