"""Compare MP, TMP, INLP and LEACE on skewed, heavy-tailed, mixed and imbalanced data, and on real word vectors."""

import argparse
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pyarrow as pa
from threadpoolctl import threadpool_limits

from bench import output
from bench.cases import CASES, DIMENSIONS
from bench.config import scratch
from bench.measure import unskew
from bench.probe import balanced_accuracy
from bench.vectors import Array, erase, load_eraser, vector_column, write_arrow

METHODS = ("mp", "tmp", "inlp", "leace")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--rows", type=int, default=5000, help="synthetic train rows a class (default: %(default)s)")
    parser.add_argument("--seeds", type=int, default=3, help="default: %(default)s")


def run(args: argparse.Namespace) -> int:
    lines = []
    # liblinear has one thread but releases the GIL, so the cores go to whole trials.
    with threadpool_limits(1), ThreadPoolExecutor(args.threads) as pool:
        trials = {case: [pool.submit(trial, case, seed, args.rows) for seed in range(args.seeds)] for case in CASES}
        try:
            for case, futures in trials.items():
                accuracies, ranks = np.array([future.result() for future in futures]).T
                lines.append([case, *map(cell, accuracies, ranks)])
                output.progress(" | ".join(lines[-1]))
        finally:
            pool.shutdown(cancel_futures=True)
    print(f"Balanced accuracy of a linear probe fitted and scored on fresh rows: mean ± SD over {args.seeds} seeds,")
    print("with the mean number of directions removed in brackets. Chance is 0.50. Fresh rows have no outliers.")
    print(f"Synthetic cases have {2 * args.rows:,}×{DIMENSIONS} train rows. INLP stops by its own rule.\n")
    output.table(("Data", "Original", *(method.upper() for method in METHODS)), lines)
    return 0


def trial(case: str, seed: int, size: int) -> list[tuple[float, int]]:
    """The probe's accuracy and the eraser's rank, for the original rows and then each method."""
    train, dev, fresh = CASES[case](np.random.default_rng(seed), size)
    columns = {
        "label": np.concatenate([train.labels, dev.labels]).astype(str),
        "split": np.repeat(["train", "dev"], [len(train.labels), len(dev.labels)]),
        "embedding": vector_column(np.vstack([train.rows, dev.rows])),
    }
    with scratch() as folder:
        source, out = folder / "source.arrow", folder / "out"
        write_arrow(pa.table(columns), source)
        flags = ["--label-column", "label", "--split-column", "split", "--metrics", "none", "--seed", seed]
        unskew("debias", source, *flags, *(f"--method={method}" for method in METHODS), "--out", out, threads=1)
        erasers = [load_eraser(out, method) for method in METHODS]
    results = [(balanced_accuracy(erase(fresh.rows, e), fresh.labels), e["left"].shape[1]) for e in erasers]
    return [(balanced_accuracy(fresh.rows, fresh.labels), 0), *results]


def cell(accuracies: Array, ranks: Array) -> str:
    spread = f" ± {accuracies.std(ddof=1):.2f}" if len(accuracies) > 1 else ""
    return f"{accuracies.mean():.2f}{spread}" + (f" ({ranks.mean():.3g})" if ranks.any() else "")
