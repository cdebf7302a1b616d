"""Show how the default job's CPU time grows with the rows, the classes and the task's values."""

import argparse

from bench import output
from bench.config import scratch
from bench.measure import unskew
from bench.people import DIMENSIONS, FLAGS, people

# Rows, classes and task values.
SHAPES = [(5000, 2, 28), (50_000, 2, 28), (500_000, 2, 28)]
SHAPES += [(50_000, count, 28) for count in (10, 100, 1000)] + [(50_000, 2, count) for count in (10, 100, 1000)]


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--memory", default="2GiB", help="default: %(default)s")


def run(args: argparse.Namespace) -> int:
    lines = []
    for rows, classes, tasks in SHAPES:
        # The means of more classes than dimensions leave nothing to keep.
        command = "debias" if classes < DIMENSIONS else "evaluate"
        with scratch() as folder:
            job = [command, people(rows, classes, tasks), *FLAGS, "--memory", args.memory, "--out", folder / "out"]
            done = unskew(*job, threads=args.threads)
        used = [output.seconds(done.seconds), output.seconds(done.cpu_seconds), output.megabytes(done.peak_bytes)]
        lines.append([f"`{command}`", f"{rows:,}", f"{classes:,}", f"{tasks:,}", *used])
        output.progress(", ".join(lines[-1]))
    print(f"{DIMENSIONS} columns. {output.hardware(args.threads)}.\n")
    output.table(("Command", "Rows", "Classes", "Task values", "Time", "CPU", "Peak"), lines)
    return 0
