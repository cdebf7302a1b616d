"""The data of the study. A case draws rows to fit an eraser on, and fresh rows to probe it with."""

import gzip
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache, partial

import numpy as np
from numpy.random import Generator

from bench.config import GLOVE, GLOVE_LABELS, shared
from bench.vectors import Array

DIMENSIONS = 300
SEPARATION = 6


@dataclass(frozen=True)
class Sample:
    rows: Array
    labels: Array


Draw = Callable[[Generator, int], Sample]
"""Draws about that many rows of each class."""


def gaussians(random: Generator, size: int, minority: float = 0.5) -> Sample:
    """Two unit Gaussians, apart along the first axis."""
    ones = round(2 * size * minority)
    labels = random.permutation(np.repeat([0, 1], [2 * size - ones, ones]))
    rows = random.standard_normal((len(labels), DIMENSIONS), np.float32)
    rows[:, 0] += SEPARATION * (labels - 0.5)
    return Sample(rows, labels)


def moved(random: Generator, size: int, share: float, distance: float, minority: float = 0.5) -> Sample:
    """Those Gaussians, with a share of one class moved along the second axis."""
    sample = gaussians(random, size, minority)
    members = np.flatnonzero(sample.labels == 1)
    sample.rows[random.choice(members, round(share * len(members)), replace=False), 1] += distance
    return sample


def log_normal(random: Generator, size: int) -> Sample:
    """Every column is log-normal. In one class, 30 are more spread out and another 30 have a higher median."""
    labels = random.permutation(np.repeat([0, 1], size))
    logs = random.standard_normal((len(labels), DIMENSIONS), np.float32)
    logs[labels == 1, :30] *= 1.5
    logs[labels == 1, 30:60] += 1
    return Sample(np.exp(logs), labels)


def student(random: Generator, size: int, freedom: float) -> Sample:
    """Multivariate t in place of the Gaussians. With one degree of freedom it has no mean."""
    labels = random.permutation(np.repeat([0, 1], size))
    rows = random.standard_normal((len(labels), DIMENSIONS), np.float32)
    rows /= np.sqrt(random.chisquare(freedom, (len(labels), 1)) / freedom)
    rows[:, 0] += SEPARATION * (labels - 0.5)
    return Sample(rows, labels)


def synthetic(draw: Draw, fresh: Draw | None = None) -> Callable[[Generator, int], tuple[Sample, Sample, Sample]]:
    return lambda random, size: (draw(random, size), draw(random, size * 3 // 7), (fresh or draw)(random, 2 * size))


@cache
def glove_rows() -> Sample:
    lines = shared(GLOVE_LABELS).read_text(encoding="utf-8").splitlines()[1:]
    labels = dict(line.split("\t")[:2] for line in lines)
    with gzip.open(shared(GLOVE), "rt", encoding="utf-8") as file:
        found = [(token, rest) for token, _, rest in (line.partition(" ") for line in file) if token in labels]
    return Sample(np.loadtxt([rest for _, rest in found], np.float32), np.array([labels[token] for token, _ in found]))


def glove(random: Generator, _size: int) -> tuple[Sample, Sample, Sample]:
    """The reference labels, split afresh for each seed into 49%, 21% and 30%."""
    whole = glove_rows()
    count = len(whole.labels)
    parts = np.split(random.permutation(count), [count * 49 // 100, count * 70 // 100])
    train, dev, fresh = (Sample(whole.rows[part], whole.labels[part]) for part in parts)
    return train, dev, fresh


# Each gives train, dev and fresh rows. Outliers are contamination, so fresh rows have none; a mixture's parts are real.
CASES = {
    "Gaussian, no outliers": synthetic(gaussians),
    **{
        f"{share:.0%} outliers in one class": synthetic(partial(moved, share=share, distance=100), fresh=gaussians)
        for share in (0.05, 0.1, 0.2)
    },
    "Log-normal": synthetic(log_normal),
    "Heavy tails: t, 3 degrees of freedom": synthetic(partial(student, freedom=3)),
    "Heavy tails: Cauchy": synthetic(partial(student, freedom=1)),
    "Mixture: one class in two parts, 70:30": synthetic(partial(moved, share=0.3, distance=12)),
    "Imbalance, 95:5": synthetic(partial(gaussians, minority=0.05)),
    "Imbalance, 95:5, 10% outliers in the minority": synthetic(
        partial(moved, share=0.1, distance=100, minority=0.05), fresh=partial(gaussians, minority=0.05)
    ),
    "GloVe, three classes (chance is 0.33)": glove,
}
