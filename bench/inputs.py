"""The matrices of the comparisons, in each form that a row needs. Files are made once and cached."""

import gzip
import shutil
import subprocess
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from itertools import islice
from pathlib import Path

import numpy as np
import pyarrow as pa

from bench.config import CACHE, GLOVE, BenchError, shared
from bench.output import progress
from bench.vectors import Array, vector_column, write_arrow

FULL_ROWS = 150_000
SENTENCE_ROWS = 100_000
PACKAGE = "spacy-model-en_core_web_lg=3.8.0"
# spaCy keys its rows by a hash of the word. Knowing these two saves depending on spaCy.
HE, SHE = 1655312771067108281, 6740321247510922449


def spacy_vocabulary() -> Path:
    prefix, pattern = CACHE / "spacy", "**/en_core_web_lg-*/vocab/vectors"
    if not any(prefix.glob(pattern)):
        if not shutil.which("micromamba"):
            raise BenchError(f"install micromamba, or unpack conda-forge's {PACKAGE} in {prefix}")
        progress(f"installing {PACKAGE}")
        command = ["micromamba", "create", "-qy", "-p", str(prefix), "-c", "conda-forge", "--no-deps", PACKAGE]
        subprocess.run(command, stdout=subprocess.DEVNULL, check=True)
    return next(prefix.glob(pattern)).parent


def spacy_vectors() -> Array:
    return np.asarray(np.load(spacy_vocabulary() / "vectors", mmap_mode="r"))


def spacy_row(key: int) -> int:
    """Look a key up in `key2row`, a MessagePack map of 64-bit keys to unsigned integers."""
    data = (spacy_vocabulary() / "key2row").read_bytes()
    at = data.index(b"\xcf" + key.to_bytes(8, "big")) + 9
    width = {0xCC: 1, 0xCD: 2, 0xCE: 4}.get(data[at])
    return data[at] if width is None else int.from_bytes(data[at + 1 : at + 1 + width], "big")


def save_array(array: Array, path: Path) -> None:
    # Given a name, NumPy would add an ending to it.
    with path.open("wb") as file:
        np.save(file, array)


@dataclass(frozen=True)
class Inputs:
    """The first `rows` vectors of spaCy's en_core_web_lg, with tokens named after their row numbers."""

    rows: int

    @cached_property
    def matrix(self) -> Array:
        vectors = spacy_vectors()
        if not 2000 <= self.rows <= len(vectors):
            raise BenchError(f"--rows must be from 2000 to {len(vectors)}")
        return np.array(vectors[: self.rows])

    @cached_property
    def tokens(self) -> Array:
        return np.array([f"w{row}" for row in range(self.rows)])

    @cached_property
    def labelling(self) -> tuple[Array, Array, Array]:
        """Row numbers, labels and splits: each end of he − she and a neutral class, 5% of the rows apiece."""
        axis = spacy_vectors()[spacy_row(HE)] - spacy_vectors()[spacy_row(SHE)]
        order = np.argsort(self.matrix @ axis / np.linalg.norm(self.matrix, axis=1).clip(1e-30), kind="stable")
        random, size = np.random.default_rng(0), self.rows // 20
        neutral = random.choice(order[self.rows * 3 // 8 : self.rows * 5 // 8], size, replace=False)
        rows = np.concatenate([order[:size], neutral, order[-size:]])
        train, dev = len(rows) * 49 // 100, len(rows) * 21 // 100
        splits = random.permutation(np.repeat(["train", "dev", "test"], [train, dev, len(rows) - train - dev]))
        by_row = np.argsort(rows)
        return rows[by_row], np.repeat(["she", "neutral", "he"], size)[by_row], splits[by_row]

    def text(self) -> Path:
        def write(path: Path) -> None:
            line = "%s" + " %.6g" * self.matrix.shape[1] + "\n"
            with path.open("w") as file:
                print(*self.matrix.shape, file=file)
                file.writelines(line % (token, *row.tolist()) for token, row in zip(self.tokens, self.matrix))

        return self._cached("vectors.txt", write)

    def arrow(self) -> Path:
        def write(path: Path) -> None:
            write_arrow(pa.table({"token": self.tokens, "embedding": vector_column(self.matrix)}), path)

        return self._cached("vectors.arrow", write)

    def large_table(self, ending: str) -> Path:
        """The rows three times over, as Arrow or Parquet with pyarrow's defaults. Only the first third has labels."""

        def write(path: Path) -> None:
            tokens = [f"w{row}" for row in range(3 * self.rows)]
            write_arrow(pa.table({"token": tokens, "embedding": vector_column(np.tile(self.matrix, (3, 1)))}), path)

        return self._cached(f"large.{ending}", write)

    def labels(self) -> Path:
        def write(path: Path) -> None:
            lines = (f"{self.tokens[row]}\t{label}\t{split}\n" for row, label, split in zip(*self.labelling))
            path.write_text("token\tlabel\tsplit\n" + "".join(lines))

        return self._cached("labels.tsv", write)

    def labelled(self) -> Path:
        """Only the labelled rows, with `label` and `split` columns."""

        def write(path: Path) -> None:
            rows, labels, splits = self.labelling
            columns = {"token": self.tokens[rows], "label": labels, "split": splits}
            write_arrow(pa.table(columns | {"embedding": vector_column(self.matrix[rows])}), path)

        return self._cached("labelled.arrow", write)

    def queries(self) -> Path:
        def write(path: Path) -> None:
            rows = np.random.default_rng(0).choice(np.flatnonzero(self.matrix.any(axis=1)), 1000, replace=False)
            path.write_text("\n".join(self.tokens[rows]) + "\n")

        return self._cached("queries.txt", write)

    def glove(self) -> Path:
        """The reference GloVe file, cut short in a small run."""

        def write(path: Path) -> None:
            with gzip.open(shared(GLOVE)) as source, gzip.open(path, "wb", compresslevel=1) as head:
                head.writelines(islice(source, self.rows))

        return shared(GLOVE) if self.rows >= FULL_ROWS else self._cached("glove.txt.gz", write)

    def sentences(self, dim: int) -> tuple[Path, Path]:
        """Generated rows shaped like sentence embeddings, and their two classes, as .npy files.

        They have unit length, a common offset, and variances that fall as 1/k along directions that are not the axes.
        """
        classes = np.random.default_rng(0).integers(2, size=min(self.rows, SENTENCE_ROWS))

        def write_vectors(path: Path) -> None:
            random = np.random.default_rng(1)
            rotation = np.linalg.qr(random.normal(size=(dim, dim))).Q
            mixing = rotation / np.sqrt(np.arange(1, dim + 1))[:, None]
            centres = random.normal(0, 0.05, dim) + random.normal(0, 0.05, (2, dim)) @ mixing
            rows = random.standard_normal((len(classes), dim)) @ mixing + centres[classes]
            save_array((rows / np.linalg.norm(rows, axis=1, keepdims=True)).astype(np.float32), path)

        vectors = self._cached(f"sentences-{dim}.npy", write_vectors)
        return vectors, self._cached("sentence-classes.npy", lambda path: save_array(classes, path))

    def _cached(self, name: str, write: Callable[[Path], None]) -> Path:
        path = CACHE / f"rows-{self.rows}" / name
        if not path.exists():
            progress(f"preparing {path}")
            path.parent.mkdir(parents=True, exist_ok=True)
            partial = path.with_name(f"{name}.partial")
            write(partial)
            partial.rename(path)
        return path
