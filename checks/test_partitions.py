"""pyarrow reads the same table from our output as from a Hive-partitioned source."""

import json

import numpy as np
import pyarrow as pa
import pyarrow.dataset as ds
import pyarrow.parquet as pq
import pytest

ROWS, DIM = 240, 4
SPARK_SCHEMA = b"org.apache.spark.sql.parquet.row.metadata"


def table():
    rows = np.arange(ROWS)
    vectors = np.random.default_rng(0).standard_normal(ROWS * DIM, dtype=np.float32)
    return pa.table(
        {
            "id": rows,
            "embedding": pa.FixedSizeListArray.from_arrays(vectors, DIM),
            "city": [["São Paulo", "a/b=c+d%", None][row % 3] for row in rows],
            "year": pa.array([[9, 10, -1, None][row % 4] for row in rows], pa.int32()),
            "team": [["x", "y"][row // 12 % 2] for row in rows],
        }
    )


def write(folder, kind="parquet"):
    ds.write_dataset(table(), folder, format=kind, partitioning=["city", "year", "team"], partitioning_flavor="hive")
    return folder


def read(path, kind="parquet"):
    return ds.dataset(path, format=kind, partitioning="hive").to_table().sort_by("id")


@pytest.mark.parametrize("kind", ["parquet", "arrow"])
@pytest.mark.parametrize(("dest", "written"), [("one.parquet", "parquet"), ("one.arrow", "arrow"), ("parts/", "arrow")])
def test_a_converted_table_is_the_same(unskew, tmp_path, kind, dest, written):
    source = write(tmp_path / "source", kind)

    report = json.loads(unskew("convert", source, f"{tmp_path}/{dest}", "--json").stdout)

    assert read(tmp_path / dest, written).equals(read(source, kind))
    assert read(source, kind).to_pylist() == table().to_pylist()
    assert not report.get("warnings")


@pytest.mark.parametrize("flags", [(), ("--output-format", "parquet/"), ("--output-format", "parquet")])
def test_partition_columns_are_label_task_and_group(unskew, tmp_path, flags):
    source = write(tmp_path / "source")
    roles = "--label-column", "city", "--task-column", "team", "--group-column", "year", "--metrics", "none"

    unskew("debias", source, *roles, *flags, "--out", tmp_path / "out")

    erased = read(next((tmp_path / "out" / "mp").glob("embeddings*")))
    assert erased.drop_columns("embedding").equals(read(source).drop_columns("embedding"))
    assert not erased["embedding"].equals(read(source)["embedding"])


def test_a_column_that_the_files_have_too_comes_out_once(unskew, tmp_path):
    source = table().select(["id", "embedding", "team"])
    for team in "xy":
        (tmp_path / "source" / f"team={team}").mkdir(parents=True)
        pq.write_table(source.filter(ds.field("team") == team), tmp_path / "source" / f"team={team}" / "0.parquet")

    unskew("convert", tmp_path / "source", tmp_path / "one.parquet")
    unskew("debias", tmp_path / "source", "--label-column", "team", "--metrics", "none", "--out", tmp_path / "out")

    assert read(tmp_path / "one.parquet").equals(read(tmp_path / "source"))
    assert read(tmp_path / "out" / "mp" / "embeddings").schema == read(tmp_path / "source").schema


def test_sparks_list_of_columns_gains_the_partition_columns(unskew, tmp_path):
    listed = {"type": "struct", "fields": [{"name": "id"}, {"name": "embedding"}]}
    part = table().select(["id", "embedding"]).replace_schema_metadata({SPARK_SCHEMA: json.dumps(listed)})
    (tmp_path / "source" / "month=01").mkdir(parents=True)
    pq.write_table(part, tmp_path / "source" / "month=01" / "part-0.parquet")

    unskew("convert", tmp_path / "source", tmp_path / "one.parquet")

    fields = json.loads(pq.read_metadata(tmp_path / "one.parquet").metadata[SPARK_SCHEMA])["fields"]
    assert fields == [*listed["fields"], {"name": "month", "type": "integer", "nullable": True, "metadata": {}}]
    assert read(tmp_path / "one.parquet").equals(read(tmp_path / "source"))
