"""What other tools leave in a folder: their own files, tables with a log, and partitions."""

import fnmatch
import re
import urllib.parse
from collections.abc import Collection, Sequence
from pathlib import Path

from ri_stream.sources.options import ReadOptions

# Editors' backups and unfinished downloads and copies.
TEMPORARY = (
    *("~", "#", ".bak", ".orig", ".swp", ".tmp", ".temp"),
    *(".part", ".partial", ".crdownload", ".inprogress", "._copying_"),
)
# Not every name with an underscore is left out, as Hadoop does, since `_posts` holds real text.
_TOOLS_OWN = re.compile(
    r"""
    \..* | ~\$.* | __MACOSX | @eaDir | __pycache__
    # The markers and unfinished attempts of Hadoop, Spark, Hive, Impala and Databricks.
    | _SUCCESS | _FAILED | _(?:started|committed)_(?:vacuum)?\d+ | .*_\$folder\$
    | _temporary | __magic.* | _(?:task_)?tmp\..* | _impala_insert_staging
    | _(?:common_|spark_)?metadata | _symlink_format_manifest
    """,
    re.VERBOSE | re.DOTALL,
)
# Tables whose log says which of their files still count, by what their folder holds.
_TABLE_FORMATS = {
    "_delta_log": "a Delta Lake",
    ".hoodie": "an Apache Hudi",
    "metadata/*.metadata.json": "an Apache Iceberg",
    "snapshot/snapshot-[0-9]*": "an Apache Paimon",
}
_NULL_PARTITION = "__HIVE_DEFAULT_PARTITION__"


def is_left_out(name: str) -> bool:
    """Whether a file or a folder of this name is hidden, or some tool's own."""
    return _TOOLS_OWN.fullmatch(name) is not None


def table_problem(folder: str, names: Collection[str] | None = None) -> str | None:
    """Why a folder cannot be read file by file, if it is a table with a log.

    `names` are the folder's entries, where they are known already.
    """
    for pattern, kind in _TABLE_FORMATS.items():
        may_match = names is None or pattern.partition("/")[0] in names
        if may_match and any(Path(folder).glob(pattern)):
            return _problem_of(kind)
    return None


def table_above(parts: Sequence[str]) -> tuple[int, str] | None:
    """The same, if the parts of a path lead through a table's log. How many name the table, too."""
    for depth, part in enumerate(parts):
        for pattern, kind in _TABLE_FORMATS.items():
            first, _, second = pattern.partition("/")
            following = parts[depth + 1 : depth + 2]
            if part == first and (not second or fnmatch.filter(following, second)):
                return depth, _problem_of(kind)
        if is_left_out(part):
            break
    return None


def _problem_of(kind: str) -> str:
    return (
        f"it is {kind} table, whose files also hold deleted and replaced rows. Export its"
        " present rows or its change feed as Parquet or JSON Lines, and give that"
    )


def partition_fields(name: str, options: ReadOptions) -> dict[str, str | None]:
    """The wanted fields that a file's folders give, as lang=en/ does in Hive's layout."""
    fields: dict[str, str | None] = {}
    if "=" not in name:
        return fields
    for folder in Path(name).parent.parts:
        key, equals, value = folder.partition("=")
        key = urllib.parse.unquote(key)
        if equals and key in options.fields:
            fields[key] = None if value == _NULL_PARTITION else urllib.parse.unquote(value)
    return fields
