"""What every method leaves readable, and keeps of the neighbours, on three real sets."""

import argparse
import zlib
from dataclasses import dataclass
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq

from bench import output
from bench.config import GLOVE, GLOVE_LABELS, PEOPLE, scratch, shared
from bench.measure import unskew

# Those of one line share a job.
JOBS = [
    (
        ["mp", "matched", "tmp", "inlp", "leace", "splince", "hard", "random", "spread", "counterfactual", "transport"],
        [],
    ),
    (["spread", "transport"], ["--rank", "20"]),
]
LANGUAGES = "data/sentences/languages.mbert.parquet"
PAIRS = "data/benchmarks/definitional_pairs.tsv"


@dataclass(frozen=True)
class Set:
    title: str
    arguments: list[object]
    lacks_input_for: set[str]


def with_more_dev(source: Path, dest: Path) -> Path:
    """Half of the train rows go to the attackers, who then have more fresh rows than the eraser was fitted on."""
    table = pq.read_table(source)
    rows = zip(table["split"].to_pylist(), table["person"].to_pylist(), strict=True)
    splits = ["dev" if split == "train" and zlib.crc32(str(person).encode()) % 2 else split for split, person in rows]
    pq.write_table(table.drop_columns("split").append_column("split", pa.array(splits)), dest)
    return dest


def sets(folder: Path) -> list[Set]:
    def columns(label: str, task: str, unit: str) -> list[object]:
        return ["--label-column", label, "--task-column", task, "--unit-column", unit, "--split-column", "split"]

    people = columns("gender", "field", "person")
    return [
        Set("GloVe", [shared(GLOVE), "--labels", shared(GLOVE_LABELS)], {"splince", "counterfactual"}),
        Set("People", [shared(PEOPLE), *people], {"hard", "counterfactual"}),
        Set(
            "People, richer attacker",
            [with_more_dev(shared(PEOPLE), folder / "p.parquet"), *people],
            {"hard", "counterfactual"},
        ),
        Set("Languages", [shared(LANGUAGES), *columns("language", "topic", "sentence")], {"hard"}),
    ]


def cells(data: Set, folder: Path, threads: int) -> dict[str, str]:
    """Each line's leakage and neighbours kept."""
    found = {}
    for all_methods, flags in JOBS:
        methods = [method for method in all_methods if method not in data.lacks_input_for]
        output.progress(f"{data.title}: {', '.join(methods)}")
        pairs = ["--pairs", shared(PAIRS)] if "hard" in methods else []
        measured = ["--metrics", "leakage,retrieval,versions", "--out", folder / "out", "--overwrite"]
        job = unskew(
            "debias", *data.arguments, "--method", ",".join(methods), *flags, *pairs, *measured, threads=threads
        )
        for space in job.report["spaces"]:
            figures = {metric["name"]: metric.get("value", 0.0) for metric in space["metrics"]}
            line = "Original" if space["name"] == "original" else f"`{' '.join([space['name'], *flags])}`"
            found["Chance"] = f"{figures['leakage/chance']:.2f}"
            # Where rows have versions, bringing those together is the aim, and must change the neighbours.
            kept = figures.get("versions/found_at_10", figures["retrieval/overlap_at_10"])
            found[line] = f"{figures['leakage/strongest']:.2f} / {kept:.2f}"
    return found


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """It has none of its own."""


def run(args: argparse.Namespace) -> int:
    with scratch() as folder:
        columns = {data.title: cells(data, folder, args.threads) for data in sets(folder)}
    lines = [
        "Chance",
        "Original",
        *(f"`{' '.join([method, *flags])}`" for methods, flags in JOBS for method in methods),
    ]
    output.table(
        ["Reads / keeps", *columns], ([line, *(found.get(line, "") for found in columns.values())] for line in lines)
    )
    return 0
