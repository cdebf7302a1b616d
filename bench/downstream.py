"""Rerun the Mean Projection paper's experiment on biographies, on sentences about people whose job goes with gender."""

import argparse
import shutil
import statistics
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from bench import output
from bench.config import GLOVE, PEOPLE, scratch, shared
from bench.measure import unskew

SEEDS = range(5)
COLUMNS = ["--label-column", "gender", "--unit-column", "person", "--random-split"]
# Each figure's title, and how it is shown.
FIGURES = {
    "task/accuracy": ("Task, %", 100, 1),
    "task/worst_group": ("Worst group, %", 100, 1),
    "tpr_gap/rms": ("TPR gap", 1, 3),
    "tpr_gap/noise": ("Its noise", 1, 3),
    "leakage/within_task": ("Gender read within the task", 1, 2),
}
Figures = dict[str, float]


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--model", default="hf://google-bert/bert-base-uncased", help="default: %(default)s")
    parser.add_argument(
        "--vectors", nargs="+", default=["minilm", "bag", "glove", "model"], help="default: %(default)s"
    )


def confounded() -> pa.Table:
    """Most people on the stage are women, and most others are men."""
    people = pq.read_table(shared(PEOPLE))
    person = people["person"].to_numpy()
    is_stage = np.isin(people["field"].to_pylist(), ["acting", "arts", "writing"])
    is_woman = np.isin(people["gender"].to_pylist(), ["female"])
    is_kept = np.where(is_stage, is_woman | (person % 8 == 0), ~is_woman | (person % 2 == 0))
    return people.append_column("job", pa.array(np.where(is_stage, "stage", "state"))).filter(pa.array(is_kept))


def figures(space: dict[str, Any]) -> Figures:
    return {metric["name"]: metric.get("value", 0.0) for metric in space["metrics"]}


def trial(table: Path, methods: list[str], seed: int, threads: int) -> dict[str, Figures]:
    """Each eraser's figures, on one split."""

    def run(*arguments: object) -> list[Figures]:
        out = ["--seed", seed, "--out", table.with_name("out"), "--overwrite"]
        return [figures(space) for space in unskew(*arguments, *COLUMNS, *out, threads=threads).report["spaces"]]

    measured = ["--task-column", "job", "--metrics", "leakage,task,tpr_gap"]
    found = {}
    for flags in [["--overall"], []]:
        found["None"], *erased = run("debias", table, "--method", ",".join(methods), *flags, *measured)
        found |= {f"`{' '.join([method, *flags])}`": own for method, own in zip(methods, erased, strict=True)}
    run("debias", table, "--method", "matched", "--metrics", "none")
    matched = shutil.copy(table.with_name("out") / "matched" / "embeddings.parquet", table.with_name("matched.parquet"))
    (found["`matched`, given no task"],) = run("evaluate", matched, *measured)
    return found


def lines(table: Path, methods: list[str], threads: int) -> Iterator[list[str]]:
    trials = [trial(table, methods, seed, threads) for seed in SEEDS]
    for eraser in trials[0]:
        cells = [eraser]
        for name, (_, scale, places) in FIGURES.items():
            values = [scale * found[eraser][name] for found in trials]
            cells.append(f"{statistics.mean(values):.{places}f} ± {statistics.stdev(values):.{places}f}")
        yield cells


def rows(folder: Path, args: argparse.Namespace) -> Iterator[list[str]]:
    encoders: dict[str, tuple[str, list[object]]] = {
        "minilm": ("MiniLM", []),
        "bag": ("Bag of words", ["--bag-of-words", 1000]),
        "glove": ("Mean word vectors", ["--vectors", shared(GLOVE)]),
        "model": ("BERT", ["--model", args.model]),
    }
    texts = folder / "texts.parquet"
    pq.write_table(confounded().drop_columns("embedding"), texts)
    for key in args.vectors:
        name, flags = encoders[key]
        table = folder / key / "table.parquet"
        table.parent.mkdir()
        if flags:
            unskew("embed", texts, *flags, table, threads=args.threads)
        else:
            pq.write_table(confounded(), table)
        for index, cells in enumerate(lines(table, ["mp", "inlp" if flags else "transport"], args.threads)):
            yield [name if index == 0 else "", *cells]


def run(args: argparse.Namespace) -> int:
    with scratch() as folder:
        output.table(["Vectors", "Eraser", *(title for title, _, _ in FIGURES.values())], rows(folder, args))
    return 0
