"""Text files through gensim."""

import csv
from pathlib import Path
from time import perf_counter

import numpy as np
import pyarrow as pa
from gensim.models import KeyedVectors

from bench.peers.erasers import mp, project
from bench.vectors import vector_column, write_arrow


def read_tsv(path: Path | str) -> list[dict[str, str]]:
    with open(path, encoding="utf-8", newline="") as file:
        return list(csv.DictReader(file, delimiter="\t", quoting=csv.QUOTE_NONE))


def read(source: str, dest: str) -> dict[str, float]:
    start = perf_counter()
    words = KeyedVectors.load_word2vec_format(source)
    seconds = perf_counter() - start
    write_arrow(pa.table({"token": words.index_to_key, "embedding": vector_column(words.vectors)}), dest)
    return {"seconds": seconds}


def debias(source: str, labels: str, dest: str) -> dict[str, float]:
    start = perf_counter()
    words = KeyedVectors.load_word2vec_format(source)
    train = [row for row in read_tsv(labels) if row["split"] == "train"]
    removed = mp(words[[row["token"] for row in train]], np.array([row["label"] for row in train]))
    words.vectors = project(words.vectors, removed)
    words.save_word2vec_format(dest)
    return {"seconds": perf_counter() - start}
