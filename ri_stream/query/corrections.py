"""What a text with a typing error may have been meant to be."""

import itertools

from ri_stream.snapshot.reader import Snapshot
from ri_stream.store.state import State
from ri_stream.text.tokens import join_phrase

# Each costs a pass over the vocabulary. Further unknown words stay as they were typed.
MAX_CORRECTED_WORDS = 4


def corrected_texts(snapshot: Snapshot, state: State | None, text: str, n: int) -> list[str]:
    """The best first. A word that the index has seen is no error, though it may have no vector."""
    words = snapshot.tokens(text)
    unknown = [word for word in dict.fromkeys(words) if word not in snapshot]
    if state is not None and unknown:
        unknown = list(itertools.compress(unknown, state.counts_of(unknown) == 0))
    spellings = {word: snapshot.close_spellings(word, n) for word in unknown[:MAX_CORRECTED_WORDS]}
    spellings = {word: close for word, close in spellings.items() if close}
    if not spellings:
        return []
    texts = []
    for choice in itertools.islice(itertools.product(*spellings.values()), n):
        replacements = dict(zip(spellings, choice, strict=True))
        texts.append(join_phrase([replacements.get(word, word) for word in words]))
    return texts
