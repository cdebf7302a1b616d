"""Rows that are bound by reading and writing files."""

from pathlib import Path

import numpy as np
import pyarrow as pa
from pyarrow import csv

from bench.measure import Run
from bench.rows.contest import Contest, Setting, require, require_close
from bench.vectors import Array, matrix_of, read_arrow


def read(s: Setting) -> Contest:
    """All of `unskew inspect`, which parses every number, against gensim's `load_word2vec_format`.

    `inspect` gives no vectors back, so the check has `convert` write what the same reader saw.
    """
    source, loaded = s.inputs.text(), s.theirs / "loaded.arrow"

    def check(ours: Run, _: Run) -> None:
        theirs, seen = read_arrow(loaded), ours.report["source"]
        require((int(seen["rows"]), seen["dimensions"]) == matrix_of(theirs).shape, "the shapes differ")
        s.unskew("convert", source, s.ours / "loaded.arrow")
        require_same_rows(s.ours / "loaded.arrow", loaded, tolerance=0)

    return Contest(lambda: s.unskew("inspect", source), {"gensim": lambda: s.peer("text.read", source, loaded)}, check)


def text(s: Setting) -> Contest:
    """Our whole command against gensim and NumPy: both read the vectors and labels, fit, and write text."""
    return mean_projection(s, s.inputs.text(), "gensim, NumPy", "text.debias")


def arrow(s: Setting) -> Contest:
    """Our whole command against pyarrow and NumPy: both read the vectors and labels, fit, and write Arrow."""
    return mean_projection(s, s.inputs.large_table("arrow"), "pyarrow, NumPy", "arrow.debias")


def parquet(s: Setting) -> Contest:
    """The same with Parquet."""
    return mean_projection(s, s.inputs.large_table("parquet"), "pyarrow, NumPy", "arrow.debias")


def mean_projection(s: Setting, source: Path, rival: str, function: str) -> Contest:
    labels, name = s.inputs.labels(), f"embeddings{source.suffix}"
    return Contest(
        lambda: s.unskew("debias", source, "--labels", labels, "--metrics", "none", "--out", s.ours),
        {rival: lambda: s.peer(function, source, labels, s.theirs / name)},
        lambda _ours, _theirs: require_same_rows(s.ours / "mp" / name, s.theirs / name, tolerance=1e-4),
    )


def require_same_rows(ours: Path, theirs: Path, tolerance: float) -> None:
    (our_tokens, our_rows), (their_tokens, their_rows) = load(ours), load(theirs)
    require(our_tokens == their_tokens, "the tokens differ")
    require_close("coordinates", our_rows, their_rows, tolerance)


def load(path: Path) -> tuple[list[str], Array]:
    if path.suffix in (".arrow", ".parquet"):
        table = read_arrow(path)
        return table["token"].to_pylist(), matrix_of(table)
    table = csv.read_csv(
        path, csv.ReadOptions(skip_rows=1, autogenerate_column_names=True), csv.ParseOptions(delimiter=" ")
    )
    columns = [column.cast(pa.float32()).to_numpy() for column in table.columns[1:]]
    return table.column(0).to_pylist(), np.column_stack(columns)
