"""An eraser with a transport, in Python with and without the compiled part."""

import dataclasses
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from packages import hide_core
from safetensors.numpy import load, save

SAMPLE = Path(__file__).parent.parent / "tests" / "samples" / "v2"


@pytest.fixture(params=["compiled", "NumPy"])
def eraser(request, sdk, monkeypatch):
    if request.param == "NumPy":
        hide_core(monkeypatch)
    return sdk.Eraser.load(SAMPLE / "eraser.safetensors")


def vectors(name):
    return np.stack(pd.read_json(SAMPLE / name, lines=True).embedding).astype(np.float32)


def test_it_gives_the_stored_rows_and_refuses_to_erase_them_again(eraser):
    with warnings.catch_warnings(action="error"):
        erased = eraser.apply(vectors("rows.jsonl"))
        assert not eraser.apply(np.zeros(erased.shape[1])).any()
    np.testing.assert_allclose(erased, vectors("erased.jsonl"), atol=1e-5)
    with pytest.raises(ValueError, match="erased before"):
        eraser.apply(erased.astype(np.float16))


def test_a_changed_one_keeps_its_transport(sdk, eraser, tmp_path):
    dataclasses.replace(eraser, normalize=True).save(tmp_path / "e.safetensors")
    erased = sdk.Eraser.load(tmp_path / "e.safetensors").apply(vectors("rows.jsonl"))
    stored = vectors("erased.jsonl")
    np.testing.assert_allclose(erased, stored / np.linalg.norm(stored, axis=1, keepdims=True), atol=1e-5)


@pytest.mark.parametrize("name", ["router", "router_bias", "origins", "moves"])
@pytest.mark.parametrize("damage", [lambda tensor: tensor[1:], lambda tensor: tensor * np.nan])
def test_a_damaged_one_is_refused_by_python_and_the_command(sdk, unskew, tmp_path, name, damage):
    tensors = load((SAMPLE / "eraser.safetensors").read_bytes())
    path = tmp_path / "e.safetensors"
    path.write_bytes(save(tensors | {name: damage(tensors[name])}, {"unskew": '{"format_version": 2}'}))
    with pytest.raises(sdk.InvalidEraser, match="not an eraser"):
        sdk.Eraser.load(path)
    assert "not an eraser" in unskew("apply", path, SAMPLE / "rows.jsonl", tmp_path / "o.jsonl", status=2).stderr


def test_measure_has_a_figure_for_each_attribute(sdk):
    rng = np.random.default_rng(0)
    rows = rng.normal(size=(1500, 8)).astype(np.float32)
    report = sdk.measure(
        rows, {"left": rows[:, 0] > 0, "up": rows[:, 1] > 0}, numbers=pd.Series(rows[:, 2], name="age")
    )
    for name in ["left/strongest", "up/strongest", "age/r_squared"]:
        assert report.metric("original", f"leakage/{name}") > 0.9 > report.metric("mp", f"leakage/{name}")
