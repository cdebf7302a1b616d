"""Show how the default job's CPU time grows with the rows, the columns, the classes and the task's values."""

import argparse

from bench import output
from bench.config import scratch
from bench.measure import unskew
from bench.people import DIMENSIONS, FLAGS, people

# Rows, columns, classes and task values.
SHAPES = [(3000, dim, 2, 28) for dim in (DIMENSIONS, 1536, 4096)]
SHAPES += [(rows, DIMENSIONS, 2, 28) for rows in (50_000, 500_000)]
SHAPES += [(50_000, DIMENSIONS, 100, 28), (50_000, DIMENSIONS, 2, 1000)]


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--memory", default="2GiB", help="default: %(default)s")


def run(args: argparse.Namespace) -> int:
    lines = []
    for rows, dim, classes, tasks in SHAPES:
        with scratch() as folder:
            job = [
                "debias",
                people(rows, classes, tasks, dim),
                *FLAGS,
                "--memory",
                args.memory,
                "--out",
                folder / "out",
            ]
            done = unskew(*job, threads=args.threads)
        used = [output.seconds(done.seconds), output.seconds(done.cpu_seconds), output.megabytes(done.peak_bytes)]
        lines.append([f"{rows:,}", f"{dim:,}", f"{classes:,}", f"{tasks:,}", *used])
        output.progress(", ".join(lines[-1]))
    print(f"{output.hardware(args.threads)}.\n")
    output.table(("Rows", "Columns", "Classes", "Task values", "Time", "CPU", "Peak"), lines)
    return 0
