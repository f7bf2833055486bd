"""`Index`. The modules that it inherits from each hold one family of its methods."""

import dataclasses
from typing import Any

from ri_stream.index.copies import Copies
from ri_stream.index.glossary import GlossaryDecisions
from ri_stream.index.snapshots import Snapshots
from ri_stream.index.status import index_status
from ri_stream.index.writing import Writing
from ri_stream.progress import Progress, silent
from ri_stream.store.check import check
from ri_stream.store.model import Reject
from ri_stream.store.store import Store


class Index(Writing, Snapshots, Copies, GlossaryDecisions):
    """The index in a directory, which is created if there is none.

    It holds nothing open between calls, so there is nothing to close. A call that writes is durable
    when it returns, so give it many texts at once.

    Args:
        path: The index's directory.
        retention: Drop text older than this, such as "90d", or "forever". The index remembers it.
        shorten_retention: Allow a shorter retention than the index has, which deletes text.
        keep_text: Keep documents' text for snippets. It is on for a new index.
        settings: The settings of a new index, named as the command line's, such as `period="day"`.
            An existing index must have those that are given.

    >>> toy = ri_stream.Index("toy")
    >>> toy.add(["the cat eats fish", "the dog eats fish", "a car needs fuel"] * 5)
    >>> toy.snapshot().most_similar("cat", topn=1)[0][0]
    'dog'
    """

    def status(self, *, digest: bool = False) -> dict[str, Any]:
        """What `ri-stream status --json` prints.

        Args:
            digest: Also hash all that the index holds. The same text always gives the same digest.

        >>> index.status()["documents"]
        2
        """
        return index_status(self.path, digest=digest)

    def check(self, progress: Progress = silent) -> dict[str, int]:
        """Reads the whole index, and returns how much it has verified.

        Raises:
            RiStreamError: The index is damaged. The message says where.

        >>> index.check()["samples"]
        17
        """
        with Store(self.path) as store:
            return dataclasses.asdict(check(store, progress))

    def rejects(self) -> list[Reject]:
        """The newest 10,000 rejected records, each with its position and its reason.

        >>> index.rejects()
        []
        """
        with Store(self.path) as store, store.read() as state:
            return state.rejects()
