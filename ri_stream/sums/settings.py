"""What is fixed when an index is created. With a sample, it decides what the sample adds."""

import dataclasses
import os
import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, TypeAlias

import webencodings

from ri_stream.errors import InputError, UsageError
from ri_stream.text.tokens import TOKENIZERS, Tokenizer, newest_version

PERIODS = ("hour", "day", "week", "month", "year")
MAX_PHRASES = 100_000
MAX_PHRASE_WORDS = 8
MAX_PHRASE_BYTES = 255
# At their defaults, these are left out of `as_dict()` and so of the digest. That keeps the digest
# of an index that was made before the setting existed.
_OPTIONAL = ("tokenizer_version", "language", "period", "phrases")

_PAPER = {"dimensions": 1_800, "nonzeros": 8, "weighting": "flat"}
PRESETS: dict[str, dict[str, Any]] = {
    "wide": {},
    "samples": {**_PAPER, "window": 0, "directed": 0},
    "window": {**_PAPER, "window": 2, "directed": 32},
    "items": {"tokenizer": "items", "window": 10, "directed": 0},
}

# A file with a phrase on each line, or its lines.
GivenPhrases: TypeAlias = Iterable[str] | str | os.PathLike[str] | None


def _setting(default: Any, meaning: str, allowed: range | tuple[str, ...]) -> Any:
    return field(default=default, metadata={"help": meaning, "allowed": allowed})


