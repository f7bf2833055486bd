"""Word vectors from a stream of text, by Random Indexing."""
