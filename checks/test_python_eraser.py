"""An eraser's file and its arithmetic, with the compiled part and without."""

import copy
import dataclasses
import json
import os
import pickle

import numpy as np
import pandas as pd
import pytest
from packages import hide_core
from safetensors.numpy import save
from samples import content, documents, matrix
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

TABLE = documents()
X = matrix(TABLE)


@pytest.fixture(params=["compiled", "NumPy"])
def eraser(request, sdk, monkeypatch):
    fitted = sdk.fit(X, TABLE.gender, "leace")
    if request.param == "NumPy":
        hide_core(monkeypatch)
    return fitted


def by_formula(eraser, rows):
    return rows - (rows - eraser.center) @ eraser.right @ eraser.left.T


def test_apply_is_the_documented_map_in_a_new_array(eraser):
    for rows, tolerance in [(X.astype(np.float64), 1e-10), (X.copy(), 1e-5), (X.astype(int), 1e-10)]:
        before = rows.copy()
        erased = eraser.apply(rows)
        np.testing.assert_allclose(erased, by_formula(eraser, before), rtol=0, atol=tolerance)
        np.testing.assert_array_equal(rows, before)
        assert erased.flags.writeable and not np.shares_memory(erased, rows)


@pytest.mark.parametrize("normalize", [False, True])
def test_a_vector_with_a_nan_comes_back_as_nan_and_spoils_no_other(sdk, normalize):
    eraser = sdk.fit(X, TABLE.gender, "leace", normalize=normalize)
    rows = X[:3].copy()
    rows[1, 4] = np.nan
    erased = eraser.apply(rows)
    assert np.isnan(erased[1]).all()
    np.testing.assert_array_equal(erased[[0, 2]], eraser.apply(X[[0, 2]]))


@pytest.mark.parametrize("dtype", [np.float16, np.float32, np.float64])
def test_apply_gives_the_bytes_of_the_command(sdk, unskew, tmp_path, dtype):
    eraser = sdk.fit(X, TABLE.gender, "leace", normalize=True)
    eraser.save(tmp_path / "eraser.safetensors")
    # More rows than one block.
    rows = np.random.default_rng(0).normal(size=(70_000, X.shape[1])).astype(dtype)
    pd.DataFrame({"embedding": list(rows)}).to_parquet(tmp_path / "rows.parquet")
    unskew("apply", tmp_path / "eraser.safetensors", tmp_path / "rows.parquet", tmp_path / "erased.parquet")

    written = matrix(pd.read_parquet(tmp_path / "erased.parquet"))
    assert eraser.apply(rows).tobytes() == eraser.apply(np.asfortranarray(rows)).tobytes() == written.tobytes()


def with_dead_columns():
    """Two classes, then a column of about 1e-33 as MiniLM has, and one of zeros of either sign. Two rows are zero."""
    table = TABLE[TABLE.gender.isin(["f", "m"])]
    noise = np.random.default_rng(0).normal(size=(len(table), 2))
    rows = np.hstack([matrix(table), noise * [1e-33, 0.0]]).astype(np.float32)
    rows[0] = 0.0
    rows[1] = -0.0
    return rows, table.gender


def scaled_probe(rows, labels):
    probe = make_pipeline(StandardScaler(), LogisticRegression(max_iter=1000))
    return probe.fit(rows[::2], labels[::2]).score(rows[1::2], labels[1::2])


@pytest.mark.parametrize("has_core", [True, False])
@pytest.mark.parametrize("origin", ["an older file", "factors"])
def test_rounding_in_an_eraser_does_not_reach_dead_columns_or_zero_rows(
    sdk, unskew, tmp_path, monkeypatch, origin, has_core
):
    rows, labels = with_dead_columns()
    eraser = sdk.fit(rows * (abs(rows) > 1e-30), labels, "leace")
    # Earlier versions saved the rounding that whitening leaves in a dead column's row.
    noisy = eraser.left.copy()
    noisy[-2:] = 1e-19
    assert scaled_probe(by_formula(dataclasses.replace(eraser, left=noisy), rows), labels) > 0.9
    if origin == "an older file":
        tensors = {"left": noisy, "right": eraser.right, "center": eraser.center}
        eraser = sdk.Eraser.load(save(tensors, {"unskew": json.dumps({"format_version": 1, "method": "leace"})}))
        assert not eraser.left[-2:].any()
    else:
        eraser = dataclasses.replace(eraser, left=noisy)
    if not has_core:
        hide_core(monkeypatch)
    erased = eraser.apply(rows)

    assert erased[:, -2:].tobytes() == rows[:, -2:].tobytes()
    assert erased[:2].tobytes() == rows[:2].tobytes()
    assert scaled_probe(erased, labels) < 0.6
    eraser.save(tmp_path / "eraser.safetensors")
    pd.DataFrame({"embedding": list(rows)}).to_parquet(tmp_path / "rows.parquet")
    unskew("apply", tmp_path / "eraser.safetensors", tmp_path / "rows.parquet", tmp_path / "erased.parquet")
    written = matrix(pd.read_parquet(tmp_path / "erased.parquet"))
    np.testing.assert_allclose(erased, written, rtol=0, atol=1e-5)
    assert erased[:, -2:].tobytes() == written[:, -2:].tobytes()
    assert erased[:2].tobytes() == written[:2].tobytes()


def test_a_zero_row_stays_zero_at_unit_length_too(eraser):
    erased = dataclasses.replace(eraser, normalize=True).apply([np.zeros_like(X[0]), X[0]])
    np.testing.assert_allclose(np.linalg.norm(erased, axis=1), [0, 1], rtol=1e-6)


def test_a_copy_saves_the_same_bytes_and_stays_read_only(eraser, tmp_path):
    for twin in [pickle.loads(pickle.dumps(eraser, 4)), copy.deepcopy(eraser)]:
        assert content(twin, tmp_path) == content(eraser, tmp_path)
        with pytest.raises(ValueError, match="read-only"):
            twin.center[0] = 1


def test_a_changed_eraser_applies_and_saves_as_changed(sdk, eraser, unskew, tmp_path):
    changed = dataclasses.replace(eraser, normalize=True, left=np.asfortranarray(eraser.left))
    np.testing.assert_allclose(np.linalg.norm(changed.apply(X), axis=1), 1, atol=1e-6)

    changed.save(tmp_path / "changed.safetensors")
    TABLE.to_parquet(tmp_path / "rows.parquet")
    unskew("apply", tmp_path / "changed.safetensors", tmp_path / "rows.parquet", tmp_path / "erased.parquet")
    np.testing.assert_allclose(matrix(pd.read_parquet(tmp_path / "erased.parquet")), changed.apply(X), atol=1e-5)
    with pytest.raises(sdk.InvalidEraser, match="shapes do not agree"):
        dataclasses.replace(eraser, center=np.zeros(3)).save(tmp_path / "wrong.safetensors")
    assert not (tmp_path / "wrong.safetensors").exists()


def test_a_save_that_fails_leaves_the_old_file_and_no_other(eraser, tmp_path, monkeypatch):
    path = tmp_path / "eraser.safetensors"
    path.write_bytes(b"old")

    def full_disk(_):
        raise OSError(28, "No space left on device")

    with pytest.raises(FileNotFoundError, match="missing/eraser.safetensors"):
        eraser.save(tmp_path / "missing" / path.name)
    monkeypatch.setattr(os, "fsync", full_disk)
    with pytest.raises(OSError, match="No space left.*eraser.safetensors"):
        eraser.save(path)
    assert list(tmp_path.iterdir()) == [path] and path.read_bytes() == b"old"
