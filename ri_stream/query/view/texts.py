"""The view's vectors for texts."""

import contextlib
from collections.abc import Iterator, Sequence

from ri_stream.progress import Progress, silent
from ri_stream.query.embed import Embedding, EncodedTexts, encode_texts
from ri_stream.query.view.base import ViewBase
from ri_stream.store.state import State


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
        return encode_texts(self.snapshot, self._state_if_readable, texts, progress)

    @contextlib.contextmanager
    def _state_if_readable(self) -> Iterator[State | None]:
        with self._store_if_readable() as store:
            if store is None:
                yield None
                return
            with store.read() as state:
                yield state
