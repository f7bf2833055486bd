"""Imports the libraries of the extra `teacher`."""

import importlib
from types import ModuleType

from ri_stream.errors import SnapshotError

WITHOUT_TEACHER = "give `--teacher none` to do without a teacher"


class TeacherError(SnapshotError):
    """A teacher that cannot be found or run."""

    def __init__(self, cause: str, remedy: str) -> None:
        super().__init__(cause, f"{remedy}, or {WITHOUT_TEACHER}.")


def import_extra(name: str) -> ModuleType:
    try:
        return importlib.import_module(name)
    except ImportError:
        raise TeacherError(
            f"A teacher needs the package {name}, which is not installed.",
            "Install the extra with `pip install 'ri-stream[teacher]'`",
        ) from None
