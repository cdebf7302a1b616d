"""What `fit` and `apply` take as vectors and labels, and how they refuse the rest."""

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from samples import DIM, content, documents, matrix
from scipy import sparse

TABLE = documents(600)
# Every float type holds these exactly.
X = matrix(TABLE).astype(np.float16).astype(np.float32)
GENDER = [None if pd.isna(label) else label for label in TABLE.gender]
NAMES = [f"d{column}" for column in range(DIM)]


def fixed_lists(rows):
    return pa.FixedSizeListArray.from_arrays(rows.reshape(-1), DIM)


def unaligned(rows):
    return np.frombuffer(b"\0" + rows.tobytes(), rows.dtype, offset=1).reshape(rows.shape)


VECTORS = {
    "f16": lambda: X.astype(np.float16),
    "f64": lambda: X.astype(np.float64),
    "long double": lambda: X.astype(np.longdouble),
    "big-endian": lambda: X.astype(">f4"),
    "Fortran": lambda: np.asfortranarray(X),
    "strided": lambda: np.repeat(X, 2, axis=1)[:, ::2],
    "reversed": lambda: X[::-1].copy()[::-1],
    "unaligned": lambda: unaligned(X),
    "read-only": lambda: np.frombuffer(X.tobytes(), np.float32).reshape(X.shape),
    "objects": lambda: X.astype(object),
    "lists": X.tolist,
    "list of arrays": lambda: list(X),
    "pandas frame": lambda: pd.DataFrame(X),
    "pandas mixed frame": lambda: pd.DataFrame(X).astype({0: "float64", 1: "Float32", 2: "float[pyarrow]"}),
    "pandas arrays": lambda: pd.Series(list(X), index=np.arange(len(X))[::-1]),
    "pandas lists": lambda: pd.Series(X.tolist()),
    "pandas frame of arrays": lambda: pd.DataFrame({"embedding": list(X)}),
    "pandas Arrow lists": lambda: pd.Series(pd.arrays.ArrowExtensionArray(fixed_lists(X))),
    "polars frame": lambda: pl.DataFrame(X),
    "polars arrays": lambda: pl.Series(X),
    "polars lists": lambda: pl.Series(X.tolist()),
    "polars frame of lists": lambda: pl.DataFrame({"embedding": X.tolist()}),
    "Arrow table": lambda: pa.table(list(X.T), NAMES),
    "Arrow batch": lambda: pa.record_batch(list(X.T), NAMES),
    "Arrow fixed lists": lambda: fixed_lists(X),
    "Arrow large lists": lambda: pa.array(X.tolist(), pa.large_list(pa.float64())),
    "Arrow slice": lambda: fixed_lists(np.vstack([X[:7], X, X[:3]]))[7:-3],
    "Arrow chunks": lambda: pa.chunked_array([X[:100].tolist(), X[100:].tolist()]),
    "Arrow tensors": lambda: pa.FixedShapeTensorArray.from_numpy_ndarray(X),
    "Arrow table of lists": lambda: pa.table({"embedding": fixed_lists(X)}),
}


@pytest.mark.parametrize("kind", VECTORS)
def test_any_kind_of_vectors_gives_the_same_eraser(sdk, tmp_path, kind):
    expected = sdk.fit(X, GENDER, "leace")
    given = VECTORS[kind]()
    assert content(sdk.fit(given, GENDER, "leace"), tmp_path) == content(expected, tmp_path)

    erased = expected.apply(given)
    working_type = np.float32 if erased.dtype.itemsize <= 4 else np.float64
    np.testing.assert_array_equal(erased, expected.apply(X.astype(working_type)).astype(erased.dtype))
    if isinstance(given, np.ndarray) and given.dtype != object:
        assert erased.dtype == given.dtype


def with_nan(labels):
    return [np.nan if label is None else label for label in labels]


