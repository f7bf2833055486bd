"""The glossary's `entries` with their `examples`, proposed `synonyms`, and lists from `seeds`."""
