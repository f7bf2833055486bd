"""How a snapshot is made from an index. Unlike settings, these can be changed."""

import dataclasses
import os
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from ri_stream.errors import UsageError
from ri_stream.sums.settings import Settings

COUNTS = range(1, 2**63 - 1)
RANKS = range(1, 2049)
DEFAULT_RANK = 300
NO_TEACHER = "none"


def _option(default: Any, meaning: str, **details: Any) -> Any:
    """The command line makes an option's flag and its help from the field."""
    return field(default=default, metadata={"help": meaning, **details})


@dataclass(frozen=True)
class SnapshotOptions:
    min_count: int = _option(5, "Leave out words seen fewer times. At first 5.", allowed=COUNTS)
    rank: int | None = _option(
        None,
        "The dimensions that the SVD keeps. By default 300, or no SVD for samples and window.",
        allowed=RANKS,
    )
    subwords: bool = _option(
        True, "Blend in what a word's spelling suggests (wide only). At first on."
    )
    density: float | None = _option(
        None,
        "The share of a thresholded vector that is not zero. By default 0.55 after an SVD, else 1.",
        type=float,
    )
    document_rank: int = _option(
        300,
        "Dimensions of the vectors of documents and texts, if there are documents. At first 300.",
        allowed=RANKS,
    )
    document_min_count: int = _option(
        1, "Leave rarer words out of those vectors. At first 1.", allowed=COUNTS
    )
    teacher: str | None = _option(
        None,
        "Fit text vectors to this sentence model: a name on the Hugging Face hub, or a folder."
        " At first none.",
        type=str,
        metavar="MODEL",
    )

    def __post_init__(self) -> None:
        object.__setattr__(self, "teacher", _teacher_name(self.teacher))
        for option in dataclasses.fields(self):
            value = getattr(self, option.name)
            allowed = option.metadata.get("allowed")
            is_unset = value is None and option.default is None
            if allowed is None or is_unset:
                continue
            if type(value) is not int or value not in allowed:
                raise UsageError(
                    f"{option.name} cannot be {value!r}.",
                    f"Use a whole number from {allowed[0]} to {allowed[-1]}.",
                )
        if self.density is not None and not 0 < self.density <= 1:
            raise UsageError(f"density cannot be {self.density}.", "Use more than 0, up to 1.")

    def rank_for(self, settings: Settings) -> int | None:
        """The dimensions that the SVD keeps, or None if there is no SVD."""
        if self.rank is not None:
            return self.rank
        return None if settings.signed else DEFAULT_RANK

    def as_dict(self) -> dict[str, Any]:
        return dataclasses.asdict(self)


def _teacher_name(given: object) -> str | None:
    """A folder becomes an absolute path, since the index remembers it for other processes."""
    if given is None:
        return None
    if not isinstance(given, str | os.PathLike):
        raise UsageError(f"teacher cannot be {given!r}.", "Give a model's name, or a folder.")
    name = str(given)
    if name.lower() in ("", NO_TEACHER):
        return None
    folder = Path(os.path.expanduser(name))  # noqa: PTH111, since Path's own can raise
    return str(folder.absolute()) if os.path.isdir(folder) else name  # noqa: PTH112
