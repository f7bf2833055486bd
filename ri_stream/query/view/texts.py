"""The view's vectors for texts."""

from collections.abc import Sequence

from ri_stream.progress import Progress, silent
from ri_stream.query.embed import Embedding, embed
from ri_stream.query.view.base import ViewBase


class TextQueries(ViewBase):
    def embed(self, texts: Sequence[str], progress: Progress = silent) -> list[Embedding]:
        """Each text's vector, and the words that it leaves out.

        The vector is None for a text without a known word.

        >>> view.embed(["the unicorn eats fish"])[0].dropped
        ['unicorn']
        """
        return embed(self.snapshot, texts, progress)
