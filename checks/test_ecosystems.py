"""What unskew writes is read back by the library that owns the format."""

import json
from decimal import Decimal

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from gensim.models import KeyedVectors
from safetensors import safe_open
from safetensors.numpy import load_file, save_file

ROWS, DIM = 600, 8
WORDS = ["null", "NaN", "007", "café", "日本語", "a,b", 'say"', *(f"w{row}" for row in range(7, ROWS))]
LABELS = np.array(["female", "male", "neutral"])[np.arange(ROWS) % 3]
VECTORS = np.random.default_rng(0).normal(size=(ROWS, DIM)) + 2 * np.eye(DIM)[np.arange(ROWS) % 3]
FLOATS = [np.float16, np.float32, np.float64]
LAYOUTS = {"fixed": lambda item: pa.list_(item, DIM), "list": pa.list_, "large": pa.large_list}
CONTAINERS = ["arrow", "arrows", "parquet"]


def erase(eraser_path, rows):
    """An eraser in three lines of NumPy, as the docs give it."""
    eraser = load_file(eraser_path)
    left, right, center = eraser["left"], eraser["right"], eraser["center"]
    return rows - ((rows - center) @ right) @ left.T


def assert_erased(written, eraser_path, dtype=np.float32, source=VECTORS):
    """The rows are the source's, erased, in order, and as precise as their type allows."""
    source = source.astype(dtype).astype(np.float64)
    wanted = erase(eraser_path, source)
    assert np.abs(wanted - source).max() > 1
    rounding = max(np.finfo(dtype).eps, 1e-13) * np.abs(source).max()
    np.testing.assert_allclose(np.asarray(written, dtype=np.float64), wanted, rtol=0, atol=float(rounding))


@pytest.fixture
def debias(unskew, tmp_path):
    """Runs one method, and returns the paths of its embeddings and its eraser."""

    def run(source, *flags, method="mp"):
        if "--label-column" not in flags:
            pd.DataFrame({"token": WORDS, "label": LABELS}).to_csv(tmp_path / "labels.csv", index=False)
            flags += ("--labels", tmp_path / "labels.csv")
        unskew("debias", source, "--out", tmp_path / "out", "--method", method, "--metrics", "none", *flags)
        embeddings = next(path for path in (tmp_path / "out" / method).glob("embeddings*") if "vocab" not in path.name)
        return embeddings, tmp_path / "out" / method / "eraser.safetensors"

    return run


@pytest.fixture
def vocab(tmp_path):
    path = tmp_path / "vocab.txt"
    path.write_text("".join(f"{word}\n" for word in WORDS), encoding="utf-8")
    return path


def make_table(dtype=np.float32, layout="fixed", **columns):
    vectors = pa.FixedSizeListArray.from_arrays(VECTORS.astype(dtype).ravel(), DIM)
    vectors = vectors.cast(LAYOUTS[layout](pa.from_numpy_dtype(dtype)))
    return pa.table({"word": WORDS, "embedding": vectors, "label": LABELS} | columns, metadata={"owner": "search"})


def awkward_table():
    rows = range(ROWS)
    return make_table(
        word=pa.array(WORDS).dictionary_encode(),
        label=pa.array(LABELS).dictionary_encode(),
        view=pa.array([word * 9 for word in WORDS], pa.string_view()),
        nested=[{"id": row, "tags": ["x"] * (row % 3)} if row % 7 else None for row in rows],
        counts=pa.array([[("n", row)] for row in rows], pa.map_(pa.string(), pa.int32())),
        seen=pa.array(rows, pa.timestamp("us", "Europe/Paris")),
        price=pa.array([Decimal(row) / 4 for row in rows], pa.decimal128(10, 2)),
        flag=[None if row % 5 == 0 else row % 2 == 0 for row in rows],
    )


def write_table(table, path, compression=None):
    if path.suffix == ".parquet":
        pq.write_table(table, path, compression=compression)
        return
    new = pa.ipc.new_stream if path.suffix == ".arrows" else pa.ipc.new_file
    with new(path, table.schema, options=pa.ipc.IpcWriteOptions(compression=compression)) as writer:
        writer.write_table(table)


def read_table(path):
    if path.is_dir():
        return pa.concat_tables(read_table(part) for part in sorted(path.glob("[!_.]*")))
    if path.suffix == ".parquet":
        return pq.read_table(path)
    return (pa.ipc.open_stream if path.suffix == ".arrows" else pa.ipc.open_file)(path).read_all()


def assert_only_vectors_changed(source, written, eraser, dtype=np.float32):
    before, after = read_table(source), read_table(written)
    after.validate(full=True)
    assert after.schema == before.schema
    assert after.schema.metadata[b"owner"] == b"search"
    assert after.drop_columns("embedding").to_pylist() == before.drop_columns("embedding").to_pylist()
    assert_erased(after["embedding"].to_pylist(), eraser, dtype)


