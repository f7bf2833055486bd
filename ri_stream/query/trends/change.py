"""Scores how far each word's use differs between two bodies of text, beyond chance.

There are two measures, with different false alarms, so a word must stand out in both:
- its sums with the most frequent context words, by a chi-square statistic;
- its cosines with the frequent words, which no rotation of the vectors changes.
Words come in bursts, so neither follows a textbook distribution. Each is compared with its spread
among words of about the same frequency.
"""

from dataclasses import dataclass

import numpy as np

from ri_stream.native.arrays import F32, F64, I64
from ri_stream.snapshot.linalg.dense import normalize, spans
from ri_stream.sums.settings import Settings

ANCHORS = 2_000
DIRECTIONS = 100
MAX_WIDTH = 300
PEERS = 400
MIN_PEERS = 30
HALF_TRUSTED_COUNT = 100
# A cell with fewer occurrences than about this has less weight in the chi-square.
SMOOTHING_OCCURRENCES = 15

# With many more occurrences than this, a trivial difference would be significant, and so would the
# rounding of the stored sums. From here on the statistic measures the size of a difference.
SATURATION_COUNT = 10_000

# Scores are in robust standard deviations.
MIN_SCORE = 3.2
MIN_CONTEXT_SCORE = 1.5
# By chance the typical chi-square is 1. Well above that, the two texts differ throughout, as those
# of two centuries do. The spread among peers is then change and not noise, so the bar is lowered.
TYPICAL_CHI_SQUARES = (1.2, 1.7)
STRICTNESS = (1.0, 0.4)  # the bar's factor at each of those
# Where one text holds the other, chance differences are near zero, and being above them means
# little. These are the lowest levels and spread that a word is compared with.
MIN_CHI_SQUARE = 0.2
MIN_DISTANCE = 0.05
MIN_SPREAD = 0.1
MIN_DISTANCE_WITHOUT_CONTEXTS = 0.28

# In one word's history: the occurrences on each side of a change, and its size over the noise.
MIN_SEGMENT_COUNT = 40
MIN_CHANGE_RATIO = 2.5

# A normal distribution's standard deviation, over its median absolute deviation.
DEVIATIONS_PER_MAD = 1.4826


@dataclass(frozen=True)
class Usage:
    """How one of the two texts uses a list of words. The most frequent come first."""

    counts: I64
    vectors: F32
    contexts: F32 | None  # words x contexts; None where the sums are not counts


def change_scores(before: Usage, after: Usage, settings: Settings) -> F32:
    """Each word's score, or 0 if its difference is within the noise."""
    counts = 2 / (1 / before.counts + 1 / after.counts)  # their harmonic mean
    trust = np.sqrt(counts / (counts + HALF_TRUSTED_COUNT))
    distances = _profile_distances(before.vectors, after.vectors)
    scores = trust * _beyond_peers(distances, MIN_DISTANCE)
    if before.contexts is None or after.contexts is None:
        is_listed = (scores > MIN_SCORE) & (distances > MIN_DISTANCE_WITHOUT_CONTEXTS)
    else:
        statistics = _context_statistics(before, after, before.contexts, after.contexts, settings)
        context_scores = trust * _beyond_peers(statistics, MIN_CHI_SQUARE)
        strictness = np.interp(np.median(statistics), TYPICAL_CHI_SQUARES, STRICTNESS)
        is_listed = (scores > 0) & (context_scores > strictness * MIN_CONTEXT_SCORE)
        scores = (scores + context_scores) / 2
        is_listed &= scores > strictness * MIN_SCORE
    return np.where(is_listed, scores, 0).astype(np.float32)


def change_points(counts: I64, sums: F32, settings: Settings) -> list[int]:
    """Where one word's use changes, by binary segmentation.

    It has these counts and context sums in consecutive stretches of time. The two sides of a cut
    must differ more than stretches that follow each other do.
    """
    if len(counts) < 2:
        return []
    steps = _step_statistics(counts, sums, settings)
    statistics = _cut_statistics(counts, sums, settings)
    best = int(statistics.argmax())
    other_steps = np.delete(steps, best)
    noise = 1.0
    if len(other_steps):
        noise = max(float(np.median(other_steps)), noise)
    if statistics[best] < MIN_CHANGE_RATIO * noise:
        return []
    cut = best + 1
    earlier = change_points(counts[:cut], sums[:cut], settings)
    later = change_points(counts[cut:], sums[cut:], settings)
    return [*earlier, cut, *(cut + at for at in later)]


def _step_statistics(counts: I64, sums: F32, settings: Settings) -> F32:
    """How much each stretch differs from the next."""
    shares = counts[:-1] / (counts[:-1] + counts[1:])
    return chi_square(sums[:-1], sums[1:], _as_column(shares), settings)


def _cut_statistics(counts: I64, sums: F32, settings: Settings) -> F32:
    """How much all before each cut differs from all after it, or 0 if a side is too small."""
    running_sums = np.cumsum(sums, axis=0)
    sums_before = running_sums[:-1]
    sums_after = running_sums[-1] - sums_before
    total = counts.sum()
    counts_before = np.cumsum(counts)[:-1]
    counts_after = total - counts_before
    statistics = chi_square(sums_before, sums_after, _as_column(counts_before / total), settings)
    statistics[np.minimum(counts_before, counts_after) < MIN_SEGMENT_COUNT] = 0
    return statistics


