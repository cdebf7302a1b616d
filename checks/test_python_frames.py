"""What `fit` and `apply` do with a frame's index and columns' names, with masks, and with labels as they are typed."""

import ast
import re

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

ROWS, DIM = 600, 12
RANDOM = np.random.default_rng(1)
# Sorted, so that a column of row numbers would give the class away.
CLASS = np.sort(RANDOM.integers(0, 2, ROWS))
X = RANDOM.normal(size=(ROWS, DIM)).astype(np.float32)
X[:, 0] += 6 * CLASS
GENDER = np.array(["male", "female"], object)[CLASS]
FRAME = pd.DataFrame(X).add_prefix("d")
IDS = [f"person {row}" for row in range(ROWS)]


def assert_as_for_arrays(sdk, eraser):
    np.testing.assert_array_equal(eraser.apply(X), sdk.fit(X, GENDER).apply(X))


def test_labels_are_matched_with_the_rows_by_index(sdk):
    vectors = FRAME.set_axis(IDS)
    labels = pd.Series([*GENDER, "male"], [*IDS, "another"]).sample(frac=1, random_state=0)
    assert_as_for_arrays(sdk, sdk.fit(vectors, labels))
    assert_as_for_arrays(sdk, sdk.fit(vectors, {"gender": labels}))
    assert_as_for_arrays(sdk, sdk.sklearn.Erase().fit(vectors, labels=labels).eraser_)


def test_an_index_that_may_mean_either_is_refused_and_both_remedies_work(sdk):
    shuffled = pd.Series(GENDER).sample(frac=1, random_state=0)
    renumbered = pd.Series(GENDER, shuffled.index)
    for labels in (shuffled, pd.Series(GENDER, IDS)):
        with pytest.raises(ValueError, match=r"labels\.reindex\(X\.index\).*labels\.to_numpy\(\)"):
            sdk.fit(FRAME, labels)
    assert_as_for_arrays(sdk, sdk.fit(FRAME, shuffled.reindex(FRAME.index)))
    assert_as_for_arrays(sdk, sdk.fit(FRAME, renumbered.to_numpy()))
    with pytest.raises(ValueError, match="index of task is not that of labels"):
        sdk.measure(X, pd.Series(GENDER), task=shuffled)


@pytest.mark.parametrize(
    "frame",
    [
        FRAME.reset_index(),
        FRAME.reset_index(names="Unnamed: 0"),
        FRAME.assign(ID=range(ROWS)),
        pl.from_pandas(FRAME).with_row_index(),
        pa.Table.from_pandas(FRAME, preserve_index=True),
        pa.Table.from_pandas(FRAME.set_axis(pd.Index(IDS, name="person"))),
    ],
)
def test_an_index_column_is_no_dimension(sdk, frame):
    eraser = sdk.fit(frame, GENDER)
    assert_as_for_arrays(sdk, eraser)
    np.testing.assert_array_equal(eraser.apply(frame), eraser.apply(X))
    # scikit-learn makes f64 of polars and Arrow.
    np.testing.assert_allclose(sdk.sklearn.Erase().fit_transform(frame, labels=GENDER), eraser.apply(X), atol=1e-5)


def test_columns_are_matched_by_name_and_come_back_in_their_own_order(sdk):
    named = FRAME.set_axis(list("abcdefghijkl"), axis=1)
    order = RANDOM.permutation(DIM)
    for frame in (FRAME, named):
        eraser = sdk.fit(frame, GENDER)
        np.testing.assert_array_equal(eraser.apply(frame.iloc[:, order]), eraser.apply(X)[:, order])
    with pytest.raises(ValueError, match="not those of the fit"):
        eraser.apply(named.rename(columns={"a": "z"}))


def test_numbered_columns_out_of_order_are_refused_where_no_names_are_known(sdk):
    as_text = FRAME.sort_index(axis=1)
    saved = sdk.Eraser.load(sdk.fit(FRAME, GENDER).to_bytes())
    for call in (saved.apply, lambda frame: sdk.fit(frame, GENDER)):
        with pytest.raises(ValueError, match="'d11' comes before 'd2'"):
            call(as_text)
        call(as_text.to_numpy())


def test_a_vector_with_a_masked_value_stays_masked(sdk):
    filled = X.copy()
    filled[3, 5] = np.nan
    eraser = sdk.fit(X, GENDER)
    erased = eraser.apply(np.ma.masked_invalid(filled))
    assert erased.dtype == X.dtype and erased.mask[3].all() and erased.mask.sum() == DIM
    np.testing.assert_array_equal(erased[4:], eraser.apply(X)[4:])


def test_nan_among_strings_is_no_class(sdk):
    labels = np.array([np.nan if row % 5 == 0 else name for row, name in enumerate(GENDER)])
    with pytest.warns(UserWarning, match="120 row.* unlabelled"):
        assert sdk.fit(X, labels).left.shape[1] == 1


def test_the_classes_that_a_refusal_shows_merge_the_spellings(sdk):
    typed = [name[0].upper() if row % 3 == 1 else name for row, name in enumerate(GENDER)]
    with pytest.raises(ValueError, match="spellings of one class") as refusal:
        sdk.fit(X, typed)
    classes = ast.literal_eval(re.search(r"classes=(\[.*\])", str(refusal.value))[1])
    assert_as_for_arrays(sdk, sdk.fit(X, typed, classes=classes))
    assert_as_for_arrays(sdk, sdk.sklearn.Erase(classes=classes).fit(X, labels=typed).eraser_)
