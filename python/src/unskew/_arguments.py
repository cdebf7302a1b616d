"""The keywords of `fit` and `measure`, checked and put as the compiled part takes them."""

from collections.abc import Iterable, Mapping
from numbers import Integral, Real
from typing import TYPE_CHECKING

import numpy as np

from unskew import _core
from unskew._frames import aligned
from unskew._labels import as_column

if TYPE_CHECKING:
    from unskew_core._native import Labels, Settings, _Column

_MOST_32_BIT = 2**32 - 1
_MOST_64_BIT = 2**64 - 1


def columns(vectors: object, classes: object, **by_keyword: object) -> "Labels":
    given = aligned(vectors, by_keyword)
    if given["labels"] is None and given["numbers"] is None:
        raise ValueError("there is nothing to erase: give labels, or numbers=")
    numbers = _named_columns("numbers", given["numbers"])
    return {
        "attributes": _named_columns("labels", given["labels"]),
        "classes": [] if classes is None else names("classes", classes),
        "numbers": [(name or "number", codes, texts) for name, codes, texts in numbers],
        "task": _optional_column("task", given["task"]),
        "group": _optional_column("group", given["group"]),
        "split": _optional_column("split", given["split"]),
        "unit": _optional_column("unit", given["unit"]),
    }


def settings(
    of_methods: Mapping[str, object],
    *,
    normalize: object,
    no_normalize: object,
    within_task: object,
    overall: object,
    refit: object = False,
    seed: object,
    threads: object,
) -> "Settings":
    return {
        "of_methods": method_settings(of_methods),
        "normalize": choice("normalize", normalize, "no_normalize", no_normalize),
        "within_task": choice("within_task", within_task, "overall", overall),
        "refit": _switch("refit", refit),
        "seed": _whole_number("seed", seed, 0, _MOST_64_BIT),
        "threads": count("threads", threads),
    }


def method_settings(given: Mapping[str, object]) -> dict[str, float]:
    """Those that are not `None`. Each method checks its own."""
    values = {}
    for argument, value in given.items():
        if argument not in _core.setting_names():
            raise TypeError(f"unexpected keyword argument {argument!r}")
        if isinstance(value, Real) and not isinstance(value, bool):
            values[argument] = float(value)
        elif value is not None:
            raise ValueError(f"{argument} must be a number, not {value!r}")
    return values


def choice(argument: str, value: object, opposite_argument: str, opposite: object) -> bool | None:
    """What a keyword and its opposite say, or `None` if they leave it to the data."""
    chosen = None if value is None else _switch(argument, value)
    if not _switch(opposite_argument, opposite):
        return chosen
    if chosen:
        raise ValueError(f"give {argument}=True or {opposite_argument}=True, not both")
    return False


def count(argument: str, value: object) -> int | None:
    """A positive number, or `None` for the default."""
    return None if value is None else _whole_number(argument, value, 1, _MOST_32_BIT)


def size(argument: str, value: object) -> int | None:
    """A number of bytes, or `None` for the default."""
    return None if value is None else _whole_number(argument, value, 1, _MOST_64_BIT)


def name(argument: str, value: object) -> str:
    if not isinstance(value, str):
        raise ValueError(f"{argument} takes a name as a string, not {value!r}")  # noqa: TRY004
    return value


def names(argument: str, value: object) -> list[str]:
    """One name, or several."""
    if isinstance(value, Iterable) and not isinstance(value, str):
        return [name(argument, each) for each in value]
    return [name(argument, value)]


def _named_columns(argument: str, given: object) -> "list[_Column]":
    """None, one, or a dictionary of them by name."""
    if isinstance(given, Mapping):
        return [(str(key), *as_column(f"{argument}[{key!r}]", column)[1:]) for key, column in given.items()]
    return [] if given is None else [as_column(argument, given)]


def _optional_column(argument: str, given: object) -> "_Column | None":
    return None if given is None else as_column(argument, given)


def _switch(argument: str, value: object) -> bool:
    if not isinstance(value, bool | np.bool_):
        raise ValueError(f"{argument} must be True or False, not {value!r}")  # noqa: TRY004
    return bool(value)


def _whole_number(argument: str, value: object, least: int, most: int) -> int:
    if isinstance(value, bool) or not isinstance(value, Integral) or not least <= int(value) <= most:
        raise ValueError(f"{argument} must be a whole number from {least} to {most}, not {value!r}")
    return int(value)
