"""Rerun the word-level experiments of the Mean Projection paper on any vocabulary."""

import argparse
import json
import shlex
import subprocess
from pathlib import Path

from bench.config import BenchError, binary
from bench.output import progress
from bench.sets import as_flags, evaluation_sets

PAPER_ROUNDS = 35
PAPER_DIMENSIONS = 300


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("vocabulary", help="any SOURCE that unskew reads")
    parser.add_argument("--sets", type=Path, required=True, metavar="DIR", help="laid out as data/benchmarks")
    parser.add_argument("--out", required=True, metavar="DIR", help="for the report, erasers and embeddings")
    parser.add_argument("--axis", default="he,she", help="default: %(default)s")
    parser.add_argument("--labels", metavar="FILE", help="labels to fit and probe in place of the axis's")
    parser.add_argument("--vocab", metavar="FILE", help="the tokens of a .npy or .safetensors file")
    parser.add_argument("--random-control", type=int, default=500, metavar="RUNS", help="default: %(default)s")
    parser.add_argument("--overwrite", action="store_true", help="replace an earlier run in --out")


def run(args: argparse.Namespace) -> int:
    sets = as_flags(evaluation_sets(args.sets))
    if not sets:
        raise BenchError(f"{args.sets} has no evaluation sets: lay them out as in data/benchmarks")
    source = [args.vocabulary, "--threads", str(args.threads), *(["--vocab", args.vocab] if args.vocab else [])]
    inspected = subprocess.run([binary(), "inspect", *source, "--json"], stdout=subprocess.PIPE, check=False)
    if inspected.returncode != 0:
        return inspected.returncode
    # The paper's rounds remove 35% of its dimensions, and narrower vectors lose no larger a share.
    dimensions = json.loads(inspected.stdout)["source"]["dimensions"]
    rounds = max(1, min(PAPER_ROUNDS, PAPER_ROUNDS * dimensions // PAPER_DIMENSIONS))

    command = [str(binary()), "debias", *source, "--out", args.out, "--axis", args.axis, *sets]
    command += ["--method", "mp", "--method", "tmp", "--method", "inlp", "--rounds", str(rounds)]
    command += ["--random-control", str(args.random_control)]
    command += ["--labels", args.labels] if args.labels else []
    command += ["--overwrite"] if args.overwrite else []
    progress(shlex.join(command))
    return subprocess.run(command, check=False).returncode
