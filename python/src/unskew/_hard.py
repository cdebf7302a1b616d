"""What an eraser of `hard` does after its projection."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

_KEY_BASE = 0x9E3779B97F4A7C15


@dataclass(frozen=True, eq=False, kw_only=True)
class HardWords:
    """Each row gets back its length. A row whose key is in `kept` stays as it was, and one in `equalized` is replaced."""

    kept: NDArray[np.uint64]
    equalized: NDArray[np.uint64]
    equalized_vectors: NDArray[np.float64]

    def fits(self, dim: int) -> bool:
        """Whether its shapes are for vectors of this length."""
        return self.kept.ndim == self.equalized.ndim == 1 and self.equalized_vectors.shape == (len(self.equalized), dim)

    def finish(self, original: NDArray[Any], projected: NDArray[np.float64]) -> None:
        """In place."""
        before, after = (
            np.linalg.norm(rows.astype(np.float64), axis=1, keepdims=True) for rows in (original, projected)
        )
        projected *= np.divide(before, after, out=np.ones_like(after), where=after > 0)
        keys = _keys(original)
        is_kept = np.isin(keys, self.kept)
        projected[is_kept] = original[is_kept]
        vectors = dict(zip(self.equalized, self.equalized_vectors, strict=True))
        for row in np.flatnonzero(np.isin(keys, self.equalized)):
            projected[row] = vectors[keys[row]]


def _keys(rows: NDArray[Any]) -> NDArray[np.uint64]:
    """As `vector_key` in Rust: the bits of a row's f32 values as the digits of one number, modulo 2**64."""
    # Adding zero turns -0 into 0.
    bits = (rows.astype(np.float32) + np.float32(0)).view(np.uint32)
    powers = np.array([pow(_KEY_BASE, power, 2**64) for power in reversed(range(rows.shape[1]))], np.uint64)
    keys: NDArray[np.uint64] = (bits * powers).sum(axis=1, dtype=np.uint64)
    return keys
