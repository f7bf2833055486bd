"""How long work reports its progress, without knowing who is watching."""

from collections.abc import Callable

# Called with the stage's name, the work done in it, and its total if that is known.
Progress = Callable[[str, float, float | None], None]


def silent(stage: str, done: float, total: float | None) -> None:
    """The progress that nobody watches."""
