"""Jobs on the real sentences, which several modules share, and what their reports say."""

import json
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
from attackers import Rows


@dataclass(frozen=True)
class Sentences:
    file: str
    label: str
    unit: str
    task: str | None = None

    def path(self, shared):
        return shared / "data" / "sentences" / self.file


SENTENCES = {
    "people": Sentences("people.minilm.parquet", label="gender", unit="person", task="field"),
    "swapped": Sentences("swapped.minilm.parquet", label="gender", unit="pair"),
    "languages": Sentences("languages.mbert.parquet", label="language", unit="sentence", task="topic"),
}
MP_AND_LEACE = ("--method", "mp", "--method", "leace")
# As the reference figures were made.
OVERALL = (*MP_AND_LEACE, "--overall", "--no-normalize")
WITHIN_TASK = ("--method", "mp")
HARMS = {"task_lost", "gap_grown", "gap_reversed", "confounded"}


@dataclass(frozen=True)
class Job:
    """A finished job on a Parquet table with a `split` column."""

    source: Path
    label: str
    out: Path

    @classmethod
    def run(cls, unskew, source, label, out, *flags):
        unskew("debias", source, "--label-column", label, "--split-column", "split", "--out", out, *flags)
        return cls(source, label, out)

    @property
    def report(self):
        return json.loads((self.out / "report.json").read_text(encoding="utf-8"))

    def metrics(self, name):
        (space,) = (space for space in self.report["spaces"] if space["name"] == name)
        return {metric["name"]: metric for metric in space["metrics"]}

    def figures(self, space):
        return {name: metric.get("value") for name, metric in self.metrics(space).items()}

    def advice(self, space):
        """Each text by its code. The space of advice that is about none is ""."""
        return {said["code"]: said["text"] for said in self.report.get("advice", []) if said.get("space", "") == space}

    def rows(self, space):
        return Rows.read(self.source if space == "original" else self.out / space / "embeddings.parquet", self.label)


def on_sentences(request, name, flags=OVERALL):
    """The job on a set of sentences with some flags. Each is run once, whichever module asks first."""
    sentences = SENTENCES[name]
    source = sentences.path(request.getfixturevalue("shared"))
    out = request.getfixturevalue("tmp_path_factory").getbasetemp() / "".join([name, *flags])
    if (out / "report.json").is_file():
        return Job(source, sentences.label, out)
    columns = ["--unit-column", sentences.unit, *(["--task-column", sentences.task] if sentences.task else [])]
    return Job.run(request.getfixturevalue("unskew"), source, sentences.label, out, *columns, *flags)


def write_table(path, vectors, **columns):
    """As f32, and with a `split` unless one is given."""
    splits = np.random.default_rng(len(vectors)).choice(["train", "dev", "test"], len(vectors), p=[0.49, 0.21, 0.3])
    pd.DataFrame({"split": splits, **columns, "embedding": list(vectors.astype(np.float32))}).to_parquet(path)
    return path
