"""The closed-form erasers in NumPy."""

import numpy as np

from bench.vectors import Array


def basis(directions: Array) -> Array:
    """Orthonormal columns that span the given rows."""
    _, values, vectors = np.linalg.svd(directions, full_matrices=False)
    return np.asarray(vectors[values > 1e-9 * values[0]].T)


def project(rows: Array, onto: Array) -> Array:
    """Remove a basis from the rows, in their own precision and with one allocation."""
    onto = onto.astype(rows.dtype)
    removed = (rows @ onto) @ onto.T
    return np.asarray(np.subtract(rows, removed, out=removed))


def mean_differences(rows: Array, labels: Array) -> Array:
    means = np.stack([rows[labels == label].mean(axis=0, dtype=np.float64) for label in np.unique(labels)])
    return np.asarray(means[1:] - means[0])


def mp(rows: Array, labels: Array) -> Array:
    return basis(mean_differences(rows, labels))


def leace(rows: Array, labels: Array) -> dict[str, Array]:
    values, vectors = np.linalg.eigh(np.cov(rows, rowvar=False))
    kept = values > 1e-12 * values[-1]
    roots, vectors = np.sqrt(values[kept]), vectors[:, kept]
    whiten, unwhiten = (vectors / roots) @ vectors.T, (vectors * roots) @ vectors.T
    span = basis(mean_differences(rows, labels) @ whiten)
    return {"left": unwhiten @ span, "right": whiten @ span, "center": rows.mean(axis=0, dtype=np.float64)}
