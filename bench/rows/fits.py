"""Rows that are bound by a fit, on three classes: 11,025×300 train rows at full size."""

from collections.abc import Callable

import numpy as np

from bench.measure import Run
from bench.probe import balanced_accuracy
from bench.rows.contest import Contest, Setting, require
from bench.vectors import erase, load_eraser


def inlp(s: Setting) -> Contest:
    """Our whole command against a loop of `LinearSVC` fits: both read the vectors and labels, fit, and write Arrow."""
    source, labels = s.inputs.arrow(), s.inputs.labels()
    job = [
        "debias",
        source,
        "--labels",
        labels,
        "--method",
        "inlp",
        "--rounds",
        20,
        "--metrics",
        "none",
        "--out",
        s.ours,
    ]

    def check(_ours: Run, _theirs: Run) -> None:
        ours, theirs = load_eraser(s.ours, "inlp")["left"], np.load(s.theirs / "basis.npy")
        require(ours.shape == theirs.shape, f"the ranks are {ours.shape[1]} and {theirs.shape[1]}")
        # Late directions are ill-conditioned and liblinear stops early, so spans are compared, not coordinates.
        overlap = np.square(ours.T @ theirs).sum() / ours.shape[1]
        require(overlap >= 0.98, f"the erased subspaces overlap by only {overlap:.4f}")

    return Contest(
        lambda: s.unskew(*job), {"scikit-learn": lambda: s.peer("svm.debias", source, labels, 20, s.theirs)}, check
    )


def tmp(s: Setting) -> Contest:
    """Our `fit tmp` step against the first three rounds of that loop. Neither side's files are timed.

    No peer has a TMP, so the check is that ours hides the labels at least as well, from a probe on unseen rows.
    """

    def check(_ours: Run, _theirs: Run) -> None:
        numbers, labels, splits = s.inputs.labelling
        rows, labels = s.inputs.matrix[numbers[splits != "train"]], labels[splits != "train"]
        basis = np.load(s.theirs / "basis.npy")
        ours = balanced_accuracy(erase(rows, load_eraser(s.ours, "tmp")), labels)
        theirs = balanced_accuracy(rows - rows @ basis @ basis.T, labels)
        noise = 1 / np.sqrt(len(rows) / 2)  # Two standard errors, at most.
        require(ours <= theirs + noise, f"a probe reads {ours:.3f} after TMP and {theirs:.3f} after the peer")

    return Contest(our_fit(s, "tmp"), svm_loop(s, rounds=3), check)


def our_fit(s: Setting, method: str, *flags: object) -> Callable[[], Run]:
    job = ["debias", s.inputs.labelled(), "--label-column", "label", "--split-column", "split", "--metrics", "none"]
    return lambda: s.unskew(*job, "--method", method, *flags, "--out", s.ours).step(f"fit {method}")


def svm_loop(s: Setting, rounds: int) -> dict[str, Callable[[], Run]]:
    source = s.inputs.labelled()
    return {"scikit-learn": lambda: s.peer("svm.fit", source, rounds, s.theirs / "basis.npy")}
