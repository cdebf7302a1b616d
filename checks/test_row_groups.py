"""A large Parquet row group is cut between its pages, whatever they are like."""

import json
import os
import subprocess

import duckdb
import numpy as np
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

ROWS, DIM = 60_000, 20


def table(as_spark=False):
    random = np.random.default_rng(0)
    vectors = random.standard_normal(ROWS * DIM, dtype=np.float32)
    lists = pa.ListArray.from_arrays(np.arange(ROWS + 1) * DIM, vectors)
    if as_spark:
        nulls = [pa.nulls(ROWS, kind) for kind in (pa.int32(), pa.list_(pa.int32()))]
        members = [pa.array(np.ones(ROWS, np.int8)), *nulls, lists.cast(pa.list_(pa.float64()))]
        lists = pa.StructArray.from_arrays(members, ["type", "size", "indices", "values"])
    return pa.table(
        {
            "token": [f"w{row}" for row in range(ROWS)],
            "label": pa.array(random.choice(["a", "b", None], ROWS)).dictionary_encode(),
            "tags": [[1] * (row % 3) for row in range(ROWS)],
            "place": [{"x": row % 7, "y": "north"} for row in range(ROWS)],
            "embedding": lists,
            "last": np.arange(ROWS),
        }
    )


@pytest.mark.parametrize(
    "options",
    [
        {"dictionary_pagesize_limit": 10_000},
        {"use_dictionary": False, "data_page_version": "2.0", "compression": "zstd"},
        {"use_dictionary": ["label"], "write_page_index": True, "row_group_size": 26_000},
        {"use_dictionary": False, "use_byte_stream_split": True, "row_group_size": 26_000},
    ],
    ids=["dictionaries", "version 2 pages", "several row groups", "split bytes"],
)
@pytest.mark.parametrize("as_spark", [False, True], ids=["lists", "Spark's vectors"])
def test_every_column_is_read_where_it_lies(unskew, tmp_path, options, as_spark):
    source = tmp_path / "source.parquet"
    if options.get("use_byte_stream_split"):
        options = options | {"use_byte_stream_split": [f"embedding{'.values' * as_spark}.list.element"]}
    pq.write_table(table(as_spark), source, data_page_size=20_000, **options)

    unskew("convert", source, tmp_path / "copy.arrow", "--shard-rows", 9000)
    unskew("convert", source, tmp_path / "copy.parquet", "--shard-rows", 9000)

    expected = pq.read_table(source).to_pylist()
    assert pa.ipc.open_file(tmp_path / "copy.arrow").read_all().to_pylist() == expected
    assert pq.read_table(tmp_path / "copy.parquet").to_pylist() == expected
    assert pl.read_parquet(tmp_path / "copy.parquet").to_dicts() == expected
    assert duckdb.read_parquet(str(tmp_path / "copy.parquet")).to_arrow_table().to_pylist() == expected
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


def test_vectors_are_compressed_only_if_they_shrank_in_the_source(unskew, tmp_path):
    for name, values, codec in [
        ("noise", table()["embedding"], "UNCOMPRESSED"),
        ("ones", [[1.0] * DIM] * ROWS, "SNAPPY"),
    ]:
        pq.write_table(pa.table({"id": np.arange(ROWS), "embedding": values}), tmp_path / f"{name}.parquet")
        unskew("convert", tmp_path / f"{name}.parquet", tmp_path / f"{name}-copy.parquet")
        group = pq.read_metadata(tmp_path / f"{name}-copy.parquet").row_group(0)
        assert [group.column(leaf).compression for leaf in (0, 1)] == ["SNAPPY", codec]
