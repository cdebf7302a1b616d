"""Matrices in Arrow tables and erasers in safetensors, shared by the harness and the peers."""

from pathlib import Path
from typing import Any, TypeAlias

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from numpy.typing import NDArray
from safetensors.numpy import load_file

Array: TypeAlias = NDArray[Any]
# A side that erases an array in Python first does so on this many rows, untimed, to load and start its libraries.
WARM_UP_ROWS = 2000
# It saves one in this many of its rows, for the check.
SAMPLE_STEP = 50


def vector_column(matrix: Array) -> pa.Array:
    return pa.FixedSizeListArray.from_arrays(np.asarray(matrix, np.float32).reshape(-1), matrix.shape[1])


def matrix_of(table: pa.Table) -> Array:
    """The `embedding` column, without a copy when it is one batch."""
    column = table["embedding"]
    lists = column.chunk(0) if column.num_chunks == 1 else column.combine_chunks()
    return np.asarray(lists.flatten().to_numpy()).reshape(len(table), -1)


def read_arrow(path: Path | str) -> pa.Table:
    """An Arrow file, memory-mapped, or a Parquet file if its name says so."""
    if ".parquet" in Path(path).suffixes:
        return pq.read_table(path)
    return pa.ipc.open_file(pa.memory_map(str(path))).read_all()


def write_arrow(table: pa.Table, path: Path | str) -> None:
    if ".parquet" in Path(path).suffixes:
        pq.write_table(table, path)
        return
    with pa.ipc.new_file(str(path), table.schema) as writer:
        writer.write_table(table)


def load_eraser(out: Path, method: str) -> dict[str, Array]:
    return dict(load_file(out / method / "eraser.safetensors"))


def erase(rows: Array, eraser: dict[str, Array]) -> Array:
    return np.asarray(rows - ((rows - eraser["center"]) @ eraser["right"]) @ eraser["left"].T)
