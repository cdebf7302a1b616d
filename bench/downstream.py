"""Rerun the Mean Projection paper's experiment on biographies, on Wikipedia's sentences about people."""

import argparse
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import pyarrow.parquet as pq

from bench import output
from bench.config import GLOVE, PEOPLE, scratch, shared
from bench.measure import unskew

COLUMNS = ["--label-column", "gender", "--task-column", "field", "--unit-column", "person", "--split-column", "split"]
HEADER = ["Vectors", "Eraser", "Directions", "Task, %", "TPR gap", "Its change", "Gender read within the task"]


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--model", default="hf://google-bert/bert-base-uncased", help="default: %(default)s")


def figures(space: dict[str, Any]) -> dict[str, float]:
    return {metric["name"]: metric.get("value", 0.0) for metric in space["metrics"]}


def line(eraser: str, own: dict[str, float], original: dict[str, float]) -> list[str]:
    gap = own["tpr_gap/rms"]
    change = "" if own is original else f"{gap / original['tpr_gap/rms'] - 1:+.0%}"
    leakage = own["leakage/within_task"]
    return [
        eraser,
        f"{own['change/rank']:.0f}",
        f"{100 * own['task/accuracy']:.1f}",
        f"{gap:.3f}",
        change,
        f"{leakage:.2f}",
    ]


def lines(table: Path, threads: int) -> list[list[str]]:
    found = []
    for scope, flags in [("overall", []), ("within the task", ["--within-task"])]:
        measured = ["--metrics", "leakage,task,tpr_gap,change", "--out", table.with_name("out"), "--overwrite"]
        job = unskew("debias", table, *COLUMNS, "--method", "mp,inlp", *flags, *measured, threads=threads)
        original, mp, inlp = map(figures, job.report["spaces"])
        found += [] if flags else [line("None", original, original)]
        found += [line(f"MP, {scope}", mp, original), line(f"INLP, {scope}", inlp, original)]
    return found


def rows(folder: Path, model: str, threads: int) -> Iterator[list[str]]:
    encoders: dict[str, list[object]] = {
        "Bag of words": ["--bag-of-words", 1000],
        "Mean word vectors": ["--vectors", shared(GLOVE)],
        "BERT": ["--model", model],
    }
    texts = folder / "texts.parquet"
    table = folder / "table.parquet"
    pq.write_table(pq.read_table(shared(PEOPLE)).drop_columns("embedding"), texts)
    for name, flags in encoders.items():
        unskew("embed", texts, *flags, table, "--overwrite", threads=threads)
        for index, cells in enumerate(lines(table, threads)):
            yield [name if index == 0 else "", *cells]


def run(args: argparse.Namespace) -> int:
    with scratch() as folder:
        output.table(HEADER, rows(folder, args.model, args.threads))
    return 0
