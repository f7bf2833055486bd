"""The failures that a user can cause or fix. The command line prints them, in one place."""

import os


class RiStreamError(Exception):
    """An expected failure: a sentence with the cause, and one with the remedy."""

    def __init__(self, cause: str, remedy: str = "") -> None:
        super().__init__(f"{cause} {remedy}".strip())


class UsageError(RiStreamError):
    """Options that are wrong in themselves or together. Exit status 2."""


class InputError(RiStreamError):
    """A file, record or query that cannot be read as it was meant."""


class SourceError(RiStreamError):
    """A source that cannot be followed without losing text or counting it twice."""


class StoreError(RiStreamError):
    """An index that cannot be opened, written or combined."""


class SnapshotError(RiStreamError):
    """A snapshot that cannot be made or opened."""


class DeliveryError(RiStreamError):
    """A bucket or a topic that cannot take or give what is published."""


def cause_of(error: OSError) -> str:
    """Without its number, if it names a file."""
    return f"{os.fsdecode(error.filename)}: {error.strerror}" if error.filename else str(error)
