"""Synonym tests, similarity, analogies and retrieval."""
