"""A column that is not the vector comes out as it went in, to the library that wrote it, or is refused by name."""

import datetime as dt
import decimal
import json
import re
import shutil
import uuid
from pathlib import Path

import duckdb
import numpy as np
import pandas as pd
import polars as pl
import polars.testing
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

ROWS = 120
GENDERS = ["f", "m"] * (ROWS // 2)
VECTORS = np.random.default_rng(0).normal(size=(ROWS, 4)).astype(np.float32) + np.arange(ROWS)[:, None] % 2
VECTORS = VECTORS.astype(np.float32)
TABLES = Path(__file__).resolve().parent.parent / "tests" / "cases" / "tables"
# Small shards cut row groups and batches in the middle.
SHARDINGS = pytest.mark.parametrize("flags", [[], ["--shard-rows", 7]], ids=["whole", "cut"])


@pytest.fixture
def debias(unskew, tmp_path):
    """The erased copy of a table."""

    def run(source, *flags):
        columns = ["--label-column", "gender", "--metrics", "none"]
        unskew("debias", source, *columns, "--out", tmp_path / "out", "--overwrite", *flags)
        (written,) = (tmp_path / "out" / "mp").glob("embeddings*")
        return written

    return run


def cycled(*values):
    """These and a null, in turn."""
    return ([*values, None] * ROWS)[:ROWS]


def arrow_columns():
    moment = dt.datetime(2001, 2, 3, 4, 5, 6, tzinfo=dt.UTC)
    integers = [getattr(pa, f"{sign}int{bits}")() for sign in ("", "u") for bits in (8, 16, 32, 64)]
    lists = [pa.list_, pa.large_list, pa.list_view, pa.large_list_view]
    units = ["s", "ms", "us", "ns"]
    typed = [
        (pa.null(), []),
        (pa.bool_(), [True, False]),
        *((kind, [0, 127]) for kind in integers),
        (pa.uint64(), [2**64 - 1]),
        *((kind, [0.5, float("inf")]) for kind in (pa.float16(), pa.float32(), pa.float64())),
        *((kind, ["", "a text too long to be inlined"]) for kind in (pa.string(), pa.large_string(), pa.string_view())),
        *((kind, [b"", b"\xff" * 20]) for kind in (pa.binary(), pa.large_binary(), pa.binary_view())),
        (pa.binary(3), [b"abc"]),
        *((getattr(pa, f"decimal{bits}")(7, 2), [decimal.Decimal("-1.50")]) for bits in (32, 64, 128, 256)),
        *((kind, [dt.date.max]) for kind in (pa.date32(), pa.date64())),
        *((kind, [dt.time(1, 2, 3)]) for kind in (pa.time32("s"), pa.time32("ms"), pa.time64("us"), pa.time64("ns"))),
        *((pa.timestamp(unit, zone), [moment]) for unit in units for zone in (None, "Europe/Paris")),
        *((pa.duration(unit), [dt.timedelta(days=-3)]) for unit in units),
        (pa.month_day_nano_interval(), [pa.MonthDayNano([14, 2, 3])]),
        *((kind(pa.string()), [[], ["a", None]]) for kind in lists),
        (pa.list_(pa.int32(), 2), [[1, None]]),
        (pa.struct({"a": pa.int8(), "b": pa.list_(pa.string())}), [{"a": 1, "b": ["x"]}, {}]),
        (pa.map_(pa.string(), pa.int64()), [[("b", 1), ("a", None)], []]),
        (pa.uuid(), [uuid.UUID(int=7).bytes]),
        (pa.json_(), ['{"a": 1.50}']),
        (pa.bool8(), [1, 0]),
    ]
    columns = {f"c{number} {kind}": pa.array(cycled(*values), kind) for number, (kind, values) in enumerate(typed)}
    choices = pa.array([0, 1] * (ROWS // 2), pa.int8())
    members = [pa.array(range(ROWS)), pa.array(GENDERS)]
    return columns | {
        "ordered": pa.DictionaryArray.from_arrays(
            pa.array(cycled(2, 0), pa.int8()), ["z", "unused", "a"], ordered=True
        ),
        "tensor": pa.FixedShapeTensorArray.from_numpy_ndarray(np.arange(ROWS * 4).reshape(ROWS, 2, 2)),
        "runs": pa.RunEndEncodedArray.from_arrays([50, ROWS], ["a", None]),
        "sparse union": pa.UnionArray.from_sparse(choices, members),
        "dense union": pa.UnionArray.from_dense(choices, pa.array(range(ROWS), pa.int32()), members),
    }


def arrow_table(columns):
    vectors = pa.FixedSizeListArray.from_arrays(VECTORS.ravel(), 4)
    return pa.table({"gender": GENDERS, "embedding": vectors, **columns}, metadata={"note": "kept"})


def assert_same_but_vectors(before, after):
    assert after.schema.equals(before.schema, check_metadata=True)
    assert [name for name in before.column_names if not after[name].equals(before[name])] == ["embedding"]


@SHARDINGS
def test_pyarrow_parquet(debias, tmp_path, flags):
    def is_writable(column):
        try:
            pq.write_table(pa.table({"column": column}), tmp_path / "trial.parquet")
            pq.read_table(tmp_path / "trial.parquet")
        except (pa.ArrowNotImplementedError, pa.ArrowInvalid):
            return False
        return True

    columns = {name: column for name, column in arrow_columns().items() if is_writable(column)}
    assert len(columns) > 50
    source = tmp_path / "table.parquet"
    pq.write_table(arrow_table(columns), source, row_group_size=50)
    assert_same_but_vectors(pq.read_table(source), pq.read_table(debias(source, *flags)))


@SHARDINGS
def test_pyarrow_ipc(unskew, debias, tmp_path, flags):
    source = tmp_path / "table.arrow"

    def write(columns):
        table = arrow_table(columns)
        with pa.ipc.new_file(source, table.schema) as writer:
            writer.write_table(table, max_chunksize=50)
        return table

    columns = arrow_columns()
    for name in [name for name in columns if re.search("union|runs|list_view", name)]:
        write({name: columns.pop(name)})
        assert name in unskew("inspect", source, status=2).stderr
    table = write(columns)
    assert_same_but_vectors(table, pa.ipc.open_file(debias(source, *flags)).read_all())


@SHARDINGS
@pytest.mark.parametrize("kind", ["parquet", "feather"])
def test_pandas(debias, tmp_path, kind, flags):
    numbers = pd.Series(range(ROWS))
    days = pd.date_range("2020-01-01", periods=ROWS)
    plain = ["bool", "int8", "uint64", "float16", "float32", "str", "object", "timedelta64[s]", "datetime64[ns]"]
    masked = ["Int8", "UInt64", "Float64", "string[python]", "string[pyarrow]", "int32[pyarrow]", "category"]
    frame = pd.DataFrame(
        {
            "gender": pd.Categorical(GENDERS),
            "embedding": list(VECTORS),
            **{name: numbers.astype(name) for name in plain},
            **{name: numbers.astype("Int64").mask(numbers == 3).astype(name) for name in masked},
            "boolean": pd.array(cycled(True), "boolean"),
            "ordered": pd.Categorical(cycled("high", "low"), ["low", "mid", "high", "top"], ordered=True),
            "zoned": days.tz_localize("Asia/Tokyo"),
            "period": days.to_period("M"),
            "interval": pd.interval_range(0, ROWS),
            "date": days.date,
            "decimal": cycled(decimal.Decimal("1.50")),
        }
    ).set_index(pd.RangeIndex(1000, 1000 + 2 * ROWS, 2, name="row"))
    source = tmp_path / f"table.{kind}"
    getattr(frame, f"to_{kind}")(source)
    before, after = (getattr(pd, f"read_{kind}")(path) for path in (source, debias(source, *flags)))
    pd.testing.assert_frame_equal(after.drop(columns="embedding"), before.drop(columns="embedding"))


@SHARDINGS
@pytest.mark.parametrize("kind", ["parquet", "ipc"])
def test_polars(debias, tmp_path, kind, flags):
    integers = [getattr(pl, f"{sign}Int{bits}") for sign in ("", "U") for bits in (8, 16, 32, 64)]
    times = [pl.Date, pl.Time, pl.Datetime("ns", "Asia/Tokyo"), pl.Datetime("ms"), pl.Duration("us")]
    numbers = pl.Series(cycled(0, 100))
    words = pl.Series(cycled("high", "low"))
    columns = [
        *(numbers.cast(dtype) for dtype in [*integers, *times, pl.Float16, pl.Float32, pl.Float64, pl.Boolean]),
        numbers.cast(pl.Decimal(20, 3)),
        *(words.cast(dtype) for dtype in [pl.String, pl.Binary, pl.Categorical, pl.Enum(["low", "mid", "high"])]),
        pl.Series(cycled(["a", None], [])),
        pl.Series(cycled([1, 2]), dtype=pl.Array(pl.Int8, 2)),
        pl.Series(cycled({"a": 1, "b": "x"})),
        pl.Series(cycled()),
    ]
    frame = pl.DataFrame({"gender": GENDERS, "embedding": VECTORS})
    frame = frame.with_columns(column.alias(f"{column.dtype}") for column in columns)
    source = tmp_path / f"table.{kind}"
    getattr(frame, f"write_{kind}")(source)
    after = getattr(pl, f"read_{kind}")(debias(source, *flags))
    assert after.schema == frame.schema
    pl.testing.assert_frame_equal(after.drop("embedding"), frame.drop("embedding"))


@pytest.mark.parametrize("dtype", [pl.Int128, pl.UInt128])
def test_polars_integers_that_arrow_lacks(unskew, tmp_path, dtype):
    frame = pl.DataFrame({"gender": GENDERS, "embedding": VECTORS, "wide": pl.Series(cycled(2**100), dtype=dtype)})
    frame.write_ipc(tmp_path / "table.arrow")
    assert '"wide"' in unskew("inspect", tmp_path / "table.arrow", status=2).stderr
    frame.write_parquet(tmp_path / "table.parquet")
    assert '"wide"' in unskew("inspect", tmp_path / "table.parquet", status=2).stderr


def as_duckdb_reads(path):
    """The types, and every value as text."""
    with duckdb.connect() as database:
        types = database.execute("DESCRIBE FROM read_parquet(?)", [str(path)]).fetchall()
        others = "SELECT * EXCLUDE embedding FROM read_parquet(?)"
        return types, database.execute(f"SELECT COLUMNS(*)::VARCHAR FROM ({others})", [str(path)]).fetchall()


@SHARDINGS
def test_duckdb(debias, tmp_path, flags):
    source = tmp_path / "table.parquet"
    with duckdb.connect() as database:
        # Its own table of every type, with the least and greatest value of each, and a null.
        database.sql("""
            SELECT *, (row % 2)::VARCHAR AS gender, [row % 2, row % 7, row % 5]::FLOAT[] AS embedding,
                {'a': row}::VARIANT AS variant, '{"a": 1.50}'::JSON AS json
            FROM (SELECT * EXCLUDE empty_struct REPLACE (INTERVAL '14 months 2 days' AS interval) FROM test_all_types()), range(40) AS r(row)
        """).write_parquet(str(source))
    assert as_duckdb_reads(debias(source, "--vector-column", "embedding", *flags)) == as_duckdb_reads(source)


@pytest.mark.parametrize("name", ["duck", "duck_timetz", "duck_variant"])
def test_duckdbs_own_types(unskew, debias, tmp_path, name):
    source = TABLES / f"{name}.parquet"
    assert as_duckdb_reads(debias(source)) == as_duckdb_reads(source)
    assert "cannot keep their types" in unskew("convert", source, tmp_path / "table.arrow").stderr


def test_sparks_instants_keep_their_values_and_type(debias):
    written = debias(TABLES / "spark")
    for part in (TABLES / "spark").glob("*.parquet"):
        before, after = (pq.ParquetFile(path, coerce_int96_timestamp_unit="us") for path in (part, written / part.name))
        assert "INT96" in [column.physical_type for column in after.schema]
        assert after.schema.equals(before.schema)
        assert_same_but_vectors(before.read(), after.read())


@pytest.mark.parametrize("name", ["pandas.parquet", "dict8.parquet", "range", "nullable"])
def test_what_pandas_reads_of_each_part_is_the_same(debias, name):
    source = TABLES / name
    written = debias(source)
    pairs = [(part, written / part.name) for part in source.iterdir()] if source.is_dir() else [(source, written)]
    for pair in pairs:
        pd.testing.assert_frame_equal(*(pd.read_parquet(path).drop(columns="embedding") for path in pair))


def test_parts_may_differ_in_how_they_store_text(debias, tmp_path):
    (tmp_path / "parts").mkdir()
    tables = [arrow_table({"text": pa.array(GENDERS, kind)}) for kind in (pa.string(), pa.string_view())]
    for number, table in enumerate(tables):
        pq.write_table(table, tmp_path / "parts" / f"{number}.parquet")
    written = debias(tmp_path / "parts")
    for part in (tmp_path / "parts").iterdir():
        assert_same_but_vectors(pq.read_table(part), pq.read_table(written / part.name))


@pytest.mark.parametrize("form", ["text", "nested", "VectorUDT"])
def test_a_vector_in_another_form_is_erased_in_that_form(debias, tmp_path, form):
    def column(vectors):
        if form == "text":
            return [json.dumps(vector) for vector in vectors.tolist()]
        if form == "nested":
            return [{"model": "tiny", "dense": vector} for vector in vectors.tolist()]
        spark = {
            "type": pa.int8(),
            "size": pa.int32(),
            "indices": pa.list_(pa.int32()),
            "values": pa.list_(pa.float64()),
        }
        return pa.array([{"type": 1, "values": vector} for vector in vectors.tolist()], pa.struct(spark))

    def vector(cell):
        return json.loads(cell) if form == "text" else cell.get("dense") or cell["values"]

    pq.write_table(arrow_table({}), tmp_path / "plain.parquet")
    expected = pq.read_table(shutil.copy(debias(tmp_path / "plain.parquet"), tmp_path))["embedding"].to_pylist()
    source = tmp_path / "table.parquet"
    # Spark keeps the columns that it assembled, and they are not the vector.
    beside = {"x1": VECTORS[:, 0], "x2": VECTORS[:, 1]} if form not in ("text", "nested") else {}
    pq.write_table(pa.table({"gender": GENDERS, "embedding": column(VECTORS), **beside}), source)
    after = pq.read_table(debias(source))
    assert_same_but_vectors(pq.read_table(source), after)
    np.testing.assert_allclose([vector(cell) for cell in after["embedding"].to_pylist()], expected, atol=1e-6)
