"""Debias generated Arrow and Parquet sources under a memory limit, and show how time and memory grow with the rows."""

import argparse
import os
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from bench import output
from bench.config import BenchError, scratch
from bench.measure import Run, unskew
from bench.vectors import read_arrow, vector_column, write_arrow

DIMENSIONS = 300
LABEL_EVERY = 100
BLOCK_ROWS = 200 * LABEL_EVERY
# Arrow's default writer refuses an array of 2³¹ values, so a source over 8 GB needs a second batch.
BATCH_ROWS = (2**31 - 1) // DIMENSIONS
WRITERS = {"arrow": write_arrow, "parquet": pq.write_table}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--rows",
        type=int,
        nargs="+",
        default=[500_000, 5_000_000],
        help="default: 500000 5000000, or 0.6 and 6 GB; leave four times the largest free on the disk",
    )
    parser.add_argument("--formats", nargs="+", choices=WRITERS, default=list(WRITERS), help="default: both")
    parser.add_argument("--memory", default="512MB", help="default: %(default)s")


def run(args: argparse.Namespace) -> int:
    lines = []
    for kind in args.formats:
        first: Run | None = None
        for rows in sorted(args.rows):
            size, result = debias(kind, rows, args.memory, args.threads)
            first = first or result
            figures = [output.megabytes(size), output.seconds(result.seconds), output.megabytes(result.peak_bytes)]
            growth = (rows / min(args.rows), result.seconds / first.seconds, result.peak_bytes / first.peak_bytes)
            lines.append([kind, f"{rows:,}", *figures, *(f"{factor:.1f}×" for factor in growth)])
            output.progress(", ".join(lines[-1][:5]))
    print(f"{DIMENSIONS} columns, `--memory {args.memory} --metrics none`. {output.hardware(args.threads)}.\n")
    output.table(("Format", "Rows", "File", "Time", "Peak", "Growth: rows", "time", "peak"), lines)
    return 0


def debias(kind: str, rows: int, memory: str, threads: int) -> tuple[int, Run]:
    with scratch() as folder:
        source, raw = folder / f"source.{kind}", folder / "raw"
        output.progress(f"generating {rows:,} rows of {kind}")
        WRITERS[kind](generate(rows, raw), source)
        raw.unlink()
        os.sync()  # The job is not charged for flushing its source.
        flags = ["--label-column", "label", "--memory", memory, "--metrics", "none", "--out", folder / "out"]
        result = unskew("debias", source, *flags, threads=threads)
        written = folder / "out/mp" / f"embeddings.{kind}"
        if (count := count_rows(written)) != rows:
            raise BenchError(f"{rows:,} rows of {kind} went in, and {count:,} came out")
        return source.stat().st_size, result


def generate(rows: int, raw: Path) -> pa.Table:
    """A table whose vectors are mapped from the file `raw`, so that its batches can be larger than memory."""
    random = np.random.default_rng(0)
    with raw.open("wb") as file:
        for start in range(0, rows, BLOCK_ROWS):
            block = random.random((min(BLOCK_ROWS, rows - start), DIMENSIONS), np.float32) - 0.5
            block[:: 2 * LABEL_EVERY, 0] += 1  # Class "a", so that there is something to erase.
            block.tofile(file)
    matrix = np.memmap(raw, np.float32, "r", shape=(rows, DIMENSIONS))
    ids = np.arange(rows)
    labels = pa.array(["a", "b"]).take(pa.array(ids // LABEL_EVERY % 2, mask=ids % LABEL_EVERY != 0))
    batches = [vector_column(matrix[start : start + BATCH_ROWS]) for start in range(0, rows, BATCH_ROWS)]
    return pa.table({"id": ids, "label": labels, "embedding": pa.chunked_array(batches)})


def count_rows(path: Path) -> int:
    return int(pq.read_metadata(path).num_rows if path.suffix == ".parquet" else read_arrow(path).num_rows)
