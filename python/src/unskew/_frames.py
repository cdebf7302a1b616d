"""What a frame knows besides its values: the index of its rows, and the names of its columns."""

import re
from collections.abc import Mapping, Sequence
from itertools import pairwise
from typing import Any

import numpy as np

from unskew._libraries import is_from

# What pandas calls an index that has no name, once it has been through a file.
_SAVED_INDEX = re.compile(r"Unnamed: 0(\.\d+)?|__index_level_\d+__|")
# These number the rows if they hold integers. Otherwise they may be features.
_ROW_NUMBERS = re.compile(r"index|level_0|idx?|row(_?(id|nr|number))?", re.IGNORECASE)
_NUMBERED = re.compile(r"(\D*)(\d+)(\D*)")
_ORDER_THEM = "select the columns in the order of the dimensions, or give .to_numpy() to take them as they lie"


def columns_of(frame: Any) -> list[tuple[object, Any]] | None:
    """The names and columns of a table. `None` for anything else."""
    if is_from(frame, "pandas", "DataFrame"):
        return list(frame.items())
    if is_from(frame, "polars", "DataFrame"):
        return [(column.name, column) for column in frame.get_columns()]
    if is_from(frame, "pyarrow", "Table", "RecordBatch"):
        return list(zip(frame.column_names, frame.columns, strict=True))
    return None


def without_index_columns(frame: Any) -> Any:
    """A table without the columns that only number or name its rows. Anything else comes back as it is."""
    names = _names(frame)
    if names is None:
        return frame
    is_arrow = is_from(frame, "pyarrow", "Table", "RecordBatch")
    declared = (frame.schema.pandas_metadata or {}).get("index_columns", []) if is_arrow else []

    def is_index(name: str) -> bool:
        if name in declared or _SAVED_INDEX.fullmatch(name):
            return True
        return bool(_ROW_NUMBERS.fullmatch(name)) and np.asarray(frame[name]).dtype.kind in "iu"

    kept = [position for position, name in enumerate(names) if not is_index(name)]
    if len(kept) == len(names):
        return frame
    if is_arrow:
        return frame.select(kept)
    return frame.iloc[:, kept] if is_from(frame, "pandas", "DataFrame") else frame[:, kept]


def dimension_names(frame: Any) -> tuple[str, ...] | None:
    """The names of a table's columns of numbers. `None` for anything else, such as a column of whole vectors."""
    names = _names(without_index_columns(frame))
    return tuple(names) if names and len(names) > 1 else None


def positions(names: Sequence[str] | None, fitted: Sequence[str] | None) -> list[int] | None:
    """Where each of an eraser's dimensions is among a table's columns. `None` if they lie in its order."""
    if names is None or names == fitted:
        return None
    if fitted is None or set(fitted).isdisjoint(names):
        check_order(names)
        return None
    places = {name: position for position, name in enumerate(names)}
    if len(places) != len(names) or sorted(names) != sorted(fitted):
        differing = min(set(names) ^ set(fitted), default=names[0])
        raise ValueError(f"the columns, such as {differing!r}, are not those of the fit; {_ORDER_THEM}")
    return [places[name] for name in fitted]


def check_order(names: Sequence[str] | None) -> None:
    """Numbered columns must rise. A saved eraser has no names, so it could not tell which order it was fitted in."""
    parts = [match for name in names or () if (match := _NUMBERED.fullmatch(name))]
    if len(parts) == len(names or ()) and len({(part[1], part[3]) for part in parts}) == 1:
        for earlier, later in pairwise(parts):
            if int(earlier[2]) > int(later[2]):
                raise ValueError(f"the column {earlier[0]!r} comes before {later[0]!r}; {_ORDER_THEM}")


def aligned(vectors: Any, columns: Mapping[str, Any]) -> dict[str, Any]:
    """Columns by their keywords, each alone or in a dictionary, with those of pandas in the order of the vectors' index.

    If the vectors have no index, the columns must agree with each other.
    """
    owner, wanted = "X", _index(vectors)

    def in_order(argument: str, column: Any) -> Any:
        nonlocal owner, wanted
        if isinstance(column, Mapping):
            return {key: in_order(f"{argument}[{key!r}]", each) for key, each in column.items()}
        index = _index(column)
        if wanted is None:
            owner, wanted = argument, index
        if index is None or index.equals(wanted):
            return column
        # pandas numbers new rows from 0 whatever they came from, so that index does not say which row is which.
        identifies_rows = not any(np.array_equal(each, np.arange(len(each))) for each in (index, wanted))
        if owner == "X" and identifies_rows and index.is_unique and ((places := index.get_indexer(wanted)) >= 0).all():
            return column.iloc[places]
        raise ValueError(
            f"the pandas index of {argument} is not that of {owner}; to match the rows by index, give "
            f"{argument}.reindex({owner}.index), and to match them by position, {argument}.to_numpy()"
        )

    return {argument: in_order(argument, column) for argument, column in columns.items()}


def _index(given: Any) -> Any:
    return given.index if is_from(given, "pandas", "Series", "DataFrame") else None


def _names(frame: Any) -> list[str] | None:
    if is_from(frame, "pyarrow", "Table", "RecordBatch"):
        return list(frame.column_names)
    is_frame = is_from(frame, "pandas", "DataFrame") or is_from(frame, "polars", "DataFrame")
    return [str(name) for name in frame.columns] if is_frame else None
