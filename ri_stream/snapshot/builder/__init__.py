"""Builds a snapshot from one committed state of an index."""
