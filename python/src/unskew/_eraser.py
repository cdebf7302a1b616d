"""A saved eraser, applied to NumPy arrays."""

import json
import os
import warnings
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from safetensors import SafetensorError
from safetensors.numpy import load

from unskew._errors import InvalidEraser

_FORMAT_VERSION = 1
# Rows are widened to f64 a block at a time, so a large array costs little more than its result.
_BLOCK_VALUES = 1 << 20


@dataclass(frozen=True, eq=False, kw_only=True)
class Eraser:
    """The map `x - ((x - center) @ right) @ left.T`, then unit length if `normalize`. The factors are d by k."""

    left: NDArray[np.float64] = field(repr=False)
    right: NDArray[np.float64] = field(repr=False)
    center: NDArray[np.float64] = field(repr=False)
    method: str
    normalize: bool

    @classmethod
    def load(cls, file: str | os.PathLike[str] | bytes) -> Self:
        """Reads an `eraser.safetensors`, given its path or its content. Any other file is an `InvalidEraser`."""
        content, name = (file, "the content") if isinstance(file, bytes) else (Path(file).read_bytes(), os.fspath(file))
        try:
            metadata = _metadata(content)
            if (version := metadata.get("format_version")) != _FORMAT_VERSION:
                raise InvalidEraser(
                    f"{name} has format version {version}, and this package reads {_FORMAT_VERSION}; upgrade unskew"
                )
            tensors = load(content)
            left, right, center = (_tensor(tensors, key) for key in ("left", "right", "center"))
            if left.ndim != 2 or not left.size or right.shape != left.shape or center.shape != left.shape[:1]:
                raise ValueError("its tensors' shapes do not agree")
            if (normalize := metadata.get("normalize", False)) not in (True, False):
                raise ValueError("normalize is neither true nor false")
        except (SafetensorError, KeyError, ValueError) as why:
            raise InvalidEraser(
                f"{name} is not an eraser ({why}); give an eraser.safetensors from unskew debias"
            ) from None
        if note := metadata.get("note"):
            warnings.warn(str(note), stacklevel=2)
        return cls(left=left, right=right, center=center, method=str(metadata.get("method", "")), normalize=normalize)

    def apply(self, vectors: ArrayLike) -> NDArray[np.floating[Any]]:
        """A new array of the same shape, whose last axis is the vectors'. Floats keep their type; integers become f64."""
        given, dim = np.asarray(vectors), len(self.center)
        if given.dtype.kind not in "fiub":
            raise TypeError(
                f"the vectors must be real numbers, not {given.dtype}; for a column of arrays, use np.stack"
            )
        if given.shape[-1:] != (dim,):
            raise ValueError(f"the eraser is for vectors of {dim} dimensions, but the array has shape {given.shape}")
        rows = given.reshape(-1, dim)
        erased = np.empty(rows.shape, given.dtype if given.dtype.kind == "f" else np.float64)
        step = max(1, _BLOCK_VALUES // dim)
        for start in range(0, len(rows), step):
            block = rows[start : start + step].astype(np.float64)
            block -= (block - self.center) @ self.right @ self.left.T
            if self.normalize:
                lengths = np.linalg.norm(block, axis=1, keepdims=True)
                np.divide(block, lengths, out=block, where=lengths > 0)
            erased[start : start + step] = block
        return erased.reshape(given.shape)


def _metadata(content: bytes) -> dict[str, Any]:
    # safetensors gives the metadata only of a file on disk. Its header is a length, then that much JSON.
    length = int.from_bytes(content[:8], "little")
    if content[8:9] != b"{" or length > len(content) - 8:
        raise ValueError("it is not a whole safetensors file")
    match json.loads(content[8 : 8 + length]):
        case {"__metadata__": {"unskew": str(text)}} if isinstance(metadata := json.loads(text), dict):
            return metadata
    raise ValueError("it has no metadata of ours")


def _tensor(tensors: dict[str, NDArray[Any]], key: str) -> NDArray[np.float64]:
    if key not in tensors or tensors[key].dtype != np.float64:
        raise ValueError(f"it has no f64 tensor {key}")
    if not np.isfinite(tensors[key]).all():
        raise ValueError("a value is not finite")
    tensors[key].flags.writeable = False
    return tensors[key]
