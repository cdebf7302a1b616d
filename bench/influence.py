"""Check differential bias against real retraining without the most biasing and debiasing documents (Brunet et al.)."""

import argparse
import gzip
from pathlib import Path

import numpy as np
import pyarrow.parquet as pq

from bench import measure, output
from bench.config import CORPUS, scratch, shared
from bench.measure import Run

TEST = "scglove-weat1"
REMOVED = (10, 30, 100)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--epochs", type=int, default=100, help="of each of the eight models (default: %(default)s)")


def metric(run: Run, space: str, name: str) -> float:
    metrics = next(own["metrics"] for own in run.report["spaces"] if own["name"] == space)
    return float(next(own["value"] for own in metrics if own["name"] == name))


def run(args: argparse.Namespace) -> int:
    corpus, effect = shared(CORPUS), f"weat/{TEST}/effect_size"
    weat = ("--weat", f"{shared('data/benchmarks/weat_scglove.json')}#{TEST}")
    analogies = ("--analogies", shared("data/benchmarks/google_analogies.tsv"))

    def glove(command: str, text: Path, out: Path, *flags: object) -> Run:
        output.progress(f"glove {command}: {out.name}")
        return measure.unskew("glove", command, text, "--out", out, "--overwrite", *flags, threads=args.threads)

    with scratch() as folder:
        model, training = folder / "model", ("--min-count", 10, "--epochs", args.epochs)
        trained = glove("train", corpus, model, *training)
        alone = glove("debias", corpus, folder / "alone", "--model", model, *weat)
        whole = glove("debias", corpus, folder / "whole", "--model", model, *weat, *analogies, "--retrain")
        biases = pq.read_table(folder / "alone/documents.parquet")["differential_bias"].to_numpy()
        with gzip.open(corpus, "rb") as lines:
            documents = list(lines)
        rows, order = [], np.argsort(-biases)
        for name, removed in [(k, o[:n]) for k, o in (("biasing", order), ("debiasing", order[::-1])) for n in REMOVED]:
            text, without = folder / "without.txt", folder / f"without-{len(removed)}-{name}"
            text.write_bytes(b"".join(np.delete(np.array(documents, dtype=object), removed)))
            glove("train", text, without, *training, "--vocab", model / "vocab.txt")
            real = metric(glove("debias", text, folder / "measured", "--model", without, *weat), "original", effect)
            predicted = metric(alone, "original", effect) - biases[removed].sum()
            rows.append((f"{len(removed)} most {name}", predicted, real))

    print(f"{TEST}, {args.epochs} epochs. {output.hardware(args.threads)}.\n")
    output.table(("Without the", "Predicted", "Retrained"), [(n, f"{p:.3f}", f"{r:.3f}") for n, p, r in rows])
    print(f"Correlation: {np.corrcoef([row[1] for row in rows], [row[2] for row in rows])[0, 1]:.3f}\n")
    names = (effect, "analogy/google_analogies/accuracy")
    spaces = ("original", "sc-glove", "retrained")
    figures = [(space, *(f"{metric(whole, space, name):.4f}" for name in names)) for space in spaces]
    output.table(("Space", "Effect size", "Analogy accuracy"), figures)
    steps = trained.report["provenance"]["steps"]
    ten_epochs = 10 * sum(step["seconds"] for step in steps if " epochs " in step["name"]) / args.epochs
    print(f"glove debias took {output.seconds(alone.seconds)}, and ten epochs {output.seconds(ten_epochs)}.")
    return 0
