"""Finds the occurrences of an index's listed phrases in a batch of tokens."""

import functools
from dataclasses import dataclass

import numpy as np

from ri_stream.native.arrays import I32, I64
from ri_stream.sums.rows import PHRASE_PREFIX
from ri_stream.text.vocabulary import Vocabulary


@dataclass(frozen=True)
class PhraseList:
    vocabulary: Vocabulary  # the key of each phrase's row, and the phrases' words
    words: I32  # a line of ids in that vocabulary for each phrase, filled up with 0
    lengths: I64

    @staticmethod
    @functools.lru_cache(4)
    def of(phrases: tuple[str, ...]) -> "PhraseList":
        split = [phrase.split(" ") for phrase in phrases]
        keys = [PHRASE_PREFIX + phrase for phrase in phrases]
        terms = dict.fromkeys(["", *keys, *(word for words in split for word in words)])
        ids = {term: at for at, term in enumerate(terms)}
        lengths = np.array([len(words) for words in split], np.int64)
        table = np.zeros((len(split), lengths.max(initial=0)), np.int32)
        for line, words in zip(table, split, strict=True):
            line[: len(words)] = [ids[word] for word in words]
        vocabulary = Vocabulary.of("".join(term + "\n" for term in terms).encode())
        return PhraseList(vocabulary, table, lengths)

    def find(self, tokens: I32, new_ids: I32, size: int) -> tuple[I64, I64]:
        """The phrase and the first position of each occurrence, sorted by both.

        `tokens` end with a 0. Their ids are below `size`, and `new_ids` maps this list's to them.
        All occurrences walk down a trie of the phrases together, a word at a time.
        """
        none = np.empty(0, np.int64)
        if not len(self.words):
            return none, none
        words, found = new_ids[self.words], []
        is_first = np.zeros(size, bool)
        is_first[words[:, 0]] = True
        positions = np.flatnonzero(is_first[tokens])
        states, nodes = tokens[positions].astype(np.int64), words[:, 0].astype(np.int64)
        phrases = np.arange(len(words))
        for depth in range(1, words.shape[1]):
            edges, nodes = np.unique(nodes * size + words[phrases, depth], return_inverse=True)
            steps = states * size + tokens[positions + depth]
            states = np.minimum(np.searchsorted(edges, steps), len(edges) - 1)
            goes_on = edges[states] == steps
            positions, states = positions[goes_on], states[goes_on]
            is_whole = self.lengths[phrases] == depth + 1
            ending = np.full(len(edges), -1)
            ending[nodes[is_whole]] = phrases[is_whole]
            found.append(np.stack([ending[states], positions])[:, ending[states] >= 0])
            phrases, nodes = phrases[~is_whole], nodes[~is_whole]
        which, positions = np.concatenate(found, axis=1)
        order = np.argsort(which, kind="stable")
        return which[order], positions[order]
