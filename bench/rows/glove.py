"""The row for an epoch of GloVe."""

import gzip
import os
import shutil
from collections import Counter
from dataclasses import replace
from pathlib import Path

import numpy as np
from scipy import sparse

from bench import measure
from bench.config import CACHE, CORPUS, BenchError, shared
from bench.measure import Run
from bench.rows.contest import Contest, Setting, require

MIN_COUNT = 10
WINDOW = 8
OUR_EPOCHS = 10
THEIR_EPOCHS = 2


def counts() -> Path:
    """The corpus's co-occurrences, counted here and shuffled: all rows, all columns, then all counts, as f64."""
    path = CACHE / "glove-counts.bin"
    if not path.exists():
        with gzip.open(shared(CORPUS), "rb") as lines:
            documents = [line.split() for line in lines]
        frequencies = Counter(word for document in documents for word in document)
        numbers = {word: n for n, word in enumerate(w for w, count in frequencies.items() if count >= MIN_COUNT)}
        # A window of padding keeps the documents apart.
        words = np.array([n for d in documents for n in [numbers[w] for w in d if w in numbers] + [-1] * WINDOW])
        total = sparse.csr_array((len(numbers), len(numbers)))
        for distance in range(1, WINDOW + 1):
            left, right = words[:-distance], words[distance:]
            real = (left >= 0) & (right >= 0)
            total += sparse.csr_array((np.full(real.sum(), 1 / distance), (left[real], right[real])), total.shape)
        pairs = (total + total.T).tocoo()
        order = np.random.default_rng(0).permutation(pairs.nnz)
        np.stack([pairs.row[order], pairs.col[order], pairs.data[order]]).tofile(path)
    return path


def epoch(s: Setting) -> Contest:
    """One epoch on the same counts, without the counting. Ours includes its share of a checkpoint."""
    rscript, table = shutil.which(os.environ.get("RSCRIPT", "Rscript")), counts()
    if rscript is None:
        raise BenchError("this row needs R with rsparse: put Rscript on PATH, or name it in RSCRIPT")

    def ours() -> Run:
        flags = ("--min-count", MIN_COUNT, "--window", WINDOW, "--epochs", OUR_EPOCHS, "--out", s.ours / "model")
        run = s.unskew("glove", "train", shared(CORPUS), *flags).step(f"train epochs 1-{OUR_EPOCHS}")
        return replace(run, seconds=run.seconds / OUR_EPOCHS)

    def theirs() -> Run:
        script = Path(__file__).parent.parent / "peers/glove.R"
        run = measure.measure([rscript, script, table, THEIR_EPOCHS, s.threads], s.threads)
        return replace(run, seconds=run.report["seconds"] / THEIR_EPOCHS)

    def check(our_run: Run, their_run: Run) -> None:
        glove = our_run.report["glove"]
        require(int(glove["pairs"]) == their_run.report["pairs"], "the numbers of pairs differ")
        # rsparse scales its steps differently, so the losses are alike and not equal.
        our_loss, their_loss = glove["losses"][THEIR_EPOCHS - 1], their_run.report["loss"]
        require(our_loss <= 1.25 * their_loss, f"our loss is {our_loss:.4f} and theirs {their_loss:.4f}")

    return Contest(ours, {"rsparse": theirs}, check)
