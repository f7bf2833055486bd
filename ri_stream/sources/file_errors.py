"""A file that is missing or cannot be opened is an expected failure, in the library too."""

import contextlib
import os
from collections.abc import Iterator

from ri_stream.errors import InputError


@contextlib.contextmanager
def naming_unreadable_files() -> Iterator[None]:
    try:
        yield
    except OSError as error:
        if not error.filename:
            raise
        cause = f"{os.fsdecode(error.filename)}: {error.strerror}."
        raise InputError(cause, "Check the path and its permissions.") from None