def _as_column(values: F64) -> F32:
    return values.astype(np.float32)[:, None]


def sharpened(vectors: F32) -> F32:
    """Stresses the main directions. The fine ones that good vectors need are noise here."""
    if len(vectors) < 5 * DIRECTIONS:  # With so few words, the main directions are noise too.
        return vectors
    vectors = _centred(vectors)
    if vectors.shape[1] > MAX_WIDTH:
        # One step of power iteration narrows the vectors, and keeps their main directions.
        anchors = vectors[:ANCHORS]
        sketch = anchors.T @ (anchors @ anchors[:MAX_WIDTH].T)
        basis, _ = np.linalg.qr(sketch)
        vectors = vectors @ basis
    anchors = vectors[:ANCHORS]
    variances, axes = np.linalg.eigh(anchors.T @ anchors)  # the largest come last
    weighted_axes: F32 = axes * np.sqrt(np.maximum(variances, 0))
    return vectors @ weighted_axes[:, -DIRECTIONS:]


def chi_square(first: F32, second: F32, share: F32 | float, settings: Settings) -> F32:
    """The mean chi-square of the cells along the last axis, which is about 1 by chance.

    `share` is the part of the two sums that the first is expected to have.
    """
    # A cell adds up weights, so its variance is a multiple of its mean.
    weights = np.array(settings.weights or [1])
    dispersion = float(weights @ weights / weights.sum())
    sizes = np.abs(first) + np.abs(second)
    smoothed = sizes + SMOOTHING_OCCURRENCES * dispersion
    deviations = first * (1 - share) - second * share
    squares = np.square(deviations) / (smoothed * share * (1 - share))
    cells = np.maximum((sizes / smoothed).sum(axis=-1), 1)
    statistics: F32 = squares.sum(axis=-1) / (dispersion * cells)
    return statistics


def _context_statistics(before: Usage, after: Usage, old: F32, new: F32, settings: Settings) -> F32:
    # A context that has become more common with all words is no change of any one of them.
    old_rates = (old.sum(axis=0) + 1) / np.float32(before.counts.sum())
    new_rates = (new.sum(axis=0) + 1) / np.float32(after.counts.sum())
    ratios = _as_column(after.counts / before.counts)
    parts = []
    for block in spans(*old.shape):
        shares = 1 / (1 + ratios[block] * new_rates / old_rates)
        parts.append(chi_square(old[block], new[block], shares, settings))
    saturation = 1 + np.minimum(before.counts, after.counts) / SATURATION_COUNT
    statistics: F32 = (np.concatenate(parts) / saturation).astype(np.float32)
    return statistics


def _centred(vectors: F32) -> F32:
    """Not brought back to length 1, which would magnify the noise of words near the mean."""
    vectors = normalize(vectors)
    centred: F32 = vectors - vectors.mean(axis=0)
    return centred


def _profile_distances(before: F32, after: F32) -> F32:
    """How far each word's cosines with the anchors differ: about 1 for unrelated words."""
    old = _centred(before)
    new = _centred(after)
    old_squares = _profile_products(old, old)
    new_squares = _profile_products(new, new)
    products = _profile_products(old, new)
    # In units of the anchors' own cosines, so that a lower rank or more text is no change.
    old_unit = max(old_squares[:ANCHORS].mean(), 1e-12)
    new_unit = max(new_squares[:ANCHORS].mean(), 1e-12)
    lengths = old_squares / old_unit + new_squares / new_unit
    squares = lengths - 2 * products / np.sqrt(old_unit * new_unit)
    distances: F32 = np.sqrt(np.maximum(squares / 2, 0))
    return distances


def _profile_products(one: F32, other: F32) -> F32:
    """For each word, the dot product of its two lists of cosines with the anchors."""
    # Multiplying in this order avoids the matrix of all words by all anchors.
    anchor_products = one[:ANCHORS].T @ other[:ANCHORS]
    products: F32 = ((one @ anchor_products) * other).sum(axis=1)
    return products


def _beyond_peers(values: F32, floor: float) -> F64:
    """Robust z-scores of the logarithms, among words that are next to each other in frequency."""
    logs = np.log(np.maximum(values, floor / 100))
    places = np.arange(len(values))
    band_size = min(max(len(values) // 8, MIN_PEERS), PEERS)
    bands = np.array_split(places, max(1, len(values) // band_size))
    middles = [band.mean() for band in bands]
    medians = [np.median(logs[band]) for band in bands]
    levels = np.interp(places, middles, medians)
    # Real changes would inflate a standard deviation, but not the median absolute one.
    residuals = np.abs(logs - levels)
    deviations = [DEVIATIONS_PER_MAD * np.median(residuals[band]) for band in bands]
    spreads = np.maximum(np.interp(places, middles, deviations), MIN_SPREAD)
    scores: F64 = (logs - np.maximum(levels, np.log(floor))) / spreads
    return scores
