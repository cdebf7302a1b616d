"""Our side of a row in Python, timed as a peer is: `python -m bench.in_python METHOD VECTORS LABELS SAMPLE THREADS`."""

import json
import sys
import time

import numpy as np
import unskew

from bench.vectors import SAMPLE_STEP, WARM_UP_ROWS, Array


def fit_and_apply(method: str, vectors: str, labels: str, sample: str, threads: int) -> dict[str, float]:
    rows = np.load(vectors)
    classes = np.load(labels)

    def erased(count: int) -> Array:
        # The peers do not scale the erased rows back to length 1.
        eraser = unskew.fit(rows[:count], classes[:count], method, no_normalize=True, threads=threads)
        return np.asarray(eraser.apply(rows[:count], threads=threads))

    erased(WARM_UP_ROWS)
    start = time.perf_counter()
    result = erased(len(rows))
    seconds = time.perf_counter() - start
    np.save(sample, result[::SAMPLE_STEP])
    return {"seconds": seconds}


if __name__ == "__main__":
    method, vectors, labels, sample, threads = sys.argv[1:]
    json.dump(fit_and_apply(method, vectors, labels, sample, int(threads)), sys.stdout)
