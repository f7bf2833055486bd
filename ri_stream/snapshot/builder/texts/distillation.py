"""Fits rows for terms whose sums imitate a teacher's vectors of the sample's passages.

A word starts from the teacher's vectors of its word pieces, each encoded alone. A regression on
the passages then adds what the word, or the pair, means in this collection.
"""

import functools
import string
from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from ri_stream.native.arrays import F32, I64
from ri_stream.snapshot.builder.context import Build
from ri_stream.snapshot.builder.texts.cache import PASSAGES, PIECES, TeacherCache
from ri_stream.snapshot.builder.texts.ridge import ridge
from ri_stream.snapshot.builder.texts.sample import PassageSample, TermRows, features
from ri_stream.snapshot.builder.texts.vocabulary import TableWords
from ri_stream.snapshot.linalg.sparse import Quantized, multiply
from ri_stream.snapshot.linalg.svd import principal_axes
from ri_stream.snapshot.texts.pieces import CONTINUATION, Speller
from ri_stream.snapshot.texts.weights import rarity
from ri_stream.teacher.model import Teacher, WordPiece
from ri_stream.text.tokens import STORED, join_phrase

# These bound the teacher's work. The first counts its own tokens.
MAX_TEACHER_TOKENS = 350_000
MAX_PIECES = 30_000
MAX_DIMENSIONS = 384  # a wider teacher is reduced to its main directions
ALPHABET_WORDS = 10_000
# The mean of a few passages is mostly their own meaning, so that of the pieces counts as so many.
PRIOR_PASSAGES = 20
MIN_PRIOR_SCALE = 0.05
MAX_WHITENING = 0.55
MIN_RELATIVE_STRENGTH = 0.5  # a direction that is weaker, beside the mean, is not raised further
PENALTY = 0.6
STEPS = 8


@dataclass(frozen=True)
class Distilled:
    rows: TermRows
    speller: Speller
    piece_rows: F32  # they spell a word that the index has never seen


def distil(teacher: Teacher, sample: PassageSample, words: TableWords, build: Build) -> Distilled:
    cache = TeacherCache(build.teacher_cache)
    speller, pieces = _encode_pieces(teacher, words, cache, build)
    targets = _encode_passages(teacher, sample, cache, build)
    build.progress("Fitting the table to the teacher", 0, None)
    pieces, targets = _centred(speller, pieces, targets)
    axes = _whitening_axes(pieces, targets, MAX_WHITENING * sample.long_share)
    pieces = pieces @ axes
    targets = targets @ axes
    width = pieces.shape[1]
    stored_pieces = Quantized.of(pieces)
    weights = rarity(words.counts, words.tokens)

    def prior(terms: I64) -> F32:
        is_word = terms < len(words.words)
        spelt = speller.spell([words.words[at] for at in terms[is_word].tolist()])
        rows = np.zeros((len(terms), width), np.float32)
        rows[is_word] = weights[terms[is_word], None] * multiply(spelt, stored_pieces, width)
        return rows

    matrix, lengths = features(sample, len(targets))
    predicted = sample.sums(prior, width)[: len(targets)] / np.maximum(lengths, 1e-9)[:, None]
    best_scale = float(np.vdot(predicted, targets) / (np.vdot(predicted, predicted) + 1e-9))
    scale = np.float32(max(best_scale, MIN_PRIOR_SCALE))
    targets -= scale * predicted
    del predicted
    learnt = ridge(matrix, targets, PENALTY, STEPS, build.scratch)
    learnt *= sample.weights[:, None]
    correction = sample.rows_by_term(Quantized.of(learnt))

    def rows(terms: I64) -> F32:
        return scale * prior(terms) + correction(terms)

    pieces *= scale * rarity(np.ones(1, np.int64), words.tokens)
    return Distilled(rows, speller, pieces)


def _encode_pieces(
    teacher: Teacher, words: TableWords, cache: TeacherCache, build: Build
) -> tuple[Speller, F32]:
    pieces = _choose_pieces(teacher.word_pieces(), words.words)
    ids = np.array([piece.id for piece in pieces], np.int64)
    report = functools.partial(build.progress, "Asking the teacher for its word pieces")

    def encode(indexes: I64) -> F32:
        return teacher.encode_ids(teacher.alone(ids[indexes].tolist()), report)

    vectors = cache.vectors(teacher.fingerprint, PIECES, ids, np.zeros_like(ids), encode)
    names = [piece.text if piece.starts_word else CONTINUATION + piece.text for piece in pieces]
    return Speller(names), vectors


def _choose_pieces(pieces: list[WordPiece], words: list[str]) -> list[WordPiece]:
    """A multilingual model has too many. Those in the index's own script stay."""
    if len(pieces) > MAX_PIECES:
        alphabet = set(string.ascii_lowercase + string.digits).union(*words[:ALPHABET_WORDS])
        pieces = [piece for piece in pieces if alphabet.issuperset(piece.text)]
    # Single characters spell what nothing else does. Of the others, the frequent come first.
    return sorted(pieces, key=lambda piece: (len(piece.text) > 1, piece.id))[:MAX_PIECES]


def _encode_passages(
    teacher: Teacher, sample: PassageSample, cache: TeacherCache, build: Build
) -> F32:
    """The vectors of the sample's first passages, as many as the teacher has time for."""
    token_ids = _affordable(teacher, sample.passages)
    chosen = slice(len(token_ids))
    report = functools.partial(build.progress, "Asking the teacher about the documents")

    def encode(indexes: I64) -> F32:
        return teacher.encode_ids([token_ids[at] for at in indexes.tolist()], report)

    keys = sample.keys[chosen]
    documents = sample.document_hashes[chosen]
    return cache.vectors(teacher.fingerprint, PASSAGES, keys, documents, encode)


def _affordable(teacher: Teacher, passages: Iterable[bytes]) -> list[list[int]]:
    token_ids: list[list[int]] = []
    spent = 0
    for passage in passages:
        ids = teacher.token_ids(join_phrase(STORED.words(passage)))
        spent += len(ids)
        if spent > MAX_TEACHER_TOKENS:
            break
        token_ids.append(ids)
    return token_ids


def _centred(speller: Speller, pieces: F32, targets: F32) -> tuple[F32, F32]:
    """What all passages share tells none apart. The same holds for each kind of piece."""
    total = targets.sum(axis=0) + PRIOR_PASSAGES * pieces.mean(axis=0)
    targets -= total / (len(targets) + PRIOR_PASSAGES)
    continues = np.array([piece.startswith(CONTINUATION) for piece in speller.pieces])
    for is_of_kind in (continues, ~continues):
        if is_of_kind.any():
            pieces[is_of_kind] -= pieces[is_of_kind].mean(axis=0)
    return pieces, targets


def _whitening_axes(pieces: F32, targets: F32, exponent: float) -> F32:
    """The teacher's main directions, each divided by a power of its strength.

    In the sum over a long document the strong directions add up, and would drown the others.
    """
    # The pieces keep a direction that a few passages happen to lack.
    piece_weight = np.float32(np.sqrt(PRIOR_PASSAGES / len(pieces)))
    strengths, axes = principal_axes(
        [piece_weight * pieces, targets], pieces.shape[1], MAX_DIMENSIONS
    )
    strengths = np.maximum(strengths / strengths.mean(), MIN_RELATIVE_STRENGTH)
    scaled_axes: F32 = axes * strengths ** np.float32(-exponent)
    return scaled_axes
