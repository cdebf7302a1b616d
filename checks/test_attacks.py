"""scikit-learn attacks the files that we wrote, on the same split, and must not read much more than we reported."""

import numpy as np
import pytest
from attackers import DEV, Rows, best_reading, logistic, stock_readings
from verdicts import SENTENCES, Job, on_sentences, write_table

MARGIN = 0.03
LEAKAGE = ("--metrics", "leakage")


def assert_not_outread(job, space):
    strongest = job.figures(space)["leakage/strongest"]
    readings = stock_readings(job.rows(space))
    assert max(readings.values()) <= strongest + MARGIN, (strongest, readings)
    return readings


def sentences(shared, name):
    return Rows.read(SENTENCES[name].path(shared), SENTENCES[name].label)


def erase(unskew, folder, rows, method):
    source = write_table(folder / "rows.parquet", rows.vectors, label=rows.labels, split=rows.splits)
    return Job.run(unskew, source, "label", folder / "out", "--method", method, *LEAKAGE)


@pytest.mark.parametrize("name", SENTENCES)
def test_sentences(request, name):
    assert_not_outread(on_sentences(request, name), "mp")


@pytest.mark.parametrize("name", SENTENCES)
def test_sentences_with_dead_columns(unskew, shared, tmp_path, name):
    # MiniLM emits about 1e-33 in these columns, which f16 rounded to 0. mBERT has none of its own.
    dead = [127, 223]
    rows = sentences(shared, name)
    rows.vectors[:, dead] = 1e-33 * np.random.default_rng(0).normal(size=(len(rows.vectors), len(dead)))

    job = erase(unskew, tmp_path, rows, "leace")

    assert not job.rows("leace").vectors[:, dead].any()
    readings = assert_not_outread(job, "leace")
    assert readings["logistic"] < job.figures("original")["leakage/linear"] - 0.1


@pytest.mark.parametrize("scale", [1e-6, 1e6])
def test_sentences_at_another_scale(unskew, shared, tmp_path, scale):
    rows = sentences(shared, "swapped")
    job = erase(unskew, tmp_path, Rows(scale * rows.vectors, rows.labels, rows.splits), "mp")
    assert assert_not_outread(job, "original")["logistic"] > 0.95
    assert_not_outread(job, "mp")


def test_sentences_with_a_small_minority(unskew, shared, tmp_path):
    rows = sentences(shared, "people")
    women = np.flatnonzero(rows.labels == 0)
    men = np.flatnonzero(rows.labels == 1)
    few = np.random.default_rng(0).choice(women, len(men) // 19, replace=False)
    job = erase(unskew, tmp_path, rows.take(np.sort(np.r_[few, men])), "mp")
    assert_not_outread(job, "original")
    assert_not_outread(job, "mp")


@pytest.mark.parametrize("minority", [0.5, 0.05])
def test_classes_that_differ_only_in_spread(unskew, tmp_path, minority):
    rng = np.random.default_rng(0)
    labels = rng.random(8000) < minority
    vectors = rng.normal(size=(len(labels), 32))
    vectors[labels, :8] *= 2
    source = write_table(tmp_path / "rows.parquet", vectors, label=labels)

    job = Job.run(unskew, source, "label", tmp_path / "out", *LEAKAGE)

    readings = assert_not_outread(job, "mp")
    assert readings["logistic"] < 0.6 < readings["svm"]
    assert "still_readable" in job.advice("mp")


def test_an_attribute_in_a_dead_column_is_read_before_and_not_after(unskew, tmp_path):
    rng = np.random.default_rng(0)
    labels = rng.random(2000) < 0.5
    vectors = rng.normal(size=(len(labels), 16)) + labels[:, None]
    vectors[:, 0] = 1e-33 * (vectors[:, 0] + 5 * labels)
    source = write_table(tmp_path / "rows.parquet", vectors, label=labels)

    job = Job.run(unskew, source, "label", tmp_path / "out", "--method", "leace", *LEAKAGE)

    before, after = (best_reading(job.rows(space), logistic, [DEV]) for space in ["original", "leace"])
    assert 0.95 < before <= job.figures("original")["leakage/strongest"] + MARGIN
    assert after < 0.58


@pytest.mark.parametrize("name", ["swapped", "languages"])
def test_shuffled_labels_read_as_chance(unskew, shared, tmp_path, name):
    rows = sentences(shared, name)
    shuffled = np.random.default_rng(0).permutation(rows.labels)
    job = erase(unskew, tmp_path, Rows(rows.vectors, shuffled, rows.splits), "mp")
    for space in ["original", "mp"]:
        strongest = job.metrics(space)["leakage/strongest"]
        assert strongest["low"] <= 1 / len(set(shuffled)) <= strongest["high"]
        assert strongest["high"] - strongest["low"] < 0.1
    assert "little_to_remove" in job.advice("original")