LABELS = {
    "tuple": lambda: tuple(GENDER),
    "iterator": lambda: iter(GENDER),
    "NaN": lambda: with_nan(GENDER),
    "NA": lambda: [pd.NA if label is None else label for label in GENDER],
    "blank": lambda: np.array([label or " " for label in GENDER]),
    "bytes": lambda: np.array([label or "" for label in GENDER], "S"),
    "masked": lambda: np.ma.masked_equal([label or "?" for label in GENDER], "?"),
    "one column": lambda: np.array(GENDER)[:, None],
    "pandas": lambda: pd.Series(GENDER, index=np.arange(len(X))[::-1]),
    "pandas index": lambda: pd.Index(GENDER),
    "pandas categories": lambda: pd.Categorical(GENDER, ["unused", "x", "m", "f"]),
    "pandas frame": lambda: TABLE[["gender"]],
    "polars": lambda: pl.Series(GENDER),
    "polars categories": lambda: pl.Series(GENDER, dtype=pl.Categorical),
    "polars frame": lambda: pl.DataFrame({"gender": GENDER}),
    "Arrow": lambda: pa.array(GENDER),
    "Arrow dictionary": lambda: pa.array(GENDER).dictionary_encode(),
    "Arrow chunks": lambda: pa.chunked_array([GENDER[:100], GENDER[100:]]).dictionary_encode(),
    "Arrow table": lambda: pa.table({"gender": GENDER}),
}


@pytest.mark.parametrize("kind", LABELS)
def test_any_kind_of_labels_gives_the_same_eraser(sdk, tmp_path, kind):
    assert content(sdk.fit(X, {"gender": LABELS[kind]()}), tmp_path) == content(
        sdk.fit(X, {"gender": GENDER}), tmp_path
    )


@pytest.mark.filterwarnings("ignore:.*(taken as unlabelled|too small to mean much)")
@pytest.mark.parametrize(
    ("values", "arrow_type", "pandas_type"),
    [
        ([True, False, None], pa.bool_(), "boolean"),
        ([7, -2, 2**60 + 1, None], pa.int64(), "Int64"),
        ([7, 0, None], pa.uint8(), "category"),
        # More than three values with a fraction among them are refused as measurements.
        ([0.1, -2.5, np.nan, None], pa.float64(), "float64"),
        ([1e-5, 1.5e-6, np.inf], pa.float64(), "float64"),
        ([1.0, 0.0, 1e15, 1e16], pa.float64(), "float64"),
        ([0.1, 1e-6, 1.5e-7, np.nan, None], pa.float32(), "Float32"),
        ([1.0, 1e12, 1e13], pa.float32(), "Float32"),
        ([1.0, 0.1, np.nan], pa.float16(), "float16"),
        (["Male", " male ", "FEMALE", "female", "nan", "", None], pa.string(), "object"),
    ],
    ids=lambda value: str(value) if isinstance(value, pa.DataType) else "",
)
def test_labels_are_named_as_the_command_names_them(sdk, unskew, tmp_path, values, arrow_type, pandas_type):
    column = pa.array((values * len(X))[: len(X)], arrow_type)
    table = pa.table({"label": column, "split": ["train"] * len(X), "embedding": fixed_lists(X)})
    pq.write_table(table, tmp_path / "table.parquet")
    columns = ["--label-column", "label", "--split-column", "split"]
    unskew("debias", tmp_path / "table.parquet", *columns, "--metrics", "none", "--out", tmp_path / "out")

    kinds = [column, pl.Series(column), pd.Series(pd.array(column.to_pylist(), object)).astype(pandas_type)]
    # A Python float is an f64.
    if arrow_type not in (pa.float16(), pa.float32()):
        kinds.append(column.to_pylist())
    for labels in kinds:
        assert content(sdk.fit(X, {"label": labels}), tmp_path) == (tmp_path / "out/mp/eraser.safetensors").read_bytes()


def with_value(value, dtype=np.float32):
    rows = X.astype(dtype)
    rows[5, 3] = value
    return rows


def with_row(row):
    return [*X[:5].tolist(), row, *X[6:].tolist()]


