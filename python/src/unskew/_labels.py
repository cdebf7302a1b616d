"""A column of labels as codes and texts. The texts are those that the command reads from a table of the same values."""

import sys
from collections.abc import Iterable, Mapping
from collections.abc import Set as AbstractSet
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from unskew._libraries import is_from, without_torch

if TYPE_CHECKING:
    from unskew_core._native import _Column

_UNLABELLED = -1


def as_column(argument: str, given: Any) -> "_Column":
    """`argument` is the keyword that the values came by, for messages."""
    column = _only_column(argument, without_torch(given))
    is_missing, values = _without_nulls(column)
    positions, distinct = _factorized(argument, values)

    codes_by_text: dict[str, int] = {}
    distinct_codes = np.full(len(distinct), _UNLABELLED, np.int32)
    for position, value in enumerate(distinct):
        if not _is_null(value):
            distinct_codes[position] = codes_by_text.setdefault(_text(argument, value), len(codes_by_text))
    codes = np.full(len(is_missing), _UNLABELLED, np.int32)
    codes[~is_missing] = distinct_codes[positions]
    name = getattr(column, "name", None)
    return "" if name is None else str(name), codes, list(codes_by_text)


def _only_column(argument: str, given: Any) -> Any:
    is_sequence = isinstance(given, Iterable) or hasattr(given, "__array__")
    if not is_sequence or isinstance(given, str | bytes | Mapping | AbstractSet):
        raise ValueError(f"{argument} must have a value for each row of X, and not be one {type(given).__name__}")
    shape = tuple(getattr(given, "shape", [0]))
    if len(shape) == 1:
        return given
    if shape[1:] != (1,):
        raise _not_one_value(argument, f"shape {shape}")
    if is_from(given, "pandas", "DataFrame"):
        return given.iloc[:, 0]
    if is_from(given, "polars", "DataFrame"):
        return given.to_series()
    if is_from(given, "pyarrow", "Table", "RecordBatch"):
        return given.column(0)
    return np.asanyarray(given).reshape(-1)


def _without_nulls(column: Any) -> tuple[NDArray[np.bool_], NDArray[Any]]:
    """Which rows are null, and the values of the others. With the nulls, NumPy would turn the label 1 into 1.0."""
    if is_from(column, "pandas", "Series", "Index") or is_from(column, "pandas.api.extensions", "ExtensionArray"):
        is_missing = np.asarray(column.isna())
        return is_missing, np.asarray(column[~is_missing])
    if is_from(column, "polars", "Series"):
        return column.is_null().to_numpy(), column.drop_nulls().to_numpy()
    if is_from(column, "pyarrow", "Array", "ChunkedArray"):
        return np.asarray(column.is_null()), np.asarray(column.drop_null())
    if is_from(getattr(column, "features", None), "datasets", "ClassLabel"):
        codes = np.fromiter(column, np.int64)
        return codes < 0, np.array(column.features.names)[codes[codes >= 0]]
    if isinstance(column, np.ma.MaskedArray):
        return np.ma.getmaskarray(column), column.compressed()
    # NumPy would turn the NaN of a list of strings into "nan".
    values = np.asarray(column) if hasattr(column, "__array__") else np.fromiter(column, object)
    return np.zeros(len(values), np.bool_), values


def _factorized(argument: str, values: NDArray[Any]) -> tuple[NDArray[np.intp], list[Any]]:
    """Each value's position among the distinct ones, and those."""
    if values.ndim != 1:
        raise _not_one_value(argument, f"shape {values.shape}")
    if values.dtype.kind in "biufMm":
        distinct, positions = np.unique(values, return_inverse=True)
        return positions, list(distinct)
    seen: dict[object, int] = {}
    try:
        positions = np.array([seen.setdefault(value, len(seen)) for value in values.tolist()], np.intp)
    except TypeError as error:
        raise _not_one_value(argument, f"an {error}") from None
    return positions, list(seen)


def _is_null(value: Any) -> bool:
    pandas = sys.modules.get("pandas")
    if value is None or (pandas is not None and value is pandas.NA):
        return True
    # Every kind of NaN and NaT differs from itself.
    return bool(value != value)  # noqa: PLR0124


def _text(argument: str, value: object) -> str:
    if isinstance(value, bool | np.bool_):
        return "true" if value else "false"
    if isinstance(value, float | np.floating):
        return _float_text(value)
    try:
        # The round trip finds a lone surrogate, which Rust's strings cannot hold.
        return (value if isinstance(value, bytes) else str(value).encode()).decode()
    except UnicodeError:
        raise ValueError(f"{argument} has a value that is not valid Unicode: {value!r}") from None


def _float_text(value: float | np.floating[Any]) -> str:
    """As Arrow's Rust crate casts it: the shortest digits that identify it, with an exponent only at the extremes."""
    if isinstance(value, np.float16):
        return np.format_float_positional(np.float32(value), trim="-")
    scientific = np.format_float_scientific(value, trim="-", exp_digits=1).replace("+", "")
    exponent = int(scientific.partition("e")[2] or 0)
    plain_exponents = range(-6, 13) if isinstance(value, np.float32) else range(-5, 16)
    return np.format_float_positional(value, trim="0") if exponent in plain_exponents else scientific


def _not_one_value(argument: str, found: str) -> ValueError:
    return ValueError(
        f"{argument} must have one value for each row of X, but it has {found}; for one-hot rows, use argmax(axis=1), "
        "and for several attributes a dictionary of columns"
    )
