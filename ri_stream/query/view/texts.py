"""The view's vectors for texts."""

from collections.abc import Sequence

from ri_stream.progress import Progress, silent
from ri_stream.query.embed import Embedding, EncodedTexts, encode_texts
from ri_stream.query.view.base import ViewBase


class TextQueries(ViewBase):
    def embed(self, texts: Sequence[str], progress: Progress = silent) -> list[Embedding]:
        """Each text's vector, and the words that it leaves out.

        The vector is None for a text without a known word. Words that are newer than the snapshot
        count too.

        >>> view.embed(["the unicorn eats fish"])[0].dropped
        ['unicorn']
        """
        return self.encode(texts, progress).embeddings()

    def encode(self, texts: Sequence[str], progress: Progress = silent) -> EncodedTexts:
        """What `embed` gives, with the vectors in one matrix. That is faster for many texts.

        >>> view.encode(["the cat eats", "a truck"]).vectors.shape
        (2, 300)
        """
        snapshot = self.snapshot
        with self._store_if_readable() as store:
            if store is None:
                return encode_texts(snapshot, None, texts, progress)
            with store.read() as state:
                return encode_texts(snapshot, state, texts, progress)
