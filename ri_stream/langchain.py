"""Text vectors for LangChain, whose package `langchain-core` must be installed to import this."""

import os

from langchain_core import embeddings

from ri_stream.query.view import View


class Embeddings(embeddings.Embeddings):  # type: ignore[misc]
    """Encodes documents and queries alike. A text without a known word gets zeros.

    It keeps the snapshot that it opened, whose id is `text_space`. With an index, words that are
    newer than that snapshot count too.

    Args:
        path: A snapshot's directory, or an index's, meaning its newest snapshot.
    """

    def __init__(self, path: str | os.PathLike[str]) -> None:
        self._view = View.open(path)
        self.text_space = self._view.snapshot.text_space

    def embed_documents(self, texts: list[str]) -> list[list[float]]:
        vectors: list[list[float]] = self._view.encode(texts).vectors.tolist()
        return vectors

    def embed_query(self, text: str) -> list[float]:
        return self.embed_documents([text])[0]
