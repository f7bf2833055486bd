"""Finds the occurrences of an index's listed phrases in a batch of tokens."""

import functools
from dataclasses import dataclass

import numpy as np

from ri_stream.native.arrays import I32, I64
from ri_stream.sums.rows import PHRASE_PREFIX
from ri_stream.text.vocabulary import Vocabulary

NO_PHRASE = -1


@dataclass(frozen=True)
class PhraseList:
    vocabulary: Vocabulary  # the key of each phrase's row, and the phrases' words
    words: I32  # a line of ids in that vocabulary for each phrase, filled up with 0
    lengths: I64

    @staticmethod
    @functools.lru_cache(4)
    def of(phrases: tuple[str, ...]) -> "PhraseList":
        phrase_words = [phrase.split(" ") for phrase in phrases]
        ids = {"": 0}
        for phrase in phrases:
            ids[PHRASE_PREFIX + phrase] = len(ids)
        lengths = np.array([len(words) for words in phrase_words], np.int64)
        table = np.zeros((len(phrases), lengths.max(initial=0)), np.int32)
        for number, words in enumerate(phrase_words):
            table[number, : len(words)] = [ids.setdefault(word, len(ids)) for word in words]
        vocabulary = Vocabulary.of("".join(term + "\n" for term in ids).encode())
        return PhraseList(vocabulary, table, lengths)

    def find(self, tokens: I32, new_ids: I32, size: int) -> tuple[I64, I64]:
        """The phrase and the first position of each occurrence, sorted by both.

        `tokens` end with a 0. Their ids are below `size`, and `new_ids` maps this list's to them.

        All candidates walk down a trie of the phrases together, a word at a time. The trie is
        built a level at a time. An edge is the number `node * size + word`, and its rank among the
        level's edges is the node that it leads to.
        """
        if not len(self.words):
            return np.empty(0, np.int64), np.empty(0, np.int64)
        words = new_ids[self.words]
        # The phrases that are long enough for the next level, and the node that each has reached.
        phrases = np.arange(len(words))
        phrase_nodes = words[:, 0].astype(np.int64)
        # The same for the places in the text where a phrase may begin.
        is_first_word = np.zeros(size, bool)
        is_first_word[words[:, 0]] = True
        positions = np.flatnonzero(is_first_word[tokens])
        text_nodes = tokens[positions].astype(np.int64)

        found_phrases = []
        found_positions = []
        for depth in range(1, words.shape[1]):
            phrase_edges = phrase_nodes * size + words[phrases, depth]
            edges, phrase_nodes = np.unique(phrase_edges, return_inverse=True)

            text_edges = text_nodes * size + tokens[positions + depth]
            text_nodes = np.minimum(np.searchsorted(edges, text_edges), len(edges) - 1)
            is_in_trie = edges[text_nodes] == text_edges
            positions = positions[is_in_trie]
            text_nodes = text_nodes[is_in_trie]

            ends_here = self.lengths[phrases] == depth + 1
            phrase_at_node = np.full(len(edges), NO_PHRASE)
            phrase_at_node[phrase_nodes[ends_here]] = phrases[ends_here]
            matched = phrase_at_node[text_nodes]
            is_match = matched != NO_PHRASE
            found_phrases.append(matched[is_match])
            found_positions.append(positions[is_match])

            phrases = phrases[~ends_here]
            phrase_nodes = phrase_nodes[~ends_here]

        all_phrases = np.concatenate(found_phrases)
        all_positions = np.concatenate(found_positions)
        order = np.argsort(all_phrases, kind="stable")
        return all_phrases[order], all_positions[order]
