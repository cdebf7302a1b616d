"""Run each comparison, ours and the peer's in turn, check that the answers agree, and print the ratios."""

import argparse
import os
import shutil
from collections.abc import Callable
from importlib.metadata import distributions
from pathlib import Path

from bench import output
from bench.config import BenchError, scratch
from bench.inputs import FULL_ROWS, Inputs
from bench.measure import Run, peer
from bench.rows import ROWS
from bench.rows.contest import Contest, Disagreement, Setting

# A side is not repeated once it has had this long: noise matters little to a long run.
ENOUGH_SECONDS = 20
LIBRARIES = (
    "gensim",
    "numpy",
    "scikit-learn",
    "pyarrow",
    "faiss-cpu",
    "onnxruntime",
    "torch",
    "concept-erasure",
    "sentence-transformers",
)
HEADER = ("Row", "Work", "Peer", "Ours", "Peer's", "Ratio", "Target", "Our peak", "Peer's peak")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("names", nargs="*", metavar="ROW", help=f"any of {', '.join(ROWS)} (default: all)")
    parser.add_argument("--rows", type=int, default=FULL_ROWS, help="targets are for the default, %(default)s")
    parser.add_argument("--repeats", type=int, default=5, help="best of this many short runs (default: %(default)s)")
    parser.add_argument("--no-limits", action="store_true", help="skip the hardware limits, which need spaCy's vectors")


def run(args: argparse.Namespace) -> int:
    if unknown := [name for name in args.names if name not in ROWS]:
        raise BenchError(f"no row is named {unknown[0]}: choose from {', '.join(ROWS)}")
    inputs, lines, failed = Inputs(args.rows), [], False
    for name in args.names or ROWS:
        row = ROWS[name]
        try:
            with scratch() as folder:
                setting = Setting(inputs, args.threads, folder / "ours", folder / "theirs")
                ours, rival, theirs = race(name, row.prepare(setting), setting, args.repeats)
        except BenchError as error:
            # The other rows' minutes of measurement are still worth printing.
            output.progress(f"{name}: {error}")
            verdict = "**answers differ**" if isinstance(error, Disagreement) else "**failed**"
            lines.append([f"`{name}`", row.work, "", "", "", verdict, f"{row.target:g}×", "", ""])
            failed = True
            continue
        ratio = theirs.seconds / ours.seconds
        times = [output.seconds(side.seconds) for side in (ours, theirs)]
        peaks = [output.megabytes(side.peak_bytes) for side in (ours, theirs)]
        target = f"{row.target:g}×" + ("" if ratio >= row.target else ", missed")
        lines.append([f"`{name}`", row.work, rival, *times, f"{ratio:.2f}×", target, *peaks])

    # A library that only another row needs may be missing.
    libraries = ", ".join(f"{name} {found.version}" for name in LIBRARIES for found in distributions(name=name))
    print(f"{args.rows:,} rows. {output.hardware(args.threads)}. {libraries}.")
    print("A peer's time leaves out Python's start-up and imports. Peaks are of the whole process.\n")
    output.table(HEADER, lines)
    if not args.no_limits:
        output.table(("Hardware limit", "Measured"), limits(inputs, args.threads))
    return int(failed)


def race(name: str, contest: Contest, setting: Setting, repeats: int) -> tuple[Run, str, Run]:
    """Our best run, and the fastest peer with its best. Sides alternate, so a busy spell slows them all."""
    ours: list[Run] = []
    peers: dict[str, list[Run]] = {rival: [] for rival in contest.peers}
    for repeat in range(max(repeats, 1)):
        attempt(f"{name}, unskew", contest.ours, setting.ours, ours)
        for rival, side in contest.peers.items():
            attempt(f"{name}, {rival}", side, setting.theirs, peers[rival])
            if repeat == 0:
                contest.check(ours[0], peers[rival][0])
    best = {rival: fastest(runs) for rival, runs in peers.items()}
    winner = min(best, key=lambda rival: best[rival].seconds)
    return fastest(ours), winner, best[winner]


def attempt(title: str, side: Callable[[], Run], out: Path, runs: list[Run]) -> None:
    if sum(run.seconds for run in runs) >= ENOUGH_SECONDS:
        return
    # Nobody is charged for deleting or flushing an earlier run's files.
    shutil.rmtree(out, ignore_errors=True)
    out.mkdir()
    os.sync()
    runs.append(side())
    output.progress(f"{title}: {output.seconds(runs[-1].seconds)}")


def fastest(runs: list[Run]) -> Run:
    return min(runs, key=lambda run: run.seconds)


def limits(inputs: Inputs, threads: int) -> list[tuple[str, str]]:
    lines = []
    for kind, path in {"text": inputs.text(), "Arrow": inputs.arrow()}.items():
        with scratch() as folder:
            os.sync()
            copy = peer("limits.copy", path, folder / "copy", threads=threads)
        lines.append((f"Copy the {kind} file, {output.megabytes(path.stat().st_size)}", output.seconds(copy.seconds)))
    product = peer("limits.product", threads=threads)
    return [
        *lines,
        ("f32 matrix product in NumPy", f"{product.report['operations'] / product.seconds / 1e9:.0f} GFLOP/s"),
    ]
