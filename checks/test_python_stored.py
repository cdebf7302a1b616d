"""Stored erasers that do more than project, in Python with and without the compiled part."""

import dataclasses
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from packages import hide_core

SAMPLES = Path(__file__).parent.parent / "tests" / "samples"


@pytest.fixture(params=["compiled", "NumPy"])
def load(request, sdk, monkeypatch):
    def loaded(path):
        if request.param == "NumPy":
            hide_core(monkeypatch)
        return sdk.Eraser.load(path)

    return loaded


@pytest.mark.filterwarnings("error")
def test_an_eraser_of_hard_gives_the_stored_rows_in_any_order(load, tmp_path):
    rows, erased = (
        np.stack(pd.read_json(SAMPLES / "v3" / name, lines=True, precise_float=True).embedding).astype(np.float32)
        for name in ["rows.jsonl", "erased.jsonl"]
    )
    eraser = load(SAMPLES / "v3" / "eraser.safetensors")
    dataclasses.replace(eraser, method="mine").save(tmp_path / "e.safetensors")
    for each in [eraser, load(tmp_path / "e.safetensors")]:
        np.testing.assert_allclose(each.apply(rows[::-1]), erased[::-1], atol=1e-5)


@pytest.mark.filterwarnings("error")
def test_an_eraser_from_before_normalize_refuses_unit_vectors(load):
    eraser = load(SAMPLES / "v1" / "before_normalize.safetensors")
    rows = np.random.default_rng(0).normal(size=(5, len(eraser.center)))
    assert not np.allclose(eraser.apply(rows), rows)
    with pytest.raises(ValueError, match="before its Normalize"):
        eraser.apply(rows / np.linalg.norm(rows, axis=1, keepdims=True))


@pytest.mark.parametrize("method", ["mp", "leace"])
def test_dead_columns_become_zero_and_small_ones_are_erased(sdk, load, tmp_path, method):
    labels = np.arange(1000) % 2
    rows = (np.random.default_rng(0).normal(size=(1000, 8)) + labels[:, None]) * [1e-33, 1e-10, *[1] * 6]
    sdk.fit(rows, labels, method).save(tmp_path / "e.safetensors")
    erased = load(tmp_path / "e.safetensors").apply(rows)
    assert not erased[:, 0].any() and not np.signbit(erased[:, 0]).any()
    assert abs(erased[labels == 0, 1].mean() - erased[labels == 1, 1].mean()) < 1e-13
