"""GloVe's counts and loss, and differential bias, against figures computed independently."""

import json

import numpy as np
import pyarrow.parquet as pq


def assert_halved(report):
    before, after = (
        next(metric["value"] for metric in space["metrics"] if metric["name"] == "weat/scglove-weat1/effect_size")
        for space in report["spaces"]
    )
    assert abs(after) < abs(before) / 2


def test_counts_and_loss_are_stanfords(unskew, shared, tmp_path):
    done = unskew(
        "glove", "train", shared / "data/corpus.txt.gz", "--min-count", 10, "--epochs", 4, "--out", tmp_path, "--json"
    )
    glove = json.loads(done.stdout)["glove"]
    assert (glove["words"], glove["pairs"]) == ("23035", "14474350")
    np.testing.assert_allclose(glove["losses"], [0.0193, 0.0130, 0.0117, 0.0110], rtol=0.05)
    ours, theirs = ((folder / "vocab.txt").read_text() for folder in (tmp_path, shared / "reference/glove"))
    assert sorted(ours.splitlines()) == sorted(theirs.splitlines())


def test_differential_bias_is_the_references(unskew, shared, tmp_path):
    model, test = shared / "reference/glove", f"{shared}/data/benchmarks/weat_scglove.json#scglove-weat1"
    flags = ("--model", model, "--window", 8, "--x-max", 100, "--weat", test, "--out", tmp_path, "--json")
    report = json.loads(unskew("glove", "debias", shared / "data/corpus.txt.gz", *flags).stdout)
    biases = pq.read_table(tmp_path / "documents.parquet")["differential_bias"].to_numpy()
    np.testing.assert_allclose(biases, np.loadtxt(model / "differential_bias.txt"), rtol=0, atol=1e-4)
    assert_halved(report)


def test_a_small_effect_is_corrected_though_single_documents_outweigh_it(unskew, shared, tmp_path):
    corpus, test = shared / "data/corpus.txt.gz", f"{shared}/data/benchmarks/weat_scglove.json#scglove-weat1"
    unskew("glove", "train", corpus, "--min-count", 10, "--epochs", 15, "--out", tmp_path / "model")
    flags = ("--model", tmp_path / "model", "--weat", test, "--out", tmp_path / "out", "--json")
    assert_halved(json.loads(unskew("glove", "debias", corpus, *flags).stdout))
