"""A file that is missing or cannot be opened is an expected failure, in the library too."""

import contextlib
from collections.abc import Iterator

from ri_stream.errors import InputError, cause_of


@contextlib.contextmanager
def naming_unreadable_files() -> Iterator[None]:
    try:
        yield
    except OSError as error:
        if not error.filename:
            raise
        raise InputError(f"{cause_of(error)}.", "Check the path and its permissions.") from None