@pytest.mark.parametrize(
    ("name", "binary", "header"), [("v.vec", False, True), ("v.bin", True, True), ("v.txt", False, False)]
)
def test_gensim(debias, tmp_path, name, binary, header):
    model = KeyedVectors(DIM)
    model.add_vectors(WORDS, VECTORS.astype(np.float32))
    model.save_word2vec_format(str(tmp_path / name), binary=binary, write_header=header)
    written, eraser = debias(tmp_path / name, "--shard-rows", 250)
    back = KeyedVectors.load_word2vec_format(str(written), binary=binary, no_header=not header)
    assert back.index_to_key == WORDS
    assert_erased(back.vectors, eraser)


@pytest.mark.parametrize("ending", ["vec", "bin", "vec.gz"])
def test_gensim_reads_a_converted_table(unskew, tmp_path, ending):
    write_table(make_table(), tmp_path / "v.parquet")
    unskew("convert", tmp_path / "v.parquet", tmp_path / f"v.{ending}")
    back = KeyedVectors.load_word2vec_format(str(tmp_path / f"v.{ending}"), binary=ending == "bin")
    assert back.index_to_key == WORDS
    np.testing.assert_array_equal(back.vectors, VECTORS.astype(np.float32))


@pytest.mark.parametrize("ending", CONTAINERS)
@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize("dtype", FLOATS)
def test_pyarrow_types(debias, tmp_path, ending, layout, dtype):
    source = tmp_path / f"v.{ending}"
    write_table(make_table(dtype, layout), source)
    assert_only_vectors_changed(source, *debias(source, "--label-column", "label"), dtype)


@pytest.mark.parametrize("ending", CONTAINERS)
@pytest.mark.parametrize("compression", [None, "lz4", "zstd"])
def test_pyarrow_other_columns_when_a_batch_is_cut(debias, tmp_path, ending, compression):
    source = tmp_path / f"v.{ending}"
    write_table(awkward_table(), source, compression)
    assert_only_vectors_changed(source, *debias(source, "--label-column", "label", "--shard-rows", 77))


@pytest.mark.parametrize("ending", ["arrow", "parquet"])
def test_pyarrow_folder(debias, tmp_path, ending):
    source = tmp_path / "parts"
    source.mkdir()
    (source / "_SUCCESS").touch()
    for part in range(3):
        write_table(awkward_table().slice(200 * part, 200), source / f"part-{part:05}.{ending}")
    assert_only_vectors_changed(source, *debias(source, "--label-column", "label", "--shard-rows", 77))


def test_pyarrow_reads_converted_shards(unskew, tmp_path):
    write_table(make_table(), tmp_path / "v.arrow")
    unskew("convert", tmp_path / "v.arrow", f"{tmp_path}/shards/", "--shard-rows", 50)
    assert len(list((tmp_path / "shards").glob("*.arrow"))) == ROWS // 50
    assert read_table(tmp_path / "shards").to_pylist() == make_table().to_pylist()


def test_pyarrow_reads_a_converted_dictionary_of_views(unskew, tmp_path):
    """This is how polars writes a categorical column."""
    label = pa.DictionaryArray.from_arrays(np.arange(ROWS) % 3, pa.array(LABELS[:3].tolist(), pa.string_view()))
    write_table(make_table(label=label), tmp_path / "v.arrow")
    unskew("convert", tmp_path / "v.arrow", tmp_path / "v.parquet")
    assert pq.read_table(tmp_path / "v.parquet").to_pylist() == make_table().to_pylist()


def make_frame():
    notes = [f'line {row}, "quoted"\nand more' for row in range(ROWS)]
    return pd.DataFrame({"word": WORDS, "label": LABELS, "note": notes, "zip": "00501", "age": np.arange(ROWS) + 0.5})


def wide_frame(dtype):
    columns = [f"d{column}" for column in range(DIM)]
    vectors = pd.DataFrame(VECTORS.astype(dtype), columns=columns)
    frame = make_frame()
    return pd.concat([frame.iloc[:, :2], vectors, frame.iloc[:, 2:]], axis=1), columns


def assert_same_but(columns, before, after):
    assert list(after.columns) == list(before.columns)
    pd.testing.assert_frame_equal(after.drop(columns=columns), before.drop(columns=columns), check_exact=True)


@pytest.mark.parametrize("separator", [",", "\t", ";"])
def test_pandas_wide_csv(debias, tmp_path, separator):
    frame, columns = wide_frame(np.float32)
    source = tmp_path / "v.csv"
    frame.to_csv(source, sep=separator, index=False)
    written, eraser = debias(source, "--label-column", "label", "--shard-rows", 77)
    before, after = (pd.read_csv(path, sep=separator, dtype=str, na_filter=False) for path in (source, written))
    assert_same_but(columns, before, after)
    assert_erased(after[columns], eraser)


