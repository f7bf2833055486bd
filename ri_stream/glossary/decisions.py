"""What people have decided about pairs of terms.

Decisions are a small file beside the index's data, and no part of its sums or its digest. So they
need no writer, and can be changed while a daemon runs.
"""

import time
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

import msgspec
from crc32c import crc32c

from ri_stream.durable import atomic_file, locked, sync
from ri_stream.errors import InputError, StoreError
from ri_stream.glossary.pairs import EntryStatus, PairKey, pair_key
from ri_stream.text.tokens import Tokenizer

DECISIONS_FILE = "glossary/decisions.json"
FOLDER_MODE = 0o770  # the terms are as private as the text
FORMAT = 1
MAX_DECISIONS = 200_000
MAX_TERM_CHARACTERS = 256


class Decision(msgspec.Struct, frozen=True):
    terms: tuple[str, str]
    # "proposed" takes a decision back. It is kept, so that a merge does not revive the old one.
    status: EntryStatus
    one_way: bool = False
    time: int = 0  # in ms since 1970


@dataclass(frozen=True)
class DecisionReport:
    given: int  # the pairs that were decided on
    changed: int  # those whose decision was not the same already


Decisions = dict[PairKey, Decision]


class _DecisionsFile(msgspec.Struct):
    format: int
    crc32c: int
    decisions: msgspec.Raw


def parse_pair(text: str, status: EntryStatus) -> Decision:
    """Reads "a = b", or "a => b" for a rule in one direction.

    >>> parse_pair("teh => the", "accepted").terms
    ('teh', 'the')
    """
    one_way = "=>" in text
    sides = text.split("=>" if one_way else "=")
    if len(sides) != 2:
        raise InputError(
            f"{text[:80]!r} is not a pair of terms.", 'Write it as "a = b", or as "a => b".'
        )
    return Decision((sides[0].strip(), sides[1].strip()), status, one_way)


def tokenized(decision: Decision, tokenizer: Tokenizer) -> Decision:
    """With its terms as the index has them."""
    first, second = (_tokenized_term(term, tokenizer) for term in decision.terms)
    if first == second:
        raise InputError(
            f"{decision.terms[0]!r} and {decision.terms[1]!r} are the same term to this index.",
            "Leave this pair out.",
        )
    one_way = decision.one_way and decision.status == "accepted"
    return Decision((first, second), decision.status, one_way)


def decide(index: Path, given: Iterable[Decision]) -> DecisionReport:
    """Records all of these `tokenized` decisions durably, or none."""
    wanted = _by_pair(given)
    path = index / DECISIONS_FILE
    try:
        path.parent.mkdir(FOLDER_MODE, exist_ok=True)
        with locked(path.parent):
            decisions = read_decisions(index)
            changes = _changes(decisions, wanted)
            if len(decisions | changes) > MAX_DECISIONS:
                raise InputError(
                    f"An index holds at most {MAX_DECISIONS:,} decisions.", "Give fewer."
                )
            if changes:
                _write(index, decisions | changes)
    except OSError as error:
        raise StoreError(
            f"Cannot write {path}: {error.strerror}.", "Check its permissions and the disk."
        ) from error
    return DecisionReport(len(wanted), len(changes))


def read_decisions(index: Path) -> Decisions:
    path = index / DECISIONS_FILE
    try:
        stored = msgspec.json.decode(path.read_bytes(), type=_DecisionsFile)
    except FileNotFoundError:
        return {}
    except (msgspec.DecodeError, UnicodeDecodeError):
        raise _damaged(path) from None
    except OSError as error:
        raise StoreError(
            f"Cannot read {path}: {error.strerror}.", "Check its permissions."
        ) from error
    if stored.format > FORMAT:
        raise StoreError(f"{path} was written by a newer ri-stream.", "Upgrade ri-stream.")
    if stored.format != FORMAT or crc32c(stored.decisions) != stored.crc32c:
        raise _damaged(path)
    decisions = msgspec.json.decode(stored.decisions, type=list[Decision])
    return {pair_key(decision.terms): decision for decision in decisions}


def copy_decisions(indexes: Sequence[Path], target: Path) -> None:
    """Gives a new index those of others. Where two disagree, the later decision holds."""
    every = [decision for index in indexes for decision in read_decisions(index).values()]
    every.sort(key=_precedence)
    if every:
        (target / DECISIONS_FILE).parent.mkdir(FOLDER_MODE)
        _write(target, {pair_key(decision.terms): decision for decision in every})


def _precedence(decision: Decision) -> tuple[object, ...]:
    """Of two in the same millisecond a rejection wins. The order of the inputs never matters."""
    return decision.time, decision.status, decision.one_way, decision.terms


def _tokenized_term(term: str, tokenizer: Tokenizer) -> str:
    if len(term) > MAX_TERM_CHARACTERS:
        raise InputError(
            f"The term that starts {term[:40]!r} has over {MAX_TERM_CHARACTERS} characters.",
            "Give a word or a phrase.",
        )
    words = tokenizer.words(term)
    if not words:
        raise InputError(f"The term {term!r} holds no word.", "Give a word or a phrase.")
    return " ".join(words)


def _by_pair(given: Iterable[Decision]) -> Decisions:
    found: Decisions = {}
    for decision in given:
        other = found.setdefault(pair_key(decision.terms), decision)
        if not _say_the_same(other, decision):
            first, second = decision.terms
            raise InputError(
                f"There are two different decisions on {first!r} and {second!r}.", "Keep one."
            )
    return found


def _changes(decisions: Decisions, wanted: Decisions) -> Decisions:
    now = time.time_ns() // 1_000_000
    changes = {}
    for key, decision in wanted.items():
        old = decisions.get(key, Decision(key, "proposed"))
        if not _say_the_same(old, decision):
            # It must outrank the old one in a merge, even if the clock was set back.
            changes[key] = msgspec.structs.replace(decision, time=max(now, old.time + 1))
    return changes


def _say_the_same(one: Decision, other: Decision) -> bool:
    if one.one_way or other.one_way:
        return one.one_way == other.one_way and one.terms == other.terms
    return one.status == other.status


def _write(index: Path, decisions: Decisions) -> None:
    content = msgspec.json.encode([decisions[key] for key in sorted(decisions)])
    stored = _DecisionsFile(FORMAT, crc32c(content), msgspec.Raw(content))
    with atomic_file(index / DECISIONS_FILE) as partial:
        partial.write_bytes(msgspec.json.encode(stored))
    sync(index)


def _damaged(path: Path) -> StoreError:
    return StoreError(
        f"{path} is damaged.",
        "Copy it from a backup, or remove it and read your exported decisions again.",
    )
