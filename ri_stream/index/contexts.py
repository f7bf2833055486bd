"""Finds an index from which nothing can be learnt, because its samples have one token each."""

import logging

from ri_stream.errors import SnapshotError
from ri_stream.store.state import State
from ri_stream.store.store import Store

log = logging.getLogger(__name__)

# A few samples say nothing about the rest of the stream.
MIN_SAMPLES = 10
MAX_TOKENS_A_SAMPLE = 1.05

ITEMS = (
    "Each sample holds one item, so no item has a neighbour to learn from.",
    "Group the events first, so that a record holds a whole session or basket in order, as"
    ' {"user": 7, "items": ["a", "b", "c"]} does.',
)
WORDS = (
    "Each sample holds one word, so no word has a neighbour to learn from.",
    "Check --text-field and --tokenizer with `ri-stream preview`.",
)


def warn_of_single_tokens(store: Store) -> None:
    with store.read() as state:
        if _has_single_tokens(state):
            log.warning("%s %s", *_explanation(state))


def require_contexts(store: Store) -> None:
    """Refuses a snapshot in which every vector would be zero."""
    with store.read() as state:
        if _has_single_tokens(state) and not any(len(rows.columns) for rows in state.rows()):
            raise SnapshotError(*_explanation(state))


def _has_single_tokens(state: State) -> bool:
    totals = state.totals
    if totals.samples < MIN_SAMPLES or not totals.tokens:
        return False
    return totals.tokens <= MAX_TOKENS_A_SAMPLE * totals.samples


def _explanation(state: State) -> tuple[str, str]:
    return ITEMS if state.settings.tokenizer == "items" else WORDS
