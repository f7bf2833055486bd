"""What is fixed when an index is created. With a sample, it decides what the sample adds."""

import dataclasses
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from ri_stream.errors import UsageError


def _setting(default: Any, meaning: str, allowed: range | tuple[str, ...]) -> Any:
    return field(default=default, metadata={"help": meaning, "allowed": allowed})


@dataclass(frozen=True)
class Settings:
    preset: str = _setting(
        "wide", "The kind of context and index vector.", ("wide", "samples", "window")
    )
    seed: int = _setting(0, "Decides every index vector.", range(2**63 - 1))
    dimensions: int = _setting(65_536, "The width of an index vector.", range(2, 2**20 + 1))
    nonzeros: int = _setting(1, "The non-zero positions of an index vector.", range(1, 65))
    window: int = _setting(5, "The neighbours on each side that are contexts.", range(33))
    weighting: str = _setting(
        "linear", "How a neighbour's weight falls with distance.", ("flat", "linear", "harmonic")
    )
    directed: int = _setting(1, "Up to this distance, left and right are told apart.", range(33))
    truncate: int = _setting(0, "Cut words to this many characters; 0 keeps them whole.", range(65))
    tokenizer: str = _setting("words", "How text is split.", ("words", "whitespace"))

    def __post_init__(self) -> None:
        for setting in dataclasses.fields(self):
            value, allowed = getattr(self, setting.name), setting.metadata["allowed"]
            if type(value) is not type(setting.default) or value not in allowed:
                raise UsageError(
                    f"{setting.name} cannot be {value!r}.", f"Use {_describe(allowed)}."
                )
        if self.nonzeros > self.dimensions:
            raise UsageError("nonzeros is larger than dimensions.", "Lower it.")
        if self.signed and self.nonzeros % 2:
            raise UsageError(
                f"The preset {self.preset} has as many +1 as -1.", "Use an even number of nonzeros."
            )
        if self.preset == "samples" and self.window:
            raise UsageError("The preset samples has no window.", "Leave the window out.")
        if self.preset != "samples" and not self.window:
            raise UsageError(f"The preset {self.preset} needs a window.", "Use 1 or more.")

    @classmethod
    def of(cls, preset: str = "wide", **changes: Any) -> "Settings":
        """A preset's settings, with some of them changed."""
        if unknown := changes.keys() - {setting.name for setting in dataclasses.fields(cls)}:
            raise UsageError(f"There is no setting {min(unknown)}.", "See docs/method.md.")
        return cls(preset=preset, **{**PRESETS.get(preset, {}), **changes})

    @property
    def signed(self) -> bool:
        """Whether half of an index vector's non-zeros are -1. Otherwise cells are counts."""
        return self.preset != "wide"

    @property
    def weights(self) -> list[int]:
        """The weight of a neighbour at distance 1, 2, ... `window`."""
        distances = range(1, self.window + 1)
        if self.weighting == "harmonic":
            return [(2 * self.window + distance) // (2 * distance) for distance in distances]
        if self.weighting == "linear":
            return [self.window + 1 - distance for distance in distances]
        return [1] * self.window

    def as_dict(self) -> dict[str, Any]:
        return dataclasses.asdict(self)

    def differences(self, wanted: Mapping[str, Any]) -> str:
        """Names each wanted setting that is not this one's. Empty if there is none."""
        own = self.as_dict()
        return ", ".join(
            f"{name} is {own.get(name)}, not {value}"
            for name, value in wanted.items()
            if own.get(name) != value
        )


def _describe(allowed: range | tuple[str, ...]) -> str:
    if isinstance(allowed, range):
        return f"a whole number from {allowed[0]} to {allowed[-1]}"
    return " or ".join(allowed)


_PAPER = {"dimensions": 1_800, "nonzeros": 8, "weighting": "flat"}
PRESETS: dict[str, dict[str, Any]] = {
    "wide": {},
    "samples": {**_PAPER, "window": 0, "directed": 0},
    "window": {**_PAPER, "window": 2, "directed": 32},
}
