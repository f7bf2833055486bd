"""The table of terms that a snapshot with documents stores. docs/storage.md lists its files."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from ri_stream.native.arrays import F32, I64
from ri_stream.snapshot.format.files import SnapshotFiles, save_array
from ri_stream.snapshot.linalg.dense import normalize
from ri_stream.snapshot.linalg.sparse import Quantized, multiply
from ri_stream.snapshot.texts.pieces import Speller
from ri_stream.snapshot.texts.terms import TermIndex
from ri_stream.snapshot.texts.weights import trust, word_weights


@dataclass(frozen=True)
class Placement:
    """Makes rows for words that came after the table was fitted."""

    word_map: F32  # from a word's vector to the direction of its row
    row_length: float  # of a typical row, as a multiple of its word's weight
    speller: Speller  # without a teacher it has no pieces
    piece_rows: Quantized

    def rows(self, words: Sequence[str], directions: F32, counts: I64, tokens: int) -> F32:
        """Rows from contexts, which replace the spelling as a word's count grows."""
        lengths = np.float32(self.row_length) * word_weights(counts, tokens)
        rows = lengths[:, None] * normalize(directions)
        if self.speller.pieces:
            spelt_shares = 1 - trust(counts * directions.any(axis=1))
            spelt = multiply(self.speller.spell(words), self.piece_rows, self.piece_rows.width)
            rows += spelt_shares[:, None] * spelt
        return rows


@dataclass(frozen=True)
class TextTable:
    terms: TermIndex  # its words are in the order of their counts, the most frequent first
    rows: Quantized  # one for each term, with the term's weight in it
    placement: Placement
    counts: I64  # of each word in the index
    document_counts: I64  # how many documents have each word
    fitted_counts: I64  # each word's count when the table was fitted, and at most its count now

    @classmethod
    def of(cls, files: SnapshotFiles) -> Self:
        placement = Placement(
            word_map=files.array("text_word_map"),
            row_length=float(files.array("text_row_length")[0]),
            speller=Speller(_read_lines(files, "text_pieces")),
            piece_rows=Quantized(files.array("text_piece_rows"), files.array("text_piece_scales")),
        )
        terms = TermIndex(_read_lines(files, "text_words"), files.array("text_pairs"))
        rows = Quantized(files.array("text_rows"), files.array("text_scales"))
        return cls(terms, rows, placement, *files.array("text_counts"))

    def save(self, folder: Path) -> None:
        placement = self.placement
        _write_lines(folder, "text_words", self.terms.words)
        _write_lines(folder, "text_pieces", placement.speller.pieces)
        arrays: dict[str, NDArray[Any]] = {
            "text_pairs": self.terms.pairs,
            "text_rows": self.rows.cells,
            "text_scales": self.rows.scales,
            "text_counts": np.stack([self.counts, self.document_counts, self.fitted_counts]),
            "text_word_map": placement.word_map,
            "text_row_length": np.array([placement.row_length]),
            "text_piece_rows": placement.piece_rows.cells,
            "text_piece_scales": placement.piece_rows.scales,
        }
        for name, array in arrays.items():
            save_array(folder / f"{name}.npy", array)


def _read_lines(files: SnapshotFiles, name: str) -> list[str]:
    return str(files.content(f"{name}.txt"), "utf-8").split("\n")[:-1]


def _write_lines(folder: Path, name: str, lines: list[str]) -> None:
    (folder / f"{name}.txt").write_bytes("\n".join([*lines, ""]).encode())
