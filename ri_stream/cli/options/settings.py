"""The options of a command that may create an index: its settings, and what it keeps."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ri_stream.cli.options.core import PATH, dataclass_options, given, option, option_group
from ri_stream.index.base import settings_for
from ri_stream.store.policy import StorageOptions
from ri_stream.sums.settings import Settings, read_phrases


@dataclass(frozen=True)
class IndexOptions:
    settings: dict[str, Any]  # only those that were given
    storage: StorageOptions

    def settings_for(self, path: Path | None) -> Settings:
        return settings_for(path, self.settings, self.storage)


def _given_settings(phrases: Path | None, **values: object) -> dict[str, Any]:
    return given(**values, phrases=phrases and read_phrases(phrases))


index_options = option_group(
    "index_options",
    IndexOptions,
    option_group(
        "settings",
        _given_settings,
        dataclass_options(Settings),
        option(
            "--phrases", type=PATH, metavar="FILE", help="Phrases to count exactly, one a line."
        ),
    ),
    option_group(
        "storage",
        StorageOptions,
        option(
            "--retention",
            metavar="AGE",
            help="Drop periods older than this, such as 90d; or `forever`. The index remembers it."
            " A new index gets --period day unless another is given.",
        ),
        option(
            "--shorten-retention",
            is_flag=True,
            help="Allow a shorter --retention than the index has, which deletes periods.",
        ),
        option(
            "--keep-text/--no-keep-text",
            default=None,
            help="Keep documents' text for snippets. On for a new index; the index remembers it.",
        ),
    ),
)