BAD = [
    ({"X": with_value(np.nan)}, "NaN|finite"),
    ({"X": with_value(np.inf)}, "inf|finite"),
    ({"X": with_value(None, object)}, "NaN|finite"),
    ({"X": pa.array(with_row([None] * DIM))}, "NaN|finite"),
    ({"X": with_value(1e300, np.float64)}, "too large for float32"),
    ({"X": np.ma.masked_greater(X, 3)}, "masked"),
    ({"X": X[0]}, r"not shape \(16,\)"),
    ({"X": X[None]}, r"not shape \(1, 600, 16\)"),
    ({"X": X[:0], "labels": []}, r"not shape \(0, 16\)"),
    ({"X": X[:, :0]}, r"not shape \(600, 0\)"),
    ({"X": X[:, :2]}, "leave nothing"),
    ({"X": np.ones_like(X)}, "erased nothing"),
    ({"X": X.astype(complex)}, "real numbers, not complex"),
    ({"X": "table.parquet"}, "real numbers"),
    ({"X": None}, "X must have a row for each vector"),
    ({"X": sparse.csr_array(X)}, "dense array.*not csr_array"),
    ({"X": TABLE[["id", "gender"]]}, "the column 'gender'"),
    ({"X": TABLE[["embedding"]].assign(score=1.5)}, "'embedding' holds whole vectors"),
    *(({"X": kind(with_row([1.0]))}, "index 5 has 1 values") for kind in (list, pd.Series, pl.Series, pa.array)),
    *(({"X": kind(with_row(None))}, "index 5 has no vector") for kind in (list, pd.Series, pl.Series, pa.array)),
    ({"labels": GENDER[1:]}, "599"),
    ({"labels": "gender"}, "labels must have a value for each row"),
    ({"labels": None}, "nothing to erase"),
    ({"labels": np.eye(len(X), 2)}, "labels must have one value.*argmax"),
    ({"labels": [[0, 1]] * len(X)}, "labels must have one value.*argmax"),
    ({"labels": ["\ud800", "a"] * 300}, "not valid Unicode"),
    ({"labels": [None] * len(X)}, "no row has a label"),
    ({"labels": ["a"] * len(X)}, "one class"),
    ({"task": [1, 2]}, "task"),
    ({"group": "language"}, "group must have a value for each row"),
    ({"split": ["holdout"] * len(X)}, "holdout"),
    ({"method": "pca"}, "pca"),
    ({"method": 3}, "takes a name"),
    ({"method": "hard"}, "hard"),
    ({"method": "splince"}, "task="),
    ({"rounds": 3}, "rounds.*inlp"),
    ({"rank": 3}, "rank.*random"),
    ({"method": "random", "rank": DIM}, "leave nothing"),
    ({"method": "inlp", "rounds": 0}, "rounds must be a whole number from 1"),
    ({"method": "random", "rank": 1.5}, "rank must be a whole number"),
    ({"seed": -1}, "seed must be a whole number from 0"),
    ({"seed": 2**64}, "seed must be a whole number"),
    ({"threads": 0}, "threads must be a whole number from 1"),
    ({"normalize": "no"}, "normalize must be True or False"),
    ({"within_task": "job"}, "within_task must be True or False"),
    ({"within_task": True}, "task="),
    ({"progress": "yes"}, "progress must be"),
]


@pytest.mark.parametrize("function", ["fit", "measure"])
@pytest.mark.parametrize(("changes", "problem"), BAD, ids=[problem for _, problem in BAD])
def test_bad_input_is_a_value_error_in_pythons_words(sdk, capfd, function, changes, problem):
    given = {"X": X, "labels": GENDER, "method": "mp"} | changes
    with pytest.raises(ValueError, match=problem) as refusal:
        getattr(sdk, function)(given.pop("X"), given.pop("labels"), given.pop("method"), **given)
    assert "--" not in str(refusal.value)
    assert capfd.readouterr().err == ""


@pytest.mark.parametrize(
    ("given", "problem"),
    [
        ({"unit": "person"}, "unit must have a value for each row"),
        ({"unit": [1, 2]}, "unit"),
        ({"refit": 1}, "refit must be True or False"),
        ({"queries": X[0]}, "queries must have a row for each vector"),
        ({"queries": X[:, :5]}, "the queries have 5 dimensions"),
        ({"queries": with_value(np.nan)}, "queries=.*(NaN|finite)"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_bad_input_that_only_measure_takes(sdk, given, problem):
    with pytest.raises(ValueError, match=problem):
        sdk.measure(X, GENDER, **given)


def test_an_unknown_metric_and_what_is_no_spec_are_value_errors(sdk):
    with pytest.raises(ValueError, match="accuracy"):
        sdk.measure(X, GENDER, metrics="accuracy")
    with pytest.raises(ValueError, match="must be a v1.JobSpec"):
        sdk.run("job.json")
    with pytest.raises(ValueError, match="memory must be a whole number"):
        sdk.run(sdk.convert("a.txt", "b.txt"), memory="1GB")
