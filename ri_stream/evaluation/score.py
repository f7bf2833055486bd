"""A test's result, and the statistics behind it. Intervals are at 95%."""

import dataclasses
import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from ri_stream.native.arrays import F64

Z = 1.959964  # 95% of a normal distribution is within so many standard deviations
RESAMPLES = 2_000


@dataclass(frozen=True)
class EvaluationScore:
    name: str
    kind: str
    score: float | None  # over the covered items; None if they are too few to give one
    covered: int
    total: int
    interval: tuple[float, float] | None = None
    overall: float | None = None  # with every uncovered item wrong; ρ has none
    parts: list["EvaluationScore"] = field(default_factory=list)

    def as_dict(self) -> dict[str, Any]:
        return dataclasses.asdict(self)


def accuracy(name: str, kind: str, answers: Sequence[bool | None]) -> EvaluationScore:
    """The share of right answers, with Wilson's interval. None is an uncovered question."""
    total = len(answers)
    right = answers.count(True)
    covered = total - answers.count(None)
    if not covered:
        return EvaluationScore(name, kind, None, 0, total, overall=0.0)
    middle = (right + Z**2 / 2) / (covered + Z**2)
    margin = Z * math.sqrt(right * (covered - right) / covered + Z**2 / 4) / (covered + Z**2)
    interval = (max(middle - margin, 0.0), min(middle + margin, 1.0))
    return EvaluationScore(name, kind, right / covered, covered, total, interval, right / total)


def correlation(name: str, kind: str, ours: F64, theirs: F64, total: int) -> EvaluationScore:
    """Spearman's ρ. The interval is Fisher's, with the variance (1 + ρ²/2) / (n - 3)."""
    covered = len(ours)
    if covered < 3 or np.ptp(ours) == 0 or np.ptp(theirs) == 0:
        return EvaluationScore(name, kind, None, covered, total)
    rho = float(np.corrcoef(_ranks(ours), _ranks(theirs))[0, 1])
    if covered == 3 or math.isclose(abs(rho), 1):
        return EvaluationScore(name, kind, rho, covered, total)
    middle = math.atanh(rho)
    margin = Z * math.sqrt((1 + rho**2 / 2) / (covered - 3))
    interval = (math.tanh(middle - margin), math.tanh(middle + margin))
    return EvaluationScore(name, kind, rho, covered, total, interval)


def mean(name: str, kind: str, values: Sequence[float], total: int) -> EvaluationScore:
    """The mean of the covered items' values, with a seeded bootstrap's interval."""
    covered = len(values)
    if not covered:
        return EvaluationScore(name, kind, None, 0, total, overall=0.0)
    score = sum(values) / covered
    overall = sum(values) / total
    interval = _bootstrap_interval(np.array(values)) if covered > 1 else None
    return EvaluationScore(name, kind, score, covered, total, interval, overall)


def _bootstrap_interval(values: F64) -> tuple[float, float]:
    random = np.random.default_rng(0)
    means = [random.choice(values, len(values)).mean() for _ in range(RESAMPLES)]
    low, high = np.quantile(means, [0.025, 0.975]).tolist()
    return low, high


def _ranks(values: F64) -> F64:
    """Equal values share the mean of their ranks."""
    _, groups, sizes = np.unique(values, return_inverse=True, return_counts=True)
    last_ranks = np.cumsum(sizes)
    mean_ranks: F64 = last_ranks - (sizes - 1) / 2
    return mean_ranks[groups]
