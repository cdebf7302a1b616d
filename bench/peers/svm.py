"""INLP as a loop of scikit-learn fits."""

from collections.abc import Iterator
from time import perf_counter

import numpy as np
from sklearn.svm import LinearSVC

from bench.peers import arrow
from bench.peers.erasers import basis, project
from bench.vectors import Array, matrix_of, read_arrow


def inlp(rows: Array, labels: Array, rounds: int) -> Iterator[Array]:
    """The basis of everything removed, after each round."""
    rows = projected = rows.astype(np.float64)
    directions = []
    for _ in range(rounds):
        # The primal solver is much the faster with more rows than columns. liblinear has only one thread.
        weights = LinearSVC(dual=False, fit_intercept=False).fit(projected, labels).coef_
        directions.append(weights / np.linalg.norm(weights, axis=1, keepdims=True))
        removed = basis(np.vstack(directions))
        projected = project(rows, removed)
        yield removed


def debias(source: str, labels: str, rounds: str, out: str) -> dict[str, float]:
    def fit_and_keep(rows: Array, classes: Array) -> Array:
        *_, removed = inlp(rows, classes, int(rounds))
        np.save(f"{out}/basis.npy", removed)
        return removed

    return arrow.debias(source, labels, f"{out}/embeddings.arrow", fit_and_keep)


def fit(source: str, rounds: str, dest: str) -> dict[str, float]:
    table = read_arrow(source)
    train = table["split"].to_numpy() == "train"
    rows, labels = matrix_of(table)[train], np.unique(table["label"].to_numpy()[train], return_inverse=True)[1]
    start = perf_counter()
    *_, removed = inlp(rows, labels, int(rounds))
    seconds = perf_counter() - start
    np.save(dest, removed)
    return {"seconds": seconds}
