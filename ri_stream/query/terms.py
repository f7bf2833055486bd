"""From a query as it was typed to a vector, with an account of what was used."""

import contextlib
import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from ri_stream.native.arrays import F32
from ri_stream.progress import Progress, silent
from ri_stream.query.phrases import has_own_row, term_row
from ri_stream.snapshot.reader import Snapshot
from ri_stream.snapshot.vectors import UnknownWord, WordVectors
from ri_stream.store.store import Store
from ri_stream.text.tokens import Tokenizer, join_phrase

Kind = Literal["exact", "estimated", "composed", "live", "guess"]
# These only separate words, so leaving them out changes no query.
SEPARATORS = re.compile(r"[\s\-‐]+")
# A word is common if it has this count, and this share of all tokens.
COMMON_COUNT = 1000
COMMON_SHARE = 1e-3


@dataclass(frozen=True)
class Term:
    query: str  # as it was typed
    term: str  # as it was used
    dropped: list[str]  # unknown words, and characters that the tokeniser leaves out
    kind: Kind
    count: int | None


@dataclass(frozen=True)
class Resolved:
    term: Term
    vector: F32
    words: list[str]  # the term's, as they are stored


@dataclass(frozen=True)
class _Found:
    words: list[str]
    kind: Kind
    count: int | None
    vector: F32


def resolve(
    vectors: WordVectors, text: str, store: Store | None = None, *, guess: bool = False
) -> Resolved:
    """With an index, a word that is newer than the snapshot gets a vector from its row."""
    try:
        return _resolve(vectors, text, store)
    except UnknownWord:
        guessed = _guesses(vectors, [text])[0] if guess else None
        if guessed is None:
            raise
        return guessed


def resolve_all(
    vectors: WordVectors,
    texts: Sequence[str],
    store: Store | None = None,
    *,
    guess: bool = False,
    progress: Progress = silent,
) -> list[Resolved | None]:
    """`resolve` for each text, with None for one that has no vector."""
    found: dict[str, Resolved | None] = dict.fromkeys(texts)
    for done, text in enumerate(found):
        progress("Looking up words", done, len(found))
        with contextlib.suppress(UnknownWord):
            found[text] = _resolve(vectors, text, store)
    unknown = [text for text, resolved in found.items() if resolved is None]
    if guess and unknown:
        found.update(zip(unknown, _guesses(vectors, unknown), strict=True))
    return [found[text] for text in texts]


def dropped_characters(tokenizer: Tokenizer | None, text: str, tokens: Sequence[str]) -> list[str]:
    """What is left of a query without its tokens, such as the "++" of "C++"."""
    if tokenizer is None:
        return []
    rest = tokenizer.normalize(text)
    dropped = []
    for token in tokens:
        if token not in rest:  # the tokeniser has respelt it, so the text cannot be compared
            return []
        skipped, _, rest = rest.partition(token)
        dropped.append(skipped)
    return [piece for piece in SEPARATORS.split(" ".join([*dropped, rest])) if piece]


def _resolve(vectors: WordVectors, text: str, store: Store | None) -> Resolved:
    tokens = vectors.tokens(text)
    dropped = dropped_characters(vectors.tokenizer, text, tokens)
    found = None
    if len(tokens) == 1:
        found = _word(vectors, text, tokens[0], store)
    elif tokens and isinstance(vectors, Snapshot):
        found = _phrase(vectors, tokens, store)
    if found is None:
        known = [token for token in tokens if token in vectors]
        if not known:
            reason = "None of its words has one." if tokens else "It holds no word."
            raise UnknownWord(text, vectors, reason)
        dropped += [token for token in dict.fromkeys(tokens) if token not in vectors]
        if len(known) == 1:
            found = _word(vectors, text, known[0], store)
        else:
            found = _Found(known, "composed", None, vectors.compose(known))
    term = Term(text, join_phrase(found.words), dropped, found.kind, found.count)
    return Resolved(term, found.vector, found.words)


def _word(vectors: WordVectors, text: str, token: str, store: Store | None) -> _Found:
    at = vectors.index_of(token)
    if at is not None:
        count = None if vectors.counts is None else int(vectors.counts[at])
        return _Found([vectors.index_to_key[at]], "exact", count, vectors.rows([at])[0])
    # A snapshot that was copied in may have other index vectors than the index.
    if not isinstance(vectors, Snapshot) or store is None or store.settings != vectors.settings:
        raise UnknownWord(text, vectors)
    with store.read() as state:
        row = state.row(token)
    count = int(row.counts[0]) if row else 0
    if row is None or count < vectors.min_count:
        reason = f"Its count is {count}, and a word needs {vectors.min_count}."
        raise UnknownWord(text, vectors, reason)
    # Where the contexts are samples, those of a new word are new too, and match only by chance.
    vector = vectors.place(row) if vectors.settings.window else None
    if vector is None or not vector.any():
        reason = "The snapshot knows none of its contexts. Wait for the next one."
        raise UnknownWord(text, vectors, reason)
    return _Found([token], "live", count, vector)


def _phrase(snapshot: Snapshot, tokens: list[str], store: Store | None) -> _Found | None:
    """One of the snapshot's phrases, or else one that the index has seen often enough."""
    phrases = snapshot.phrases
    at = phrases.find(tokens)
    if at is not None:
        kind: Kind = "exact" if phrases.exact[at] else "estimated"
        return _Found(tokens, kind, int(phrases.counts[at]), snapshot.phrase_vectors[at])
    if store is None or store.settings != snapshot.settings or not snapshot.settings.window:
        return None
    is_exact = has_own_row(store.settings, tokens)
    # The rows of common words overlap whatever they mean together, and are slow to read.
    rarest = min(snapshot.count_of([token]) for token in tokens)
    if not is_exact and rarest > max(COMMON_COUNT, COMMON_SHARE * snapshot.info.tokens):
        return None
    with store.read() as state:
        row = term_row(state, tokens)
    if row is None or row.counts[0] < snapshot.min_count:
        return None
    vector = snapshot.place(row)
    if not vector.any():
        return None
    return _Found(tokens, "live" if is_exact else "estimated", int(row.counts[0]), vector)


def _guesses(vectors: WordVectors, texts: Sequence[str]) -> list[Resolved | None]:
    if not isinstance(vectors, Snapshot):
        return [None] * len(texts)
    found: list[Resolved | None] = []
    for text, vector in zip(texts, vectors.guess_all(texts), strict=True):
        token = vectors.token(text)
        dropped = dropped_characters(vectors.tokenizer, text, [token])
        term = Term(text, token, dropped, "guess", None)
        found.append(Resolved(term, vector, [token]) if vector.any() else None)
    return found
