"""Generated tables shaped like sentence embeddings of people, each with a class, a task and a split."""

from pathlib import Path

import numpy as np
import pyarrow as pa

from bench.config import CACHE
from bench.vectors import vector_column, write_arrow

DIMENSIONS = 384
FLAGS = ("--label-column", "label", "--task-column", "task", "--split-column", "split")


def people(rows: int, classes: int = 2, tasks: int = 28, dim: int = DIMENSIONS) -> Path:
    """Rows have unit length and a long tail of variances. A class moves a row, leans to some tasks and has a spread of
    its own, so that something is left to read once the means are equal."""
    path = CACHE / f"people-{rows}-{classes}-{tasks}-{dim}.arrow"
    if path.exists():
        return path
    random = np.random.default_rng(0)
    rotation = np.linalg.qr(random.normal(size=(dim, dim))).Q
    mixing = (rotation / np.sqrt(np.arange(10, dim + 10))[:, None]).astype(np.float32)
    shifts = random.normal(0, 0.12, (classes, dim))
    spreads = np.exp(random.normal(0, 0.08, (classes, dim)))
    centres = random.normal(0, 0.17, (tasks, dim)) + random.normal(0, 0.3, dim)
    task = random.integers(tasks, size=rows)
    label = np.where(random.random(rows) < 0.3, task % classes, random.integers(classes, size=rows))
    noise = random.standard_normal((rows, dim), np.float32)
    vectors = (noise * spreads[label] + shifts[label] + centres[task]).astype(np.float32) @ mixing
    vectors /= np.linalg.norm(vectors, axis=1, keepdims=True)
    split = random.choice(["train", "dev", "test"], rows, p=[0.49, 0.21, 0.3])
    columns = {"label": np.char.add("c", label.astype(str)), "task": np.char.add("t", task.astype(str)), "split": split}
    path.parent.mkdir(parents=True, exist_ok=True)
    write_arrow(pa.table(columns | {"embedding": vector_column(vectors)}), path.with_suffix(".partial"))
    return path.with_suffix(".partial").rename(path)
