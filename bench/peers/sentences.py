"""Embedding texts with sentence-transformers, as its own guide shows."""

import time

import numpy as np
import pyarrow.parquet as pq
from sentence_transformers import SentenceTransformer


def embed(texts: str, model: str, out: str) -> dict[str, float]:
    start = time.perf_counter()
    np.save(out, SentenceTransformer(model, device="cpu").encode(pq.read_table(texts)["text"].to_pylist()))
    return {"seconds": time.perf_counter() - start}
