"""Where the binary, the data and the scratch space are."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

REPOSITORY = Path(__file__).resolve().parent.parent
CACHE = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache").resolve() / "unskew/bench"
GLOVE = "data/glove.6B.100d.150k.txt.gz"
CORPUS = "data/corpus.txt.gz"
PEOPLE = "data/sentences/people.minilm.parquet"
MINILM = "sentence-transformers/all-MiniLM-L6-v2"
GLOVE_LABELS = "reference/labels.tsv"


class BenchError(Exception):
    """A failure whose message is enough without a traceback."""


def binary() -> Path:
    path = Path(os.environ.get("UNSKEW", REPOSITORY / "target/release/unskew")).resolve()
    if not path.is_file():
        raise BenchError(f"{path} does not exist: run `cargo build --release`, or set UNSKEW to the binary")
    return path


def shared(name: str) -> Path:
    path = Path(os.environ.get("UNSKEW_SHARED", REPOSITORY.parent / "shared")).resolve() / name
    if not path.exists():
        raise BenchError(f"{path} does not exist: set UNSKEW_SHARED to the folder with data/ and reference/")
    return path


@contextmanager
def scratch() -> Iterator[Path]:
    """A folder that is deleted afterwards. It is in the cache because /tmp is often held in memory."""
    CACHE.mkdir(parents=True, exist_ok=True)
    with TemporaryDirectory(prefix="scratch-", dir=CACHE) as folder:
        yield Path(folder)
