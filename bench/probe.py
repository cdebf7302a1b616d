"""A linear probe that owes nothing to the product, to judge its erasers by."""

import numpy as np
from sklearn.metrics import balanced_accuracy_score
from sklearn.svm import LinearSVC
from sklearn.utils.class_weight import compute_sample_weight

from bench.vectors import Array


def balanced_accuracy(rows: Array, labels: Array) -> float:
    """Fit on the even rows and score on the odd ones. Classes weigh the same, so chance is one over their number."""
    rows = rows - np.median(rows[:1024], axis=0)
    # Far rows weigh less. Otherwise heavy tails swamp the squared loss, and a failed probe would pass for erasure.
    squares = np.square(rows[::2]).sum(axis=1)
    weights = np.median(squares) / squares.clip(np.median(squares)) * compute_sample_weight("balanced", labels[::2])
    probe = LinearSVC(dual=False).fit(rows[::2], labels[::2], sample_weight=weights)
    return float(balanced_accuracy_score(labels[1::2], probe.predict(rows[1::2])))
