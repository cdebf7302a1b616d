"""The rows for an array in Python. Each side times itself, with its rows already in memory."""

import sys

import numpy as np

from bench.measure import Run, measure
from bench.rows.contest import Contest, Setting, require, require_close
from bench.vectors import SAMPLE_STEP

ROUNDING = 1e-5
# Two routers that each stop at their own tolerance.
SOLVERS = 1e-4


def contest(s: Setting, method: str, dim: int, peer: str, tolerance: float) -> Contest:
    vectors, labels = s.inputs.sentences(dim)
    our_file = s.ours / "sample.npy"
    their_file = s.theirs / "sample.npy"

    def ours() -> Run:
        run = measure(
            [sys.executable, "-m", "bench.in_python", method, vectors, labels, our_file, s.threads], s.threads
        )
        return Run(run.report["seconds"], run.peak_bytes, run.report)

    def check(_ours: Run, _theirs: Run) -> None:
        erased = np.load(our_file)
        require_close("the erased rows", erased, np.load(their_file), tolerance)
        moved = np.abs(erased - np.load(vectors, mmap_mode="r")[::SAMPLE_STEP]).max()
        require(moved > 100 * tolerance, f"the rows moved by only {moved:.3g}, so agreeing shows nothing")

    return Contest(ours, {peer: lambda: s.peer(f"{method}.fit_and_apply", vectors, labels, their_file)}, check)


def leace(s: Setting) -> Contest:
    return contest(s, "leace", 768, "concept-erasure", ROUNDING)


def transport(s: Setting) -> Contest:
    return contest(s, "transport", 384, "NumPy, scikit-learn", SOLVERS)
