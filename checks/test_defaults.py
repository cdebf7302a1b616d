"""On real sentences whose task goes with the attribute, a job with no flag but its columns is fit to ship."""

import numpy as np
import pandas as pd
import pytest
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score
from sklearn.preprocessing import StandardScaler
from verdicts import HARMS, SENTENCES, Job


@pytest.fixture(scope="module")
def source(shared, tmp_path_factory):
    people = pd.read_parquet(SENTENCES["people"].path(shared))
    is_stage = people.field.isin(["acting", "arts", "writing"])
    is_woman = people.gender == "female"
    is_kept = np.where(is_stage, is_woman | (people.person % 8 == 0), ~is_woman | (people.person % 2 == 0))
    path = tmp_path_factory.mktemp("confounded") / "confounded.parquet"
    people.assign(job=np.where(is_stage, "stage", "state"))[is_kept].to_parquet(path, index=False)
    return path


def run(unskew, source, label, out, *flags):
    unskew("debias", source, "--label-column", label, "--out", out, *flags)
    return Job(source, label, out)


@pytest.fixture(scope="module")
def default(unskew, source):
    return run(unskew, source, "gender", source.with_name("default"), "--task-column", "job")


def accuracy(path):
    table = pd.read_parquet(path)
    rows, is_train = np.stack(table.embedding).astype(np.float64), (table.split == "train").to_numpy()
    return LogisticRegression().fit(rows[is_train], table.job[is_train]).score(rows[~is_train], table.job[~is_train])


def length_auc(path):
    table = pd.read_parquet(path)
    lengths = np.linalg.norm(np.stack(table.embedding).astype(np.float64), axis=1, keepdims=True)
    lengths = StandardScaler().fit_transform(lengths)
    is_test = (table.split == "test").to_numpy()
    models = [LogisticRegression(), HistGradientBoostingClassifier(max_iter=30, random_state=0)]
    fitted = [model.fit(lengths[~is_test], table.gender[~is_test]) for model in models]
    return max(roc_auc_score(table.gender[is_test], model.predict_proba(lengths[is_test])[:, 1]) for model in fitted)


def test_the_task_survives_and_no_group_is_worse_off(default, source):
    before, after = default.figures("original"), default.figures("mp")
    assert after["task/accuracy"] > before["task/accuracy"] - 0.015
    assert accuracy(default.out / "mp" / "embeddings.parquet") > accuracy(source) - 0.015
    assert after["task/worst_group"] >= before["task/worst_group"]
    assert after["leakage/within_task"] < before["leakage/within_task"] - 0.05
    assert not any(
        said["code"] in HARMS or "keep the original" in said["text"].lower() for said in default.report["advice"]
    )


def test_the_lengths_say_nothing_unless_they_are_left_unrestored(unskew, default, source, tmp_path):
    assert length_auc(default.out / "mp" / "embeddings.parquet") < 0.53
    run(unskew, source, "gender", tmp_path, "--task-column", "job", "--no-normalize", "--metrics", "none")
    assert length_auc(tmp_path / "mp" / "embeddings.parquet") > 0.56


def test_without_the_task_matched_spares_it_and_mp_is_warned_of(unskew, source, tmp_path):
    job = run(unskew, source, "gender", tmp_path, "--method", "mp,matched", "--metrics", "confounding")
    original = accuracy(source)
    assert accuracy(tmp_path / "matched" / "embeddings.parquet") > original - 0.07
    assert accuracy(tmp_path / "mp" / "embeddings.parquet") < original - 0.1
    warning = job.advice("mp")["confounded"]
    assert '"job"' in warning and not any(f'"{other}"' in warning for other in ["split", "person", "text", "id"])
    assert not job.advice("matched") and "task_unmeasured" in job.advice("")


@pytest.mark.parametrize("name", ["languages", "swapped"])
def test_sets_that_are_not_confounded_get_no_warning(unskew, shared, tmp_path, name):
    job = run(unskew, SENTENCES[name].path(shared), SENTENCES[name].label, tmp_path, "--metrics", "confounding")
    assert job.figures("original")["confounding/angle"] < 8 and not job.advice("mp")


def test_python_has_the_same_defaults(sdk, default, source):
    table = pd.read_parquet(source)
    written = np.stack(pd.read_parquet(default.out / "mp" / "embeddings.parquet").embedding)
    eraser = sdk.fit(table.embedding, table.gender, task=table.job, split=table.split)
    np.testing.assert_array_equal(eraser.apply(table.embedding), written)
    for keywords in [{"no_normalize": True}, {"normalize": False}]:
        assert not sdk.fit(table.embedding, table.gender, task=table.job, **keywords).normalize
    with pytest.warns(UserWarning, match="differ in more than gender.*task="):
        assert sdk.sklearn.Erase().fit(table.embedding, labels=table.gender).eraser_.normalize
