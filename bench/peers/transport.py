"""The recipe of `transport`, as docs/methods.md has it, in NumPy and scikit-learn."""

import time

import numpy as np
from sklearn.linear_model import LogisticRegression
from sklearn.preprocessing import StandardScaler

from bench.vectors import SAMPLE_STEP, WARM_UP_ROWS, Array


def barycentre_maps(covariances: list[Array], shares: Array) -> list[Array]:
    factor = np.linalg.cholesky(np.tensordot(shares, covariances, 1)).T
    for _ in range(8):
        roots = []
        for covariance in covariances:
            values, vectors = np.linalg.eigh(factor @ covariance @ factor.T)
            roots.append(vectors * values**-0.5 @ (vectors.T @ factor))
        maps = [factor.T @ root for root in roots]
        before = factor
        factor = np.tensordot(shares, [root @ own for root, own in zip(roots, covariances, strict=True)], 1)
        if np.abs(factor - before).max() < 1e-3 * np.abs(factor).max():
            break
    return maps


def erased(rows: Array, classes: Array) -> Array:
    """Products over rows stay in f32, which is the fastest that NumPy can do them."""
    count, dim = rows.shape
    shares = np.bincount(classes) / count
    standardised = StandardScaler().fit_transform(rows)
    chances = LogisticRegression(C=0.03, max_iter=1000).fit(standardised, classes).predict_proba(standardised)
    means = np.stack([rows[classes == each].mean(axis=0) for each in range(len(shares))])
    removed = np.linalg.qr((means[1:] - means[0]).T)[0]
    projected = rows - rows @ removed @ removed.T
    centred = projected - projected.mean(axis=0)
    of_classes = [centred[classes == each] for each in range(len(shares))]
    covariances = [(own.T @ own).astype(np.float64) / len(own) for own in of_classes]
    pooled = np.tensordot(shares, covariances, 1)
    ridge = (0.001 + 3 * dim * len(shares) / count) * np.trace(pooled) / dim * np.eye(dim)
    maps = barycentre_maps([0.95 * own + 0.05 * pooled + ridge for own in covariances], shares)
    for chance, own in zip(chances.T.astype(np.float32), maps, strict=True):
        projected += chance[:, None] * (centred @ (own - np.eye(dim)).astype(np.float32))
    return np.asarray(projected)


def fit_and_apply(vectors: str, labels: str, sample: str) -> dict[str, float]:
    rows = np.load(vectors)
    classes = np.load(labels)
    erased(rows[:WARM_UP_ROWS], classes[:WARM_UP_ROWS])
    start = time.perf_counter()
    result = erased(rows, classes)
    seconds = time.perf_counter() - start
    np.save(sample, result[::SAMPLE_STEP])
    return {"seconds": seconds}