@dataclass(frozen=True)
class Settings:
    """`Settings.of(...)` gives those of a new index, and `Settings(**stored)` reads them back."""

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
    # Stored settings that name no version are of version 1. `of` chooses the newest.
    tokenizer_version: int = _setting(
        1,
        "The version of the standard tokenizer. A new index gets the newest. Give 1 for a shard of"
        " indexes that release 0.2.0 created.",
        range(1, newest_version("standard") + 1),
    )
    language: str | None = field(
        default=None,
        metadata={
            "help": "The text's two-letter language code, for its rules of spelling and case.",
            "type": str,
            "metavar": "CODE",
        },
    )
    period: str | None = _setting(None, "Keep a separate sum for each such period.", PERIODS)
    # Those that get exact rows: sorted, each as its tokens with spaces between them.
    phrases: tuple[str, ...] = ()

    def __post_init__(self) -> None:
        # Stored settings have a list.
        object.__setattr__(self, "phrases", tuple(self.phrases))
        self._check_values()
        self._check_contexts()
        self._check_terms()

    @classmethod
    def of(cls, preset: str = "wide", **changes: Any) -> "Settings":
        """A preset's settings, with some of them changed. `phrases` is a file or its lines."""
        _require_known(changes)
        phrases = changes.pop("phrases", None)
        values = PRESETS.get(preset, {}) | changes
        tokenizer = values.get("tokenizer", cls.tokenizer)
        values.setdefault("tokenizer_version", newest_version(tokenizer))
        settings = cls(preset=preset, **values)
        return dataclasses.replace(settings, phrases=settings._tokenized(phrases))

    @property
    def signed(self) -> bool:
        """Whether half of an index vector's non-zeros are -1. Otherwise cells are counts."""
        return self.preset in ("samples", "window")

    @property
    def has_spelling(self) -> bool:
        """False for items, whose characters and sequences mean nothing."""
        return self.preset != "items" and self.tokenizer != "items"

    @property
    def weights(self) -> list[int]:
        """The weight of a neighbour at distance 1, 2, ... `window`."""
        distances = range(1, self.window + 1)
        if self.weighting == "harmonic":
            # window / distance, rounded to the nearest whole number, and upwards from a half.
            return [(2 * self.window + distance) // (2 * distance) for distance in distances]
        if self.weighting == "linear":
            return [self.window + 1 - distance for distance in distances]
        return [1] * self.window

    def as_dict(self) -> dict[str, Any]:
        """JSON values, as they are stored and as the digest covers them."""
        values = {}
        for setting in dataclasses.fields(self):
            value = getattr(self, setting.name)
            if setting.name in _OPTIONAL and value == setting.default:
                continue
            values[setting.name] = list(value) if setting.name == "phrases" else value
        return values

    def differences(self, wanted: "Mapping[str, Any] | Settings") -> str:
        """Names each wanted setting that is not this one's. Empty if there is none."""
        given = vars(wanted) if isinstance(wanted, Settings) else wanted
        _require_known(given)
        found = [self._difference(name, value) for name, value in given.items()]
        return ", ".join(filter(None, found))

    def _difference(self, name: str, wanted: Any) -> str | None:
        if name == "phrases":
            return self._difference_in_phrases(wanted)
        own = getattr(self, name)
        if own == wanted:
            return None
        if name == "tokenizer_version":
            return (
                f"the tokenizer is of version {own}, not {wanted}"
                " (--tokenizer-version chooses it when an index is created)"
            )
        return f"{name} is {_shown(own)}, not {_shown(wanted)}"

    def _difference_in_phrases(self, wanted: GivenPhrases) -> str | None:
        if wanted in (self.phrases, list(self.phrases)):
            return None
        changed = set(self._tokenized(wanted)) ^ set(self.phrases)
        if not changed:
            return None
        return f"the phrases differ in {len(changed):,}, such as {min(changed)!r}"

    def _check_values(self) -> None:
        for setting in dataclasses.fields(self):
            value = getattr(self, setting.name)
            allowed = setting.metadata.get("allowed")
            if allowed is None or value is setting.default:
                continue
            if type(value) is not type(allowed[0]) or value not in allowed:
                raise UsageError(
                    f"{setting.name} cannot be {value!r}.", f"Use {_describe(allowed)}."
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

    def _check_terms(self) -> None:
        if self.tokenizer_version > newest_version(self.tokenizer):
            raise UsageError(
                f"The {self.tokenizer} tokenizer has no version {self.tokenizer_version}.",
                "Leave the version out.",
            )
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

    def _tokenized(self, lines: GivenPhrases) -> tuple[str, ...]:
        """A line of one word is left out, since a word has an exact row already."""
        if isinstance(lines, str | os.PathLike):
            lines = read_phrases(Path(lines))
        if not lines:
            return ()

        tokenizer = Tokenizer.of(self)
        phrases = set()
        for line in lines:
            words = tokenizer.words(line)
            phrase = " ".join(words)
            if len(words) > MAX_PHRASE_WORDS or len(phrase.encode()) > MAX_PHRASE_BYTES:
                raise UsageError(
                    f"The phrase that starts {line[:40]!r} has over {MAX_PHRASE_WORDS} words or"
                    f" {MAX_PHRASE_BYTES} bytes.",
                    "Give one phrase a line.",
                )
            if len(words) > 1:
                phrases.add(phrase)
            if len(phrases) > MAX_PHRASES:
                raise UsageError(f"There are over {MAX_PHRASES:,} phrases.", "List fewer.")
        if not phrases:
            raise UsageError(
                "None of the phrases has two words.", "Write spaces between a phrase's words."
            )
        return tuple(sorted(phrases))


def read_phrases(path: Path) -> list[str]:
    """A phrase a line. What follows a tab, such as a count, is ignored."""
    try:
        text, _ = webencodings.decode(path.read_bytes(), "utf-8", "strict")
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}.", "Check the path.") from None
    except UnicodeDecodeError:
        raise InputError(f"{path} is not UTF-8.", "Save it as UTF-8.") from None
    lines = [line.strip() for line in text.splitlines()]
    return [line.partition("\t")[0] for line in lines if line]


def _require_known(names: Iterable[str]) -> None:
    known = {setting.name for setting in dataclasses.fields(Settings)}
    unknown = set(names) - known
    if unknown:
        raise UsageError(f"There is no setting {min(unknown)}.", "See docs/method.md.")


def _shown(value: object) -> object:
    return "unset" if value is None else value


def _describe(allowed: range | tuple[str, ...]) -> str:
    if isinstance(allowed, range):
        return f"a whole number from {allowed[0]} to {allowed[-1]}"
    return " or ".join(allowed)
