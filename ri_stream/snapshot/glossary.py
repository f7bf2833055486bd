"""The acronyms and spellings that a snapshot has found in its text."""

from pathlib import Path

import msgspec

from ri_stream.glossary.decisions import Decision
from ri_stream.glossary.pairs import TermPair
from ri_stream.snapshot.format.files import SnapshotFiles

GLOSSARY_FILE = "glossary.json"


class FoundGlossary(msgspec.Struct, frozen=True):
    pairs: list[TermPair]
    function_words: list[str]  # no synonyms are proposed for these
    decisions: list[Decision]  # the index's at that time, for a snapshot that lies apart from it

    @classmethod
    def of(cls, files: SnapshotFiles) -> "FoundGlossary | None":
        """None for a snapshot of an earlier release."""
        if not files.has(GLOSSARY_FILE):
            return None
        return msgspec.json.decode(files.content(GLOSSARY_FILE), type=cls)

    def save(self, folder: Path) -> None:
        (folder / GLOSSARY_FILE).write_bytes(msgspec.json.encode(self))
