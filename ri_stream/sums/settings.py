"""What is fixed when an index is created. With a sample, it decides what the sample adds."""

import dataclasses
import os
import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import webencodings

from ri_stream.errors import InputError, UsageError
from ri_stream.text.tokens import TOKENIZERS, Tokenizer

PERIODS = ("hour", "day", "week", "month", "year")
MAX_PHRASES, MAX_PHRASE_WORDS, MAX_PHRASE_BYTES = 100_000, 8, 255
# Unless they are set, these are left out of `as_dict()` and so of the digest.
_OPTIONAL = ("period", "language", "phrases")

_PAPER = {"dimensions": 1_800, "nonzeros": 8, "weighting": "flat"}
PRESETS: dict[str, dict[str, Any]] = {
    "wide": {},
    "samples": {**_PAPER, "window": 0, "directed": 0},
    "window": {**_PAPER, "window": 2, "directed": 32},
    "items": {"tokenizer": "items", "window": 10, "directed": 0},
}


def _setting(default: Any, meaning: str, allowed: range | tuple[str, ...]) -> Any:
    return field(default=default, metadata={"help": meaning, "allowed": allowed})


@dataclass(frozen=True)
class Settings:
    preset: str = _setting("wide", "The kind of context and index vector.", tuple(PRESETS))
    seed: int = _setting(0, "Decides every index vector.", range(2**63 - 1))
    dimensions: int = _setting(65_536, "The width of an index vector.", range(2, 2**20 + 1))
    nonzeros: int = _setting(1, "The non-zero positions of an index vector.", range(1, 65))
    window: int = _setting(5, "The neighbours on each side that are contexts.", range(33))
    weighting: str = _setting(
        "linear", "How a neighbour's weight falls with distance.", ("flat", "linear", "harmonic")
    )
    directed: int = _setting(1, "Up to this distance, left and right are told apart.", range(33))
    truncate: int = _setting(0, "Cut words to this many characters; 0 keeps them whole.", range(65))
    tokenizer: str = _setting("standard", "How text is split into terms.", TOKENIZERS)
    language: str | None = field(
        default=None,
        metadata={
            "help": "The text's two-letter language code, for its case and apostrophe rules.",
            "type": str,
            "metavar": "CODE",
        },
    )
    period: str | None = _setting(None, "Keep a separate sum for each such period.", PERIODS)
    # Those that get exact rows: sorted, each as its tokens with spaces between them.
    phrases: tuple[str, ...] = ()

    def __post_init__(self) -> None:
        object.__setattr__(self, "phrases", tuple(self.phrases))
        for setting in dataclasses.fields(self):
            value, allowed = getattr(self, setting.name), setting.metadata.get("allowed")
            if allowed is None or value is setting.default:
                continue
            if type(value) is not type(allowed[0]) or value not in allowed:
                raise UsageError(
                    f"{setting.name} cannot be {value!r}.", f"Use {_describe(allowed)}."
                )
        self._check_contexts()
        self._check_terms()

    def _check_terms(self) -> None:
        if self.language is not None and not re.fullmatch("[a-z]{2}", str(self.language)):
            raise UsageError(
                f"language cannot be {self.language!r}.", "Use a two-letter code, such as tr."
            )
        if self.language and self.tokenizer != "standard":
            raise UsageError(
                f"The {self.tokenizer} tokenizer has no rules for languages.",
                "Leave the language out.",
            )
        if self.truncate and self.tokenizer == "items":
            raise UsageError("Items are never truncated.", "Leave truncate out.")
        if self.phrases and not (self.window and self.has_spelling):
            raise UsageError(
                "Phrases need words and a window, which these settings do not have.",
                "Leave the phrases out, or use the preset wide.",
            )

    def _check_contexts(self) -> None:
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
        """A preset's settings, with some of them changed. `phrases` is a file or its lines."""
        _require_known(changes)
        phrases = changes.pop("phrases", None)
        settings = cls(preset=preset, **{**PRESETS.get(preset, {}), **changes})
        return dataclasses.replace(settings, phrases=settings._tokenized(phrases))

    @property
    def signed(self) -> bool:
        """Whether half of an index vector's non-zeros are -1. Otherwise cells are counts."""
        return self.preset in ("samples", "window")

    @property
    def has_spelling(self) -> bool:
        """False for items, whose characters and sequences mean nothing."""
        return "items" not in (self.preset, self.tokenizer)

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
        values = {**vars(self), "phrases": list(self.phrases)}
        return {name: value for name, value in values.items() if value or name not in _OPTIONAL}

    def differences(self, wanted: "Mapping[str, Any] | Settings") -> str:
        """Names each wanted setting that is not this one's. Empty if there is none."""
        own, found = vars(self), []
        _require_known(given := vars(wanted) if isinstance(wanted, Settings) else wanted)
        for name, value in given.items():
            if name != "phrases":
                if own.get(name) != value:
                    found.append(f"{name} is {_shown(own.get(name))}, not {_shown(value)}")
            elif value not in (self.phrases, list(self.phrases)) and (
                changed := set(self._tokenized(value)) ^ set(self.phrases)
            ):
                found.append(f"the phrases differ in {len(changed):,}, such as {min(changed)!r}")
        return ", ".join(found)

    def _tokenized(
        self, phrases: "Iterable[str] | str | os.PathLike[str] | None"
    ) -> tuple[str, ...]:
        """A line of one word is left out, since a word has an exact row already."""
        if isinstance(phrases, str | os.PathLike):
            phrases = read_phrases(Path(phrases))
        tokenizer, found = Tokenizer.of(self), set()
        for line in phrases or ():
            phrase = " ".join(words := tokenizer.words(line))
            if len(words) > MAX_PHRASE_WORDS or len(phrase.encode()) > MAX_PHRASE_BYTES:
                raise UsageError(
                    f"The phrase that starts {line[:40]!r} has over {MAX_PHRASE_WORDS} words or"
                    f" {MAX_PHRASE_BYTES} bytes.",
                    "Give one phrase a line.",
                )
            if len(words) > 1:
                found.add(phrase)
            if len(found) > MAX_PHRASES:
                raise UsageError(f"There are over {MAX_PHRASES:,} phrases.", "List fewer.")
        if phrases and not found:
            raise UsageError(
                "None of the phrases has two words.", "Write spaces between a phrase's words."
            )
        return tuple(sorted(found))


def read_phrases(path: Path) -> list[str]:
    """A phrase a line. What follows a tab, such as a count, is ignored."""
    try:
        text, _ = webencodings.decode(path.read_bytes(), "utf-8", "strict")
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}.", "Check the path.") from None
    except UnicodeDecodeError:
        raise InputError(f"{path} is not UTF-8.", "Save it as UTF-8.") from None
    return [line.strip().partition("\t")[0] for line in text.splitlines() if line.strip()]


def _require_known(names: Iterable[str]) -> None:
    if unknown := set(names) - {setting.name for setting in dataclasses.fields(Settings)}:
        raise UsageError(f"There is no setting {min(unknown)}.", "See docs/method.md.")


def _shown(value: object) -> object:
    return "unset" if value is None else value


def _describe(allowed: range | tuple[str, ...]) -> str:
    if isinstance(allowed, range):
        return f"a whole number from {allowed[0]} to {allowed[-1]}"
    return " or ".join(allowed)
