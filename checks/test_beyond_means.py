"""`spread`, `transport` and `counterfactual` against reference/leakage.json, and attributes together against NumPy."""

import json

import numpy as np
import pandas as pd
import pytest
from attackers import reference_readings
from test_reference import GLOVE, labelled_rows, read_metrics
from verdicts import on_sentences, write_table

WORSE = 0.03
OVERLAP = "retrieval/overlap_at_10"
# As the reference figures were made. Its attackers judge these, so ours need not run.
FLAGS = ("--overall", "--no-normalize", "--metrics", "retrieval")
ENTRIES = {
    "glove": ["spread --rank 20", "transport", "transport --rank 20"],
    "people": ["spread --rank 20", "transport", "transport --rank 20"],
    "languages": ["spread --rank 20", "transport", "transport --rank 20", "counterfactual --rank 20"],
    "swapped": ["spread --rank 16", "transport", "transport --rank 16", "counterfactual --rank 16"],
}
# A set's figure that `transport` may not exceed, and the share of neighbours that it must keep.
PROMISED = {"glove": ("leakage/mlp", 0.50, 0.70), "people": ("leakage/strongest", 0.62, 0.78)}


@pytest.mark.parametrize(("name", "entry"), [(name, entry) for name, entries in ENTRIES.items() for entry in entries])
def test_as_good_as_the_reference(request, unskew, shared, tmp_path, name, entry):
    wanted = json.loads((shared / "reference" / "leakage.json").read_text(encoding="utf-8"))[name][entry]
    method = entry.split()[0]
    flags = ("--method", *entry.split(), *FLAGS)
    if name == "glove":
        out = tmp_path / "out"
        unskew("debias", shared / GLOVE, "--labels", shared / "reference" / "labels.tsv", "--out", out, *flags)
        kept, rows = read_metrics(out, method)[OVERLAP], labelled_rows(shared, out, method)
    else:
        job = on_sentences(request, name, flags)
        kept, rows = job.figures(method)[OVERLAP], job.rows(method)
    readings = reference_readings(rows)
    readings["leakage/strongest"] = max(readings.values())
    print(name, entry, f"kept {kept:.3f}", {figure: round(reading, 3) for figure, reading in readings.items()})
    assert kept >= wanted[OVERLAP] - WORSE
    for figure, reading in readings.items():
        assert reading <= wanted[figure] + WORSE, figure
    if entry == "transport" and name in PROMISED:
        figure, most, least_kept = PROMISED[name]
        assert readings[figure] <= most
        assert kept >= least_kept


@pytest.fixture
def people():
    """Vectors, and the columns that go with them."""
    rng = np.random.default_rng(0)
    columns = {
        "gender": rng.integers(2, size=3000),
        "region": rng.integers(4, size=3000),
        "age": rng.normal(40, 9, 3000),
    }
    concepts = np.column_stack([columns["gender"], np.eye(4)[columns["region"]], columns["age"] / 9])
    vectors = (rng.normal(size=(3000, 16)) + concepts @ rng.normal(size=(6, 16))) @ rng.normal(size=(16, 16))
    return vectors.astype(np.float32), columns, concepts


def test_leace_of_a_number_and_two_attributes_is_the_papers_formula(unskew, sdk, tmp_path, people):
    vectors, columns, concepts = people
    source = write_table(tmp_path / "t.parquet", vectors, split="train", **columns)
    flags = ["--label-column", "gender", "--label-column", "region", "--numeric-column", "age"]
    unskew("debias", source, *flags, "--split-column", "split", "--method", "leace", "--out", tmp_path / "out")
    erased = np.stack(pd.read_parquet(tmp_path / "out" / "leace" / "embeddings.parquet").embedding)

    centred = vectors - vectors.mean(axis=0, dtype=np.float64)
    values, axes = np.linalg.eigh(centred.T @ centred)
    whiten = axes / np.sqrt(values) @ axes.T
    cross = whiten @ centred.T @ (concepts - concepts.mean(axis=0))
    projection = cross @ np.linalg.pinv(cross, rcond=1e-10)
    assert np.trace(projection) == pytest.approx(5)
    np.testing.assert_allclose(erased, vectors - centred @ (np.linalg.inv(whiten) @ projection @ whiten).T, atol=2e-4)

    labels = {name: columns[name] for name in ["gender", "region"]}
    assert (sdk.fit(vectors, labels, "leace", numbers={"age": columns["age"]}).apply(vectors) == erased).all()


def test_r_squared_is_no_less_than_scikit_learn_finds(unskew, tmp_path, people):
    from sklearn.linear_model import RidgeCV

    vectors, columns, _ = people
    source = write_table(tmp_path / "t.parquet", vectors, age=columns["age"])
    unskew("debias", source, "--numeric-column", "age", "--split-column", "split", "--out", tmp_path / "out")
    for space, path in [("original", source), ("mp", tmp_path / "out" / "mp" / "embeddings.parquet")]:
        dev, test = (pd.read_parquet(path).query(f"split == '{split}'") for split in ["dev", "test"])
        theirs = (
            RidgeCV(np.logspace(0, 5, 6))
            .fit(np.stack(dev.embedding), dev.age)
            .score(np.stack(test.embedding), test.age)
        )
        assert theirs - 0.01 <= read_metrics(tmp_path / "out", space)["leakage/age/r_squared"] <= theirs + 0.05
