"""A large Parquet row group is cut between its pages, whatever they are like."""

import json
import os
import subprocess

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

ROWS, DIM = 60_000, 20


def table():
    random = np.random.default_rng(0)
    vectors = random.standard_normal(ROWS * DIM, dtype=np.float32)
    return pa.table(
        {
            "token": [f"w{row}" for row in range(ROWS)],
            "label": pa.array(random.choice(["a", "b", None], ROWS)).dictionary_encode(),
            "tags": [[1] * (row % 3) for row in range(ROWS)],
            "place": [{"x": row % 7, "y": "north"} for row in range(ROWS)],
            "embedding": pa.ListArray.from_arrays(np.arange(ROWS + 1) * DIM, vectors),
        }
    )


@pytest.mark.parametrize(
    "options",
    [
        {"dictionary_pagesize_limit": 10_000},
        {"use_dictionary": False, "data_page_version": "2.0", "compression": "zstd"},
        {"use_dictionary": ["label"], "write_page_index": True, "row_group_size": 26_000},
    ],
    ids=["dictionaries", "version 2 pages", "several row groups"],
)
def test_every_column_is_read_where_it_lies(unskew, tmp_path, options):
    source = tmp_path / "source.parquet"
    pq.write_table(table(), source, data_page_size=20_000, **options)

    unskew("convert", source, tmp_path / "copy.arrow", "--shard-rows", 9000)
    unskew("convert", source, tmp_path / "copy.parquet", "--shard-rows", 9000)

    expected = pq.read_table(source).to_pylist()
    assert pa.ipc.open_file(tmp_path / "copy.arrow").read_all().to_pylist() == expected
    assert pq.read_table(tmp_path / "copy.parquet").to_pylist() == expected
    # With no room to write a shard, a copy to scratch would fail.
    command = unskew("--version").args[0], "inspect", source, "--shard-rows", "9000", "--json"
    limited = ["sh", "-c", 'ulimit -f 100 && exec "$@"', "sh", *map(str, command)]
    done = subprocess.run(limited, env={"PATH": os.defpath}, capture_output=True, check=True)
    assert json.loads(done.stdout)["source"]["shards"] == 7


def test_a_short_vector_is_named_by_its_row(unskew, tmp_path):
    lengths = np.full(ROWS, DIM)
    lengths[[30_000, 50_000]] += [-1, 1]
    vectors = pa.ListArray.from_arrays(np.r_[0, lengths.cumsum()], np.ones(ROWS * DIM, np.float32))
    pq.write_table(
        pa.table({"embedding": vectors}), tmp_path / "v.parquet", data_page_size=20_000, use_dictionary=False
    )

    assert "row 30001" in unskew("inspect", tmp_path / "v.parquet", "--shard-rows", 9000, status=2).stderr
