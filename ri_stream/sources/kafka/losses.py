"""Events that going on would paper over. Each stops the reader until it is accepted by name."""

import hashlib
import logging
from collections.abc import Collection

from ri_stream.errors import SourceError

log = logging.getLogger(__name__)


class Losses:
    def __init__(self, accepted: Collection[str]) -> None:
        self._accepted = accepted

    def require(self, kind: str, event: object, *, cause: str, instead: str, then: str) -> None:
        """Returns only if the user has accepted this very event.

        `event` holds where the index stood, so its name is the same after a restart, and is never
        that of a later event. `instead` is the way to lose nothing; `then` is what going on does.
        """
        name = f"{kind}-{hashlib.sha256(repr(event).encode()).hexdigest()[:8]}"
        if name not in self._accepted:
            raise SourceError(cause, f"{instead} Or add --accept-loss {name} to {then}.")
        log.warning("%s Accepted as %s: will %s.", cause, name, then)
