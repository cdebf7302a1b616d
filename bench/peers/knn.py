"""Exact cosine neighbours in NumPy and faiss. A word is not its own neighbour."""

from collections.abc import Callable
from pathlib import Path
from time import perf_counter

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from bench.vectors import Array, matrix_of, read_arrow

BATCH = 250


def unit(rows: Array) -> Array:
    return np.asarray(rows / np.sqrt(np.einsum("ij,ij->i", rows, rows)).clip(1e-30)[:, None])


def nearest(units: Array, queries: Array, k: int) -> tuple[Array, Array]:
    """Scores and row numbers of the k rows nearest each query row, best first."""
    scores, found = np.empty((len(queries), k), units.dtype), np.empty((len(queries), k), np.int64)
    for start in range(0, len(queries), BATCH):
        batch = queries[start : start + BATCH]
        # Selecting row by row stays in cache, and is faster than one argpartition of the batch.
        for at, (query, cosines) in enumerate(zip(batch, units[batch] @ units.T), start):
            cosines[query] = -np.inf
            best = np.argpartition(cosines, -k)[-k:]
            found[at] = best[np.argsort(-cosines[best])]
            scores[at] = cosines[found[at]]
    return scores, found


def with_numpy(source: str, queries: str, k: str, dest: str) -> dict[str, float]:
    return search_file(nearest, source, queries, int(k), dest)


def with_faiss(source: str, queries: str, k: str, dest: str) -> dict[str, float]:
    import faiss  # Here, to keep its memory and thread pool out of NumPy's run.

    def search(units: Array, queries: Array, k: int) -> tuple[Array, Array]:
        index = faiss.IndexFlatIP(units.shape[1])
        index.add(units)
        scores, found = index.search(units[queries], k + 1)
        others = np.argsort(found == queries[:, None], axis=1, kind="stable")[:, :k]
        return np.take_along_axis(scores, others, 1), np.take_along_axis(found, others, 1)

    return search_file(search, source, queries, int(k), dest)


def search_file(
    search: Callable[[Array, Array, int], tuple[Array, Array]], source: str, queries: str, k: int, dest: str
) -> dict[str, float]:
    start = perf_counter()
    table = read_arrow(source)
    tokens = table["token"]
    numbers = pc.index_in(pa.array(Path(queries).read_text().split()), tokens).to_numpy()
    scores, found = search(unit(matrix_of(table)), numbers, k)
    columns = {
        "query": tokens.take(numbers.repeat(k)),
        "rank": np.tile(np.arange(1, k + 1), len(numbers)),
        "token": tokens.take(found.ravel()),
        "score": scores.ravel(),
    }
    pq.write_table(pa.table(columns), dest)
    return {"seconds": perf_counter() - start}
