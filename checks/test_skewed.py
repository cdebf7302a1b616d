"""Outliers drag a class's mean, so that MP erases the wrong direction. TMP does not follow them."""

import json

import numpy as np
import pyarrow as pa
import pytest
from safetensors.numpy import load_file
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import balanced_accuracy_score

DIM = 300
TRAIN = 5000
HELD_OUT = 500


def gaussians(rng, each):
    """Two unit Gaussians, 6 apart, with `each` rows."""
    labels = np.repeat([0, 1], each)
    rows = rng.standard_normal((2 * each, DIM), dtype=np.float32)
    rows[:, 0] += 6 * labels
    return rows, labels


def debias(unskew, folder, share, *flags):
    """Runs a job on data with this share of one class moved 100 along another axis."""
    rng = np.random.default_rng(0)
    parts = []
    for split, each in [("train", TRAIN), ("dev", HELD_OUT), ("test", HELD_OUT)]:
        rows, labels = gaussians(rng, each)
        rows[rng.choice(each, round(share * each), replace=False), 1] += 100
        vectors = pa.FixedSizeListArray.from_arrays(rows.ravel(), DIM)
        parts.append(pa.table({"embedding": vectors, "label": labels, "split": [split] * len(rows)}))
    with pa.ipc.new_file(folder / "rows.arrow", parts[0].schema) as writer:
        writer.write_table(pa.concat_tables(parts))
    columns = ["--label-column", "label", "--split-column", "split"]
    return unskew("debias", folder / "rows.arrow", "--out", folder / "out", *columns, *flags)


def probe(eraser_path):
    """Balanced accuracy of a linear probe, fitted and scored on fresh rows that were not moved."""
    eraser = load_file(eraser_path)
    rng = np.random.default_rng(1)

    def fresh():
        rows, labels = gaussians(rng, TRAIN)
        return rows - ((rows - eraser["center"]) @ eraser["right"]) @ eraser["left"].T, labels

    model = LogisticRegression(max_iter=1000).fit(*fresh())
    rows, labels = fresh()
    return balanced_accuracy_score(labels, model.predict(rows))


@pytest.mark.parametrize("share", [0.05, 0.1, 0.2])
def test_tmp_erases_what_mp_leaves(unskew, tmp_path, share):
    debias(unskew, tmp_path, share, "--method", "mp", "--method", "tmp", "--metrics", "none")
    assert probe(tmp_path / "out" / "mp" / "eraser.safetensors") > 0.9
    assert probe(tmp_path / "out" / "tmp" / "eraser.safetensors") <= 0.62


@pytest.mark.parametrize(("share", "skewed"), [(0, False), (0.05, True), (0.1, True), (0.2, True)])
def test_mp_suggests_tmp_only_on_skewed_data(unskew, tmp_path, share, skewed):
    done = debias(unskew, tmp_path, share, "--metrics", "change")
    warnings = json.loads((tmp_path / "out" / "report.json").read_text(encoding="utf-8")).get("warnings", [])
    assert any("--method tmp" in warning for warning in warnings) == skewed, warnings
    assert ("--method tmp" in done.stderr) == skewed
