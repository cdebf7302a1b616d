"""The row for a sentence model. Both sides load the model, read the texts and write the vectors."""

import numpy as np
import pyarrow.parquet as pq

from bench.config import MINILM, PEOPLE, shared
from bench.measure import Run
from bench.rows.contest import Contest, Setting, require_close

TEXTS = 5000


def embed(s: Setting) -> Contest:
    texts = s.ours.with_name("texts.parquet")
    pq.write_table(pq.read_table(shared(PEOPLE), columns=["text"]).slice(0, TEXTS), texts)
    our_file = s.ours / "vectors.parquet"
    their_file = s.theirs / "vectors.npy"

    def check(_ours: Run, _theirs: Run) -> None:
        ours = np.stack(pq.read_table(our_file)["embedding"].to_numpy())
        require_close("the vectors", ours, np.load(their_file), 1e-4)

    return Contest(
        lambda: s.unskew("embed", texts, "--model", f"hf://{MINILM}", our_file),
        {"sentence-transformers": lambda: s.peer("sentences.embed", texts, MINILM, their_file)},
        check,
    )
