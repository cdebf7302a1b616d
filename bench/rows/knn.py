"""The row for exact nearest neighbours."""

import pyarrow.parquet as pq

from bench.measure import Run
from bench.rows.contest import Contest, Setting, require, require_close

K = 100
ROUNDING = 1e-5


def knn(s: Setting) -> Contest:
    """Our whole command against faiss and NumPy: all read Arrow and the query words, search, and write Parquet."""
    source, queries = s.inputs.arrow(), s.inputs.queries()
    our_file, their_file = s.ours / "neighbours.parquet", s.theirs / "neighbours.parquet"

    def check(_ours: Run, _theirs: Run) -> None:
        ours, theirs = pq.read_table(our_file), pq.read_table(their_file)
        require(ours["query"].to_pylist() == theirs["query"].to_pylist(), "the queries differ")
        require_close("scores", ours["score"].to_numpy(), theirs["score"].to_numpy(), ROUNDING)
        # Rounding may reorder near ties, or swap one that is level with the last neighbour, but nothing else.
        scores = ours["score"].to_numpy().reshape(-1, K)
        our_tokens, their_tokens = (table["token"].to_numpy().reshape(-1, K) for table in (ours, theirs))
        for clear, our_row, their_row in zip(scores > scores[:, -1:] + ROUNDING, our_tokens, their_tokens):
            extra = set(our_row[clear]) - set(their_row)
            require(not extra, f"only we found the neighbours {sorted(extra)}")

    return Contest(
        lambda: s.unskew("neighbours", source, "--queries", queries, "-k", K, "--out", our_file),
        {
            "faiss": lambda: s.peer("knn.with_faiss", source, queries, K, their_file),
            "NumPy": lambda: s.peer("knn.with_numpy", source, queries, K, their_file),
        },
        check,
    )
