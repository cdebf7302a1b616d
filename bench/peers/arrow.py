"""Arrow and Parquet files through pyarrow. Arrow is memory-mapped, and not copied on the way in."""

from collections.abc import Callable
from time import perf_counter

import pyarrow.compute as pc
from pyarrow import csv

from bench.peers.erasers import mp, project
from bench.vectors import Array, matrix_of, read_arrow, vector_column, write_arrow


def debias(source: str, labels: str, dest: str, fit: Callable[[Array, Array], Array] = mp) -> dict[str, float]:
    start = perf_counter()
    table = read_arrow(source)
    rows = matrix_of(table)
    labelled = csv.read_csv(labels, parse_options=csv.ParseOptions(delimiter="\t"))
    train = labelled.filter(pc.equal(labelled["split"], "train"))
    numbers = pc.index_in(train["token"], table["token"]).to_numpy()
    classes = train["label"].combine_chunks().dictionary_encode().indices.to_numpy()
    erased = vector_column(project(rows, fit(rows[numbers], classes)))
    write_arrow(table.set_column(table.column_names.index("embedding"), "embedding", erased), dest)
    return {"seconds": perf_counter() - start}
