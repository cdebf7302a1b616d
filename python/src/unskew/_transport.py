"""The part of an eraser that is not affine."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray


@dataclass(frozen=True, eq=False, kw_only=True)
class Transport:
    """Moves a projected row `z` by `(z - origins[r]) @ moves[r]` for each route `r`.

    The routes' shares are the softmax of `x @ router.T + router_bias`, with `x` the row before the projection.
    """

    router: NDArray[np.float64]
    router_bias: NDArray[np.float64]
    origins: NDArray[np.float64]
    moves: NDArray[np.float32]

    def fits(self, dim: int) -> bool:
        """Whether it has a route, and its shapes are for vectors of this length."""
        routes = self.router_bias.size
        shapes = [tensor.shape for tensor in (self.router_bias, self.router, self.origins, self.moves)]
        return routes > 0 and shapes == [(routes,), (routes, dim), (routes, dim), (routes, dim, dim)]

    def move(self, original: NDArray[Any], projected: NDArray[np.float64]) -> None:
        """In place. Zero vectors, and columns that no route writes to, keep their bits."""
        scores = original @ self.router.T + self.router_bias
        shares = np.exp(scores - scores.max(axis=1, keepdims=True))
        shares /= shares.sum(axis=1, keepdims=True)
        change = np.zeros_like(projected)
        for share, origin, moves in zip(shares.T, self.origins, self.moves, strict=True):
            change += share[:, None] * ((projected - origin) @ moves)
        is_written = original.any(axis=1, keepdims=True) & self.moves.any(axis=(0, 1))
        np.add(projected, change, out=projected, where=is_written)


def are_erased(rows: NDArray[np.float64], right: NDArray[np.float64]) -> bool:
    """Whether the rows hold only rounding along the columns of `right`, as `has_transported` judges in Rust."""
    amounts = rows @ right
    return bool(amounts.size >= 16 and np.mean(amounts**2) < 0.02**2 * np.mean(rows**2))
