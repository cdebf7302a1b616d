"""What the hardware allows: the best of a few file copies and matrix products."""

import os
import shutil
from timeit import repeat

import numpy as np


def copy(source: str, dest: str) -> dict[str, float]:
    """Through the page cache, without waiting for the disk."""
    times = []
    for _ in range(3):
        times += repeat(lambda: shutil.copyfile(source, dest), repeat=1, number=1)
        os.remove(dest)
    return {"seconds": min(times)}


def product() -> dict[str, float]:
    size = 2048
    left, right, out = np.random.default_rng(0).random((3, size, size), np.float32)
    times = repeat(lambda: np.matmul(left, right, out=out), repeat=8, number=1)
    return {"seconds": min(times), "operations": 2 * size**3}