def test_pandas_csv_with_a_list_cell_and_an_index(debias, tmp_path):
    source = tmp_path / "v.csv"
    make_frame().assign(embedding=VECTORS.astype(np.float32).tolist()).to_csv(source)
    written, eraser = debias(source, "--label-column", "label")
    before, after = (pd.read_csv(path, dtype=str, na_filter=False) for path in (source, written))
    assert_same_but(["embedding"], before, after)
    assert_erased([json.loads(cell) for cell in after["embedding"]], eraser)


def test_pandas_json_lines(debias, tmp_path):
    source = tmp_path / "v.jsonl"
    frame = make_frame().assign(
        embedding=VECTORS.astype(np.float32).tolist(),
        id=2**60 + np.arange(ROWS),
        meta=[{"tags": [row]} if row % 2 else None for row in range(ROWS)],
    )
    frame.to_json(source, orient="records", lines=True, double_precision=15)
    written, eraser = debias(source, "--label-column", "label", "--shard-rows", 77)
    before, after = (pd.read_json(path, lines=True, dtype=False) for path in (source, written))
    assert_same_but(["embedding"], before, after)
    assert_erased(after["embedding"].tolist(), eraser)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_pandas_wide_parquet(debias, tmp_path, dtype):
    frame, columns = wide_frame(dtype)
    frame = frame.set_index("word").astype({"label": "category"})
    frame.to_parquet(tmp_path / "v.parquet")
    written, eraser = debias(tmp_path / "v.parquet", "--label-column", "label", "--shard-rows", 77)
    after = pd.read_parquet(written)
    assert_same_but(columns, frame, after)
    assert after[columns].to_numpy().dtype == dtype
    assert_erased(after[columns], eraser, dtype)


def test_pandas_small_feather(unskew, tmp_path):
    """`to_feather` compresses with LZ4 by default."""
    frame = pd.DataFrame({"word": ["a", "b"], "embedding": [[1.0, 2.0], [3.0, 4.0]]})
    frame.to_feather(tmp_path / "v.feather")
    unskew("convert", tmp_path / "v.feather", tmp_path / "v.arrow")
    pd.testing.assert_frame_equal(pd.read_feather(tmp_path / "v.arrow"), pd.read_feather(tmp_path / "v.feather"))


@pytest.mark.parametrize("order", ["C", "F"])
@pytest.mark.parametrize("dtype", FLOATS)
def test_numpy(debias, vocab, tmp_path, dtype, order):
    np.save(tmp_path / "v.npy", VECTORS.astype(dtype, order=order))
    _, eraser = debias(tmp_path / "v.npy", "--vocab", vocab, "--shard-rows", 77)
    back = np.load(eraser.parent / "embeddings.npy")
    assert back.dtype == dtype
    assert_erased(back, eraser, dtype)


@pytest.mark.parametrize("dtype", FLOATS)
def test_safetensors(debias, vocab, tmp_path, dtype):
    tensors = {"wte.weight": VECTORS.astype(dtype), "bias": np.arange(5, dtype=np.float32)}
    save_file(tensors, tmp_path / "v.safetensors", metadata={"format": "pt"})
    _, eraser = debias(tmp_path / "v.safetensors", "--vocab", vocab, "--shard-rows", 77)
    written = eraser.parent / "embeddings.safetensors"
    back = load_file(written)
    assert {name: tensor.dtype for name, tensor in back.items()} == {"wte.weight": dtype, "bias": np.float32}
    np.testing.assert_array_equal(back["bias"], tensors["bias"])
    assert_erased(back["wte.weight"], eraser, dtype)
    with safe_open(written, "numpy") as file:
        assert file.metadata()["format"] == "pt"


@pytest.mark.parametrize("method", ["mp", "tmp", "inlp", "leace", "random"])
def test_apply_is_three_lines_of_numpy(unskew, debias, tmp_path, method):
    write_table(make_table(), tmp_path / "v.arrow")
    rounds = ["--rounds", 2] if method == "inlp" else []
    _, eraser = debias(tmp_path / "v.arrow", "--label-column", "label", *rounds, method=method)
    queries = np.random.default_rng(1).normal(size=(100, DIM))
    np.save(tmp_path / "queries.npy", queries)
    unskew("apply", eraser, tmp_path / "queries.npy", tmp_path / "erased.npy")
    assert {tensor.dtype for tensor in load_file(eraser).values()} == {np.dtype(np.float64)}
    assert_erased(np.load(tmp_path / "erased.npy"), eraser, np.float64, queries)
