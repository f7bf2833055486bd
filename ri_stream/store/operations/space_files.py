"""The files in an index's space/ directory, by which its snapshots keep one space."""

from collections.abc import Iterable
from pathlib import Path

import msgspec

from ri_stream.durable import atomic_file
from ri_stream.errors import StoreError
from ri_stream.store.state import State

DIRECTORY = "space"
REFERENCE = "reference.msgpack"


def has_reference(index: Path) -> bool:
    return (index / DIRECTORY / REFERENCE).exists()


def copy(index: Path, targets: Iterable[Path], state: State) -> None:
    """The copies name no word that `state` lacks, so an erased text leaves nothing in them."""
    files = {path.name: path.read_bytes() for path in (index / DIRECTORY).glob("[!.]*")}
    if not files:
        return
    if REFERENCE in files:
        files[REFERENCE] = _without_erased_words(index, files[REFERENCE], state)
    for target in targets:
        (target / DIRECTORY).mkdir()
        for name, content in files.items():
            with atomic_file(target / DIRECTORY / name) as partial:
                partial.write_bytes(content)


def _without_erased_words(index: Path, content: bytes, state: State) -> bytes:
    """Beside its header, a reference holds only maps from words to vectors."""
    try:
        reference = msgspec.msgpack.decode(content, type=dict[str, bytes | dict[str, bytes]])
    except (msgspec.DecodeError, UnicodeError):
        raise StoreError(
            f"{index / DIRECTORY / REFERENCE} is damaged.",
            "Take a snapshot, which writes it again.",
        ) from None
    tables = [value for value in reference.values() if isinstance(value, dict)]
    erased = {word for table in tables for word in table}
    for words, _ in state.vocabulary():
        erased.difference_update(words)
    for table in tables:
        for word in erased.intersection(table):
            del table[word]
    return msgspec.msgpack.encode(reference)
