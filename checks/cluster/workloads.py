"""Data for jobs, the jobs themselves, and what each should write."""

import hashlib
import json
import tempfile
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import numpy as np
import pyarrow as pa
from bucket import Bucket, url
from processes import binary, run

SHARDS = 12
CLASSES = 3


def shard(number: int, rows: int = 1500, dim: int = 24, seed: int = 0, label_every: int = 1) -> bytes:
    """An Arrow file of rows in three classes, whose means differ."""
    random = np.random.default_rng([seed, number])
    labels = random.integers(CLASSES, size=rows)
    vectors = random.standard_normal((rows, dim), dtype=np.float32) + 2 * np.eye(CLASSES, dim, dtype=np.float32)[labels]
    table = pa.table(
        {
            "token": [f"w{number * rows + row}" for row in range(rows)],
            "embedding": pa.FixedSizeListArray.from_arrays(vectors.ravel(), dim),
            "label": [None if row % label_every else f"class{label}" for row, label in enumerate(labels)],
        }
    )
    sink = pa.BufferOutputStream()
    with pa.ipc.new_file(sink, table.schema) as writer:
        writer.write_table(table)
    return bytes(sink.getvalue())


def digests(files: Mapping[str, bytes]) -> dict[str, str]:
    """A hash of each file of an output, without the parts that name the run."""
    result = {}
    for name, content in files.items():
        if name == "report.json":
            # Numbers stay text, so that they are compared digit for digit.
            report = json.loads(content, parse_float=str)
            del report["provenance"]
            content = json.dumps(report).encode()
        names_the_run = Path(name).name in ("report.html", "_unskew.json")
        result[name] = "present" if names_the_run else hashlib.sha256(content).hexdigest()
    return result


@dataclass(frozen=True)
class Workload:
    """A command line without its output, which is a folder or the file `file` in one."""

    command: tuple[str, ...]
    file: str = ""

    def args(self, folder: str) -> list[str]:
        return [*self.command, "--out", f"{folder}/{self.file}" if self.file else folder]

    def expected(self, bucket: Bucket) -> dict[str, str]:
        return _in_one_thread(self, bucket)


@cache
def _in_one_thread(workload: Workload, bucket: Bucket) -> dict[str, str]:
    with tempfile.TemporaryDirectory() as folder:
        out = Path(folder) / "out"
        run([binary("unskew"), *workload.args(str(out)), "--threads", 1], bucket.env())
        files = {str(path.relative_to(out)): path.read_bytes() for path in out.rglob("*") if path.is_file()}
    assert files, "the run in one thread wrote nothing"
    return digests(files)


@dataclass(frozen=True)
class Dataset:
    """A folder of shards in the bucket."""

    folder: str

    @classmethod
    def create(cls, bucket: Bucket, name: str, shards: int = SHARDS, rows: int = 1500, dim: int = 24) -> "Dataset":
        dataset = cls(f"data/{name}")
        for number in range(shards):
            bucket.put(dataset.part(number), shard(number, rows, dim))
        return dataset

    def part(self, number: int) -> str:
        return f"{self.folder}/part-{number:02}.arrow"

    def debias(self, method: str = "mp", *flags: str, metrics: str = "change") -> Workload:
        labels = ("--label-column", "label")
        return Workload(("debias", url(f"{self.folder}/"), *labels, "--method", method, "--metrics", metrics, *flags))

    def inlp(self, rounds: int = 2) -> Workload:
        return self.debias("inlp", "--rounds", str(rounds))

    def neighbours(self, queries: str) -> Workload:
        return Workload(("neighbours", url(f"{self.folder}/"), "--queries", url(queries), "-k", "5"), "nearest.parquet")
