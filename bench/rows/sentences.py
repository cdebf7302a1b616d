"""The rows for a sentence model. Both sides load the model, read the texts and write the vectors."""

from functools import partial

import numpy as np
import pyarrow.parquet as pq

from bench.config import MINILM, PEOPLE, shared
from bench.measure import Run
from bench.rows.contest import Contest, Setting, require_close

TEXTS = 5000


def embed(s: Setting) -> Contest:
    peers = {"ONNX Runtime, f32": ("onnx.embed", "model.onnx"), "sentence-transformers": ("sentences.embed", MINILM)}
    return contest(s, peers, tolerance=1e-4)


def embed_against_int8(s: Setting) -> Contest:
    """The peer's vectors are only near the model's."""
    return contest(s, {"ONNX Runtime, int8": ("onnx.embed", "model_quantized.onnx")}, tolerance=0.1)


def contest(s: Setting, peers: dict[str, tuple[str, str]], tolerance: float) -> Contest:
    """Each peer is a function and its model."""
    texts = s.ours.with_name("texts.parquet")
    pq.write_table(pq.read_table(shared(PEOPLE), columns=["text"]).slice(0, TEXTS), texts)
    our_file = s.ours / "vectors.parquet"
    their_file = s.theirs / "vectors.npy"

    def check(_ours: Run, _theirs: Run) -> None:
        ours = np.stack(pq.read_table(our_file)["embedding"].to_numpy())
        require_close("the vectors", ours, np.load(their_file), tolerance)

    return Contest(
        lambda: s.unskew("embed", texts, "--model", f"hf://{MINILM}", our_file),
        {name: partial(s.peer, function, texts, model, their_file) for name, (function, model) in peers.items()},
        check,
    )
