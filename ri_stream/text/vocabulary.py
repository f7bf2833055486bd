"""The distinct words of a batch, with ids from 1, in arrays that kernels can read."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from ri_stream.native.arrays import I32, I64, U8
from ri_stream.native.ragged import gathered

# Ends each word. It sorts before every byte of a word.
NEWLINE = ord("\n")
# Extra bytes after an array that kernels read or write eight at a time.
PADDING = 32


@dataclass(frozen=True)
class Vocabulary:
    utf8: U8  # the empty word 0 and then the others, each with its newline; and the padding
    starts: I32  # where each begins, and where the last ends

    @classmethod
    def of(cls, encoded: bytes) -> "Vocabulary":
        """The reverse of `to_bytes`."""
        utf8 = np.frombuffer(encoded + bytes(PADDING), np.uint8)
        return cls(utf8, word_starts(utf8))

    @classmethod
    def of_words(cls, words: Iterable[str]) -> "Vocabulary":
        """The reverse of `words`."""
        return cls.of("\n".join(["", *words, ""]).encode())

    def __len__(self) -> int:
        """The empty word does not count."""
        return len(self.starts) - 2

    def to_bytes(self) -> bytes:
        return self.utf8[: self.starts[-1]].tobytes()

    def words(self) -> list[str]:
        """From id 1 on."""
        return self.to_bytes().decode().split("\n")[1:-1]

    def take(self, places: I64) -> "Vocabulary":
        """Only some of `words()`, in this order."""
        _, bytes_at = gathered(self.starts, np.append(0, places + 1))
        return Vocabulary.of(self.utf8.take(bytes_at).tobytes())


def word_starts(utf8: U8) -> I32:
    """Where each word begins, and where the last ends."""
    ends = np.flatnonzero(utf8 == NEWLINE) + 1
    return np.concatenate([[0], ends], dtype=np.int32)
