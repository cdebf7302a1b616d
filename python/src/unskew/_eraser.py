"""An eraser: loaded, saved, and applied to arrays."""

import json
import os
import warnings
from dataclasses import dataclass, field, fields
from pathlib import Path
from typing import Any, Self, TypeVar

import numpy as np
from numpy.typing import NDArray
from safetensors import SafetensorError
from safetensors.numpy import load, save

from unskew import _arguments, _core
from unskew._errors import InvalidEraser
from unskew._files import write_whole
from unskew._frames import dimension_names, positions
from unskew._hard import HardWords
from unskew._transport import Transport, are_erased
from unskew._vectors import as_array

_AFFINE_VERSION = 1
_TRANSPORT_VERSION = 2
_HARD_VERSION = 3
_NUMBER_TYPES = {"moves": np.float32, "kept": np.uint64, "equalized": np.uint64}
# Rows are converted a block at a time, so a large array costs little more than its result.
_BLOCK_VALUES = 1 << 20
# As in crates/math/src/eraser.rs: a value this far below the largest of its direction is rounding.
_NOISE_RATIO = 1e-9
_Part = TypeVar("_Part", Transport, HardWords)


@dataclass(frozen=True, eq=False, kw_only=True)
class Eraser:
    """The map `x - ((x - center) @ right) @ left.T`, then any `transport` or `words`, then unit length if `normalize`.

    The factors are d by k. A zero vector stays zero, and the map does not write to a column whose row of `left` is zero or only rounding.
    """

    left: NDArray[np.float64] = field(repr=False)
    right: NDArray[np.float64] = field(repr=False)
    center: NDArray[np.float64] = field(repr=False)
    method: str
    normalize: bool
    transport: Transport | None = field(default=None, repr=False)
    words: HardWords | None = field(default=None, repr=False)
    # Whether an earlier release fitted it on a model's vectors before its Normalize module.
    before_normalize: bool = field(default=False, repr=False)
    # The file that it was read from. One that is built from factors, or by `dataclasses.replace`, has none.
    _content: bytes | None = field(default=None, init=False, repr=False)
    # The names of the columns that it was fitted on, in this process. A file does not hold them.
    _columns: tuple[str, ...] | None = field(default=None, init=False, repr=False)

    @classmethod
    def load(cls, file: str | os.PathLike[str] | bytes) -> Self:
        """Reads an `eraser.safetensors`, given its path or its content. Any other file is an `InvalidEraser`."""
        content, name = (file, "the content") if isinstance(file, bytes) else (Path(file).read_bytes(), os.fspath(file))
        try:
            metadata = _metadata(content)
            if (version := metadata.get("format_version")) not in (_AFFINE_VERSION, _TRANSPORT_VERSION, _HARD_VERSION):
                raise InvalidEraser(
                    f"{name} has format version {version}, and this package reads up to {_HARD_VERSION}; upgrade unskew"
                )
            tensors = load(content)
            left, right, center = (_tensor(tensors, key) for key in ("left", "right", "center"))
            if left.ndim != 2 or not left.size or right.shape != left.shape or center.shape != left.shape[:1]:
                raise ValueError("its tensors' shapes do not agree")
            transport = _part(Transport, tensors, len(center)) if version == _TRANSPORT_VERSION else None
            words = _part(HardWords, tensors, len(center)) if version == _HARD_VERSION else None
            if (normalize := metadata.get("normalize", False)) not in (True, False):
                raise ValueError("normalize is neither true nor false")
        except (SafetensorError, KeyError, ValueError) as why:
            raise InvalidEraser(
                f"{name} is not an eraser ({why}); give an eraser.safetensors from unskew debias"
            ) from None
        before_normalize = metadata.get("before_normalize") is True
        if (note := metadata.get("note")) and not before_normalize:
            warnings.warn(str(note), stacklevel=2)
        eraser = cls(
            # Earlier releases left rounding in the directions.
            left=left if metadata.get("properties") else _without_noise(left),
            right=right,
            center=center,
            method=str(metadata.get("method", "")),
            normalize=normalize,
            transport=transport,
            words=words,
            before_normalize=before_normalize,
        )
        object.__setattr__(eraser, "_content", content)
        return eraser

    def save(self, path: str | os.PathLike[str]) -> None:
        """Writes an `eraser.safetensors`, whole or not at all, in place of any file at `path`."""
        write_whole(path, self.to_bytes())

    def to_bytes(self) -> bytes:
        """The content of its `eraser.safetensors`, which `load` takes too."""
        return self._content or self._encoded()

    def apply(self, vectors: Any, *, threads: int | None = None) -> NDArray[np.floating[Any]]:
        """A new array of the same shape, whose last axis is the vectors'. Floats keep their type; integers become f64.

        A table of numbers or a column of vectors gives a matrix. A table's columns are matched by name with those of the
        fit, and come back in their own order. A vector with a masked value is masked whole. The result does not depend
        on `threads`.
        """
        threads = _arguments.count("threads", threads)
        given = as_array(vectors)
        if (order := positions(dimension_names(vectors), self._columns)) is not None:
            return self._apply_array(given[:, order], threads)[:, np.argsort(order)]
        if isinstance(vectors, np.ma.MaskedArray):
            mask = np.ma.getmaskarray(vectors).any(axis=-1, keepdims=True) | np.zeros(given.shape, np.bool_)
            return np.ma.MaskedArray(self._apply_array(np.where(mask, 0, given), threads), mask)
        return self._apply_array(given, threads)

    def _apply_array(self, given: NDArray[Any], threads: int | None) -> NDArray[np.floating[Any]]:
        dim = len(self.center)
        if given.shape[-1:] != (dim,):
            raise ValueError(f"the eraser is for vectors of {dim} dimensions, but the array has shape {given.shape}")
        rows = given.reshape(-1, dim)
        self._check_rows(rows)
        content = self._content if _core.is_installed() else None
        is_readable_in_place = rows.dtype in (np.float32, np.float64) and rows.flags.c_contiguous and rows.flags.aligned
        if content and is_readable_in_place and rows.size:
            return _apply_compiled(content, rows, threads).reshape(given.shape)
        erased = np.empty(rows.shape, given.dtype if given.dtype.kind == "f" else np.float64)
        step = max(1, _BLOCK_VALUES // dim)
        for start in range(0, len(rows), step):
            block = rows[start : start + step]
            erased[start : start + step] = (
                _apply_compiled(content, block, threads) if content else self._apply_numpy(block)
            )
        return erased.reshape(given.shape)

    def _check_rows(self, rows: NDArray[Any]) -> None:
        """As `check_rows` in Rust."""
        if not self.transport and not self.before_normalize:
            return
        first = rows[:2000].astype(np.float64)
        first = first[first.any(axis=1)]
        if self.before_normalize and first.size and np.allclose(np.linalg.norm(first, axis=1), 1, rtol=0, atol=0.01):
            raise ValueError(
                "the eraser is for a model's vectors before its Normalize module, and would not erase these unit vectors; "
                "fold it into the model, or fit a new eraser"
            )
        if self.transport and are_erased(first, self.right):
            raise ValueError(
                "these rows were erased before, and a transport would move them again; apply it to the original rows"
            )

    def _apply_numpy(self, rows: NDArray[Any]) -> NDArray[np.float64]:
        # An eraser that was built from factors has not been through `load`.
        left = self.left if self._content else _without_noise(self.left)
        erased = rows.astype(np.float64)
        change = (erased - self.center) @ self.right @ left.T
        # Subtracting a zero is not enough: from -0.0 it leaves a zero whose sign is that of the erased score.
        is_written = rows.any(axis=1, keepdims=True) & left.any(axis=1)
        np.subtract(erased, change, out=erased, where=is_written)
        if self.transport:
            self.transport.move(rows, erased)
        if self.words:
            self.words.finish(rows, erased)
        if self.normalize:
            lengths = np.linalg.norm(erased, axis=1, keepdims=True)
            np.divide(erased, lengths, out=erased, where=lengths > 0)
        return erased

    def _encoded(self) -> bytes:
        factors = {"left": self.left, "right": self.right, "center": self.center}
        factors |= self._other_tensors()
        tensors = {name: np.ascontiguousarray(factor, _number_type(name)) for name, factor in factors.items()}
        version = _TRANSPORT_VERSION if self.transport else _HARD_VERSION if self.words else _AFFINE_VERSION
        metadata = {"format_version": version, "method": self.method, "normalize": bool(self.normalize)}
        metadata |= {"before_normalize": True} if self.before_normalize else {}
        content = save(tensors, {"unskew": json.dumps(metadata)})
        # Factors that could not be read back are refused now, while their author is there.
        self.load(content)
        return content

    def _other_tensors(self) -> dict[str, NDArray[Any]]:
        part = self.transport or self.words
        return vars(part) if part else {}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        if self._content:
            # A copy's arrays are writeable, and a change to them would not reach the file that is applied and saved.
            for factor in (self.left, self.right, self.center, *self._other_tensors().values()):
                factor.flags.writeable = False


def _without_noise(left: NDArray[np.float64]) -> NDArray[np.float64]:
    """Zeroes the rows that are only rounding. Added to a column that is smaller still, one would copy the erased score."""
    sizes = np.abs(left)
    is_noise = (sizes <= _NOISE_RATIO * sizes.max(axis=0)).all(axis=1, keepdims=True)
    cleared = np.where(is_noise, 0.0, left)
    cleared.flags.writeable = False
    return cleared


def _apply_compiled(content: bytes, rows: NDArray[Any], threads: int | None) -> NDArray[np.floating[Any]]:
    from unskew_core import _native

    # The command works on f16 in f32 too.
    is_narrow = rows.dtype.kind == "f" and rows.dtype.itemsize <= 4
    readable: NDArray[Any] = np.require(rows, np.float32 if is_narrow else np.float64, ["C_CONTIGUOUS", "ALIGNED"])
    return _native.apply(content, readable, threads)


def _metadata(content: bytes) -> dict[str, Any]:
    # safetensors gives the metadata only of a file on disk. Its header is a length, then that much JSON.
    length = int.from_bytes(content[:8], "little")
    if content[8:9] != b"{" or length > len(content) - 8:
        raise ValueError("it is not a whole safetensors file")
    match json.loads(content[8 : 8 + length]):
        case {"__metadata__": {"unskew": str(text)}} if isinstance(metadata := json.loads(text), dict):
            return metadata
    raise ValueError("it has no metadata of ours")


def _part(kind: type[_Part], tensors: dict[str, NDArray[Any]], dim: int) -> _Part:
    part = kind(**{each.name: _tensor(tensors, each.name) for each in fields(kind)})
    if not part.fits(dim):
        raise ValueError("its tensors' shapes do not agree")
    return part


def _number_type(key: str) -> np.dtype[Any]:
    return np.dtype(_NUMBER_TYPES.get(key, np.float64))


def _tensor(tensors: dict[str, NDArray[Any]], key: str) -> NDArray[Any]:
    if key not in tensors or tensors[key].dtype != _number_type(key):
        raise ValueError(f"it has no {_number_type(key).kind}{8 * _number_type(key).itemsize} tensor {key}")
    if not np.isfinite(tensors[key]).all():
        raise ValueError("a value is not finite")
    tensors[key].flags.writeable = False
    return tensors[key]
