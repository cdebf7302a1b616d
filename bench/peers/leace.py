"""LEACE by its authors' package, concept-erasure."""

import time

import numpy as np
import torch

from bench.vectors import SAMPLE_STEP, WARM_UP_ROWS

# On new torch the package imports only with its functions left uncompiled.
setattr(torch.jit, "script", lambda function: function)  # noqa: B010

from concept_erasure import LeaceEraser


def fit_and_apply(vectors: str, labels: str, sample: str) -> dict[str, float]:
    rows = torch.from_numpy(np.load(vectors))
    classes = torch.from_numpy(np.load(labels))

    def erased(count: int) -> torch.Tensor:
        # Both are on by default. They make another eraser than the paper's, and take longer.
        eraser = LeaceEraser.fit(rows[:count], classes[:count], shrinkage=False, constrain_cov_trace=False)
        return eraser(rows[:count])

    erased(WARM_UP_ROWS)
    start = time.perf_counter()
    result = erased(len(rows))
    seconds = time.perf_counter() - start
    np.save(sample, result[::SAMPLE_STEP].numpy())
    return {"seconds": seconds}
