"""The methods of `Index` that record people's decisions on the glossary."""

from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import TypeAlias

from ri_stream.errors import UsageError
from ri_stream.glossary import sheets
from ri_stream.glossary.decisions import (
    Decision,
    DecisionReport,
    decide,
    parse_pair,
    read_decisions,
    tokenized,
)
from ri_stream.glossary.pairs import EntryStatus
from ri_stream.index.base import IndexBase, PathLike
from ri_stream.snapshot.interchange.export import output_file
from ri_stream.text.tokens import Tokenizer

# "a = b", "a => b" for a rule in one direction, or a list of those or of pairs of terms.
Pairs: TypeAlias = str | Iterable[str | Iterable[str]]


class GlossaryDecisions(IndexBase):
    def decide(
        self,
        *,
        accept: Pairs = (),
        reject: Pairs = (),
        undo: Pairs = (),
        file: PathLike | None = None,
    ) -> DecisionReport:
        """Records decisions on pairs of terms: all of them, or none. A daemon may be running.

        They count at once, and last through snapshots, backups, splits and merges.

        Args:
            accept: Pairs such as "a = b" or ("a", "b"), which need not be in the glossary yet.
                "a => b" says that a stands for b, but not the reverse.
            reject: Pairs that must not be used.
            undo: Pairs whose decision is taken back.
            file: A CSV file with the columns term, equivalent and decision.

        Raises:
            RiStreamError: A pair cannot be read, or has two different decisions.

        >>> index.decide(accept=["IMF = International Monetary Fund"], reject=[("cat", "dog")])
        DecisionReport(given=2, changed=2)
        """
        tokenizer = Tokenizer.of(self.settings)
        typed = [
            *_decisions(accept, "accepted"),
            *_decisions(reject, "rejected"),
            *_decisions(undo, "proposed"),
        ]
        given = [tokenized(decision, tokenizer) for decision in typed]
        if file is not None:
            given += sheets.read_sheet(Path(file).expanduser(), tokenizer)
        return decide(self.path, given)

    def export_decisions(self, out: PathLike) -> None:
        """Writes the decisions as a CSV file that `decide` reads.

        >>> _ = index.decide(accept="teh => the")
        >>> index.export_decisions("decisions.csv")
        >>> Path("decisions.csv").read_text("utf-8-sig").splitlines()
        ['term,equivalent,decision,one way', 'teh,the,accepted,yes']
        """
        rows = [
            sheets.decision_cells(decision.terms, decision.status, decision.one_way)
            for decision in read_decisions(self.path).values()
            if decision.status != "proposed"
        ]
        with output_file(Path(out).expanduser()) as file:
            file.write(sheets.as_csv(sheets.COLUMNS, rows))


def _decisions(pairs: Pairs, status: EntryStatus) -> Iterator[Decision]:
    if isinstance(pairs, str):
        pairs = [pairs]
    for pair in pairs:
        if isinstance(pair, str):
            yield parse_pair(pair, status)
            continue
        terms = list(pair)
        if len(terms) != 2 or not all(isinstance(term, str) for term in terms):
            raise UsageError(f"{terms!r:.80} is not a pair of terms.", "Give two strings.")
        yield Decision((terms[0], terms[1]), status)
