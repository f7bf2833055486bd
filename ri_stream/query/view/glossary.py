"""The view's glossary."""

import functools
import logging
from collections.abc import Iterable, Sequence

from ri_stream.errors import InputError, UsageError
from ri_stream.glossary.decisions import DECISIONS_FILE, Decision, read_decisions
from ri_stream.glossary.equivalents import Equivalent, EquivalentTable
from ri_stream.glossary.pairs import KINDS, STATUSES, EntryKind, EntryStatus, TermPair
from ri_stream.progress import Progress, silent
from ri_stream.query.glossary.entries import (
    DECIDED,
    GlossaryEntry,
    as_entry,
    decided_pairs,
    most_useful_first,
)
from ri_stream.query.view.base import ViewBase
from ri_stream.snapshot.glossary import FoundGlossary

log = logging.getLogger(__name__)


class NoGlossary(InputError):
    """A snapshot that an earlier release took."""


class GlossaryQueries(ViewBase):
    _synonyms: list[TermPair] | None = None
    _equivalents: tuple[object, EquivalentTable] | None = None

    def glossary(
        self,
        *,
        status: EntryStatus | None = None,
        kind: EntryKind | None = None,
        term: str | None = None,
        decided: bool = False,
        n: int | None = None,
        offset: int = 0,
        examples: bool = True,
        progress: Progress = silent,
    ) -> list[GlossaryEntry]:
        """Acronyms, spellings and synonyms: accepted ones first, and each status's most useful.

        Args:
            status: List only "accepted", "proposed" or "rejected" entries.
            kind: List only those of the kind "acronym", "spelling" or "synonym".
            term: List only those that have this word or phrase in one of their terms.
            decided: List only those that a person decided on.
            n: How many to give. By default it is all.
            offset: How many to skip.
            examples: Give a sentence for each term, from the index's documents.

        Raises:
            RiStreamError: There is no snapshot, or an earlier release took it, and no decision.

        >>> _ = index.decide(accept="cat = feline")
        >>> [entry.terms for entry in view.glossary(status="accepted")]
        [['cat', 'feline']]
        """
        _require_one_of("status", status, STATUSES)
        _require_one_of("kind", kind, KINDS)
        if offset < 0 or (n is not None and n < 0):
            raise UsageError("n and offset cannot be negative.", "Give 0 or more.")
        decisions = self._decisions()
        if self._found is None and not decisions:
            raise self._why_no_glossary()
        found = []
        if self._found is None:
            log.warning("Only the decisions are listed. %s", self._why_no_glossary())
        else:
            found += self._found.pairs
            if status in (None, "proposed") and kind in (None, "synonym") and not decided:
                found += self._proposed_synonyms(self._found, progress)
        pairs = [
            pair
            for pair in decided_pairs(found, decisions, self._snapshot_if_any)
            if status in (None, pair.status) and kind in (None, pair.kind)
        ]
        if decided:
            pairs = [pair for pair in pairs if pair.reason == DECIDED]
        if term is not None:
            wanted = f" {' '.join(self.snapshot.tokenizer.words(term))} "
            pairs = [pair for pair in pairs if any(wanted in f" {each} " for each in pair.terms)]
        pairs = most_useful_first(pairs)[offset:][:n]
        sentences = self._examples(pairs, progress) if examples else {}
        return [as_entry(pair, sentences.get(pair, [])) for pair in pairs]

    def equivalents(self, tokens: Sequence[str]) -> list[Equivalent]:
        """What the glossary accepts in place of the terms in a query. A decision counts at once.

        Args:
            tokens: The query's, as the index's tokeniser gives them.

        >>> _ = index.decide(accept="cat = house tiger")
        >>> view.equivalents(["my", "cat"])
        [Equivalent(start=1, end=2, tokens=('house', 'tiger'))]
        """
        version = self._version_of_decisions()
        cached = self._equivalents
        if cached is None or cached[0] != version:
            cached = version, EquivalentTable(self._accepted_pairs())
            self._equivalents = cached
        return cached[1].find(tokens)

    @functools.cached_property
    def _found(self) -> FoundGlossary | None:
        return FoundGlossary.of(self.snapshot.files) if self.has_snapshot else None

    def _why_no_glossary(self) -> Exception:
        if self._vectors is None:
            return self._why_no_snapshot()
        return NoGlossary(
            f"The snapshot {self.snapshot.name} was taken by an earlier release, and has no"
            " glossary.",
            "Take a new one with `ri-stream snapshot`.",
        )

    def _accepted_pairs(self) -> list[TermPair]:
        found = self._found.pairs if self._found else []
        pairs = decided_pairs(found, self._decisions(), None)
        return [pair for pair in pairs if pair.status == "accepted"]

    def _proposed_synonyms(self, found: FoundGlossary, progress: Progress) -> list[TermPair]:
        """They take too long to be part of every snapshot, and only a person reads them."""
        from ri_stream.query.glossary.synonyms import near_pairs

        if self._synonyms is None:
            with self._state() as state:
                self._synonyms = near_pairs(self.snapshot, state, found.function_words, progress)
        return self._synonyms

    def _examples(self, pairs: list[TermPair], progress: Progress) -> dict[TermPair, list[str]]:
        from ri_stream.query.glossary.examples import ExampleFinder

        if not self.has_snapshot or not self.snapshot.info.documents:
            return {}
        with self._state() as state:
            if state is None:
                return {}
            finder = ExampleFinder(self.snapshot, state)
            found = {}
            for done, pair in enumerate(pairs):
                progress("Finding examples", done, len(pairs))
                found[pair] = finder.examples(pair)
            return found

    def _decisions(self) -> list[Decision]:
        if self._index_path is not None:
            return list(read_decisions(self._index_path).values())
        return self._found.decisions if self._found else []

    def _version_of_decisions(self) -> object:
        """Each change replaces the file."""
        if self._index_path is None:
            return None
        try:
            found = (self._index_path / DECISIONS_FILE).stat()
        except FileNotFoundError:
            return None
        return found.st_ino, found.st_mtime_ns, found.st_size


def _require_one_of(name: str, value: str | None, allowed: Iterable[str]) -> None:
    if value is not None and value not in allowed:
        raise UsageError(f"There is no {name} {value!r}.", f"Use {' or '.join(allowed)}.")
