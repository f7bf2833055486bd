"""Writes a snapshot's glossary."""

from pathlib import Path

from ri_stream.glossary.decisions import read_decisions
from ri_stream.glossary.pairs import PairKey, TermPair, pair_key
from ri_stream.snapshot.builder.context import Build
from ri_stream.snapshot.builder.glossary.acronyms import find_acronyms
from ri_stream.snapshot.builder.glossary.limits import EarlierPairs
from ri_stream.snapshot.builder.glossary.mentions import Mentions
from ri_stream.snapshot.builder.glossary.spellings import find_spellings
from ri_stream.snapshot.builder.glossary.usage import TermUsage
from ri_stream.snapshot.builder.spool import Sums
from ri_stream.snapshot.glossary import FoundGlossary
from ri_stream.snapshot.phrases import PHRASES_FILE


def write_glossary(sums: Sums, mentions: Mentions, index: Path, build: Build) -> None:
    """The phrases must have been written already."""
    decisions = list(read_decisions(index).values())
    if not build.settings.has_spelling:
        FoundGlossary([], [], decisions).save(build.folder)
        return
    before = FoundGlossary.of(build.previous) if build.previous else None
    earlier = EarlierPairs(before.pairs if before else [])
    usage = TermUsage(sums, build.settings)
    found = find_spellings(usage, earlier)
    found += find_acronyms(usage, mentions, _phrases_in(build.folder), earlier)
    pairs: dict[PairKey, TermPair] = {}
    for pair in found:
        pairs.setdefault(pair_key(pair.terms), pair)
    ordered = [pairs[key] for key in sorted(pairs)]
    FoundGlossary(ordered, sorted(usage.function_words), decisions).save(build.folder)


def _phrases_in(folder: Path) -> list[str]:
    path = folder / PHRASES_FILE
    return path.read_bytes().decode().split("\n")[:-1] if path.exists() else []
