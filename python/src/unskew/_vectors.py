"""Vectors from NumPy, lists, pandas, polars, Arrow or torch as one array, which shares their memory where it can."""

import sys
from collections.abc import Sequence
from numbers import Real
from typing import Any

import numpy as np
from numpy.typing import NDArray

from unskew._frames import check_order, columns_of, dimension_names, without_index_columns
from unskew._libraries import is_from, without_torch

_REAL_KINDS = "fiub"


class NotNumbers(TypeError, ValueError):
    """`Eraser.apply` is documented to raise the first, and `fit` and `measure` the second."""


def as_rows(argument: str, vectors: object) -> NDArray[np.float32]:
    """The matrix that the compiled part borrows. `argument` is the name that it came by, for messages."""
    if np.ma.is_masked(vectors):
        raise ValueError(f"{argument} has masked values; drop or fill their rows")
    array = as_array(vectors)
    check_order(dimension_names(vectors))
    if array.ndim != 2 or not array.size:
        raise ValueError(
            f"{argument} must have a row for each vector and a column for each dimension, not shape {array.shape}"
        )
    try:
        with np.errstate(over="raise"):
            return np.require(array, np.float32, ["C_CONTIGUOUS", "ALIGNED"])
    except FloatingPointError:
        raise ValueError(f"{argument} has a value too large for float32; rescale the vectors") from None


def as_array(vectors: Any) -> NDArray[Any]:
    """Real numbers of any type and shape. A missing number becomes NaN, and a table's index columns are left out."""
    vectors = without_index_columns(without_torch(vectors))
    if (columns := columns_of(vectors)) is not None:
        array = _from_frame(vectors, columns)
    elif is_from(vectors, "pandas", "Series"):
        array = _from_pandas(vectors)
    elif is_from(vectors, "polars", "Series"):
        array = _from_polars(vectors)
    elif is_from(vectors, "pyarrow", "Array", "ChunkedArray"):
        array = _from_arrow(vectors)
    elif isinstance(vectors, list | tuple):
        array = _from_items(vectors)
    else:
        array = np.asarray(vectors)
    if array.dtype == object:
        array = _unboxed(array)
    if array.dtype.kind not in _REAL_KINDS:
        raise NotNumbers(f"the vectors must be real numbers, not {array.dtype}")
    return array


def is_column_of_vectors(vectors: Any) -> bool:
    """Whether each cell holds a whole vector, in a column or in a table of one column."""
    if (columns := columns_of(vectors)) is not None:
        return len(columns) == 1 and is_column_of_vectors(columns[0][1])
    if is_from(vectors, "pyarrow", "Array", "ChunkedArray"):
        return len(vectors) > 0 and isinstance(vectors[0].as_py(), list)
    if is_from(vectors, "pandas", "Series") or is_from(vectors, "polars", "Series") or isinstance(vectors, np.ndarray):
        return len(vectors.shape) == 1 and len(vectors) > 0 and np.ndim(next(iter(vectors))) > 0
    return False


def _from_frame(frame: Any, columns: list[tuple[object, Any]]) -> NDArray[Any]:
    if is_from(frame, "pandas", "DataFrame") and len(types := set(frame.dtypes)) == 1:
        (only,) = types
        if isinstance(only, np.dtype) and only.kind in _REAL_KINDS:
            # A frame that wraps one array gives it back.
            return np.asarray(frame)
    arrays = []
    for name, column in columns:
        try:
            arrays.append(as_array(column))
        except NotNumbers:
            raise NotNumbers(
                f"the vectors must be real numbers, and the column {name!r} is not; select the vectors' columns"
            ) from None
        if arrays[-1].ndim > 1:
            if len(columns) > 1:
                raise NotNumbers(f"the column {name!r} holds whole vectors, so give it without the other columns")
            return arrays[-1]
    # Columns are copied whole, which is far faster than a value into each row.
    return np.stack(arrays).T if arrays else np.empty((len(frame), 0))


def _from_pandas(column: Any) -> NDArray[Any]:
    if is_from(column.dtype, "pandas", "ArrowDtype"):
        return _from_arrow(sys.modules["pyarrow"].array(column))
    return np.asarray(column)


def _from_polars(column: Any) -> NDArray[Any]:
    if is_from(column.dtype, "polars", "List", "Array") and len(column):
        _require_present(column.is_null().to_numpy())
        if is_from(column.dtype, "polars", "List"):
            column = column.list.to_array(_common_length(column.list.len().to_numpy()))
    return np.asarray(column.to_numpy())


def _from_arrow(column: Any) -> NDArray[Any]:
    if is_from(column, "pyarrow", "ChunkedArray"):
        # Combining copies even a single chunk.
        column = column.chunk(0) if column.num_chunks == 1 else column.combine_chunks()
    if is_from(column, "pyarrow", "ExtensionArray"):
        column = column.storage
    if not hasattr(column, "value_lengths") or not len(column):
        return np.asarray(column.to_numpy(zero_copy_only=False))
    _require_present(np.asarray(column.is_null()))
    length = _common_length(np.asarray(column.value_lengths()))
    return np.asarray(column.flatten().to_numpy(zero_copy_only=False)).reshape(len(column), length)


def _from_items(items: Sequence[Any]) -> NDArray[Any]:
    if items and is_from(items[0], "torch", "Tensor"):
        items = [without_torch(item) for item in items]
    try:
        return np.asarray(items)
    except ValueError:
        # NumPy's own message names no row.
        _require_present(np.array([not hasattr(item, "__len__") for item in items]))
        _common_length(np.array([len(item) for item in items]))
        raise


def _unboxed(objects: NDArray[Any]) -> NDArray[Any]:
    """An array of objects holds either vectors or numbers."""
    array = _from_items(objects.tolist()) if objects.ndim else objects
    if array.dtype != object:
        return array
    for value in array.flat:
        if value is not None and not isinstance(value, Real):
            raise NotNumbers(f"the vectors must be a dense array of real numbers, not {type(value).__name__}")
    return array.astype(np.float64)


def _require_present(is_missing: NDArray[np.bool_]) -> None:
    if is_missing.any():
        raise ValueError(f"the row at index {is_missing.argmax()} has no vector; drop or fill it")


def _common_length(lengths: NDArray[Any]) -> int:
    differs = lengths != lengths[0]
    if differs.any():
        row = differs.argmax()
        raise ValueError(f"the vector at index {row} has {lengths[row]} values, and the first has {lengths[0]}")
    return int(lengths[0])
