"""Embedding texts with MiniLM in ONNX Runtime. Texts of like length share a batch, so that little is padding."""

import os
import time

import numpy as np
import onnxruntime
import pyarrow.parquet as pq
from huggingface_hub import hf_hub_download
from tokenizers import Tokenizer

EXPORT = "Xenova/all-MiniLM-L6-v2"
BATCH = 32
MOST_TOKENS = 256


def embed(texts: str, model: str, out: str) -> dict[str, float]:
    weights, vocabulary = (hf_hub_download(EXPORT, name) for name in (f"onnx/{model}", "tokenizer.json"))
    start = time.perf_counter()
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = int(os.environ["OMP_NUM_THREADS"])
    session = onnxruntime.InferenceSession(weights, options)
    tokenizer = Tokenizer.from_file(vocabulary)
    tokenizer.enable_truncation(MOST_TOKENS)
    tokenizer.no_padding()
    tokens = [each.ids for each in tokenizer.encode_batch(pq.read_table(texts)["text"].to_pylist())]
    order = np.argsort([len(each) for each in tokens])
    pooled = []
    for batch in np.split(order, range(BATCH, len(order), BATCH)):
        lengths = np.array([len(tokens[row]) for row in batch])
        mask = np.arange(lengths.max()) < lengths[:, None]
        ids = np.zeros(mask.shape, np.int64)
        ids[mask] = np.concatenate([tokens[row] for row in batch])
        inputs = {"input_ids": ids, "attention_mask": mask.astype(np.int64), "token_type_ids": np.zeros_like(ids)}
        pooled.append((mask[:, None, :].astype(np.float32) @ session.run(None, inputs)[0])[:, 0])
    vectors = np.concatenate(pooled)[np.argsort(order)]
    np.save(out, vectors / np.linalg.norm(vectors, axis=1, keepdims=True))
    return {"seconds": time.perf_counter() - start}
