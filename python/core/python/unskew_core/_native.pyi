from collections.abc import Callable
from typing import TypeAlias, TypedDict, TypeVar, type_check_only

import numpy as np
from numpy.typing import NDArray

# The user's name for it, a code for each row (-1 for none), and the text of each code.
_Column: TypeAlias = tuple[str, NDArray[np.int32], list[str]]
# Takes the step, and how many of its shards are done out of how many. It is called on the calling thread.
_OnProgress: TypeAlias = Callable[[str, int, int], object] | None
_Float = TypeVar("_Float", np.float32, np.float64)

@type_check_only
class Labels(TypedDict):
    attributes: list[_Column]
    classes: list[str]
    numbers: list[_Column]
    task: _Column | None
    group: _Column | None
    split: _Column | None
    unit: _Column | None

@type_check_only
class Settings(TypedDict):
    of_methods: dict[str, float]
    normalize: bool | None
    within_task: bool | None
    refit: bool
    seed: int
    threads: int | None

__all__ = ["METHODS", "SETTINGS", "apply", "fit", "main", "measure", "page", "run"]

METHODS: list[str]
SETTINGS: list[str]

# Rows are two-dimensional, C-contiguous and aligned, and are borrowed. An eraser is an eraser.safetensors, and specs
# and reports are encoded messages.

def fit(
    rows: NDArray[np.float32], labels: Labels, method: str, settings: Settings, on_progress: _OnProgress, /
) -> tuple[bytes, list[str]]: ...
def measure(
    rows: NDArray[np.float32],
    labels: Labels,
    methods: list[str],
    settings: Settings,
    metrics: list[str],
    on_progress: _OnProgress,
    queries: NDArray[np.float32] | None,
    erasers: list[bytes],
    /,
) -> tuple[bytes, list[bytes]]: ...
def apply(eraser: bytes, rows: NDArray[_Float], threads: int | None, /) -> NDArray[_Float]: ...
def run(
    spec: bytes, threads: int | None, memory: int | None, on_progress: _OnProgress, /
) -> tuple[bytes | None, bytes]: ...
def page(report: bytes, /) -> str: ...
def main(arguments: list[str], /) -> int: ...
