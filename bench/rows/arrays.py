"""The row for an array in Python."""

import sys

import numpy as np

from bench.measure import Run, measure
from bench.rows.contest import Contest, Setting, require, require_close
from bench.vectors import SAMPLE_STEP

ROUNDING = 1e-5


def leace(s: Setting) -> Contest:
    """`unskew.fit` and `apply` against concept-erasure. Each side times itself, with its rows already in memory."""
    vectors, labels = s.inputs.sentences()
    our_file = s.ours / "sample.npy"
    their_file = s.theirs / "sample.npy"

    def ours() -> Run:
        run = measure([sys.executable, "-m", "bench.in_python", vectors, labels, our_file, s.threads], s.threads)
        return Run(run.report["seconds"], run.peak_bytes, run.report)

    def check(_ours: Run, _theirs: Run) -> None:
        erased = np.load(our_file)
        require_close("the erased rows", erased, np.load(their_file), ROUNDING)
        moved = np.abs(erased - np.load(vectors, mmap_mode="r")[::SAMPLE_STEP]).max()
        require(moved > 100 * ROUNDING, f"the rows moved by only {moved:.3g}, so agreeing shows nothing")

    peers = {"concept-erasure": lambda: s.peer("leace.fit_and_apply", vectors, labels, their_file)}
    return Contest(ours, peers, check)
