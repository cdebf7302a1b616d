"""`unskew.sklearn.Erase` as scikit-learn's tools use it."""

import functools
import pickle
import sys

import numpy as np
import pandas as pd
import pytest
import sklearn
from cluster.processes import run
from samples import DIM, content, documents, matrix
from sklearn.compose import ColumnTransformer
from sklearn.datasets import make_blobs
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV, KFold
from sklearn.pipeline import Pipeline
from sklearn.utils import estimator_checks

TABLE = documents().dropna()
X = matrix(TABLE)
# These fit three classes in two features. Erasing those takes both directions, and would leave every row the same
# point, which `fit` refuses. No tag tells scikit-learn that a transformer needs as many features as classes.
THREE_CLASSES_IN_TWO_FEATURES = [
    "check_estimators_fit_returns_self",
    "check_estimators_overwrite_params",
    "check_readonly_memmap_input",
]


@pytest.fixture
def pipeline(sdk):
    return Pipeline([("erase", sdk.sklearn.Erase(method="mp")), ("model", LogisticRegression(max_iter=1000))])


def probe(rows, labels):
    return LogisticRegression(max_iter=1000).fit(rows, labels).score(rows, labels)


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize("method", ["mp", "leace"])
def test_check_estimator(sdk, method):
    results = estimator_checks.check_estimator(sdk.sklearn.Erase(method, erase_y=True), on_fail=None)
    failures = {result["check_name"]: str(result["exception"]) for result in results if result["status"] == "failed"}
    assert sorted(failures) == THREE_CLASSES_IN_TWO_FEATURES, failures
    assert all("leave nothing" in reason for reason in failures.values())


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize("name", THREE_CLASSES_IN_TWO_FEATURES)
def test_the_excepted_checks_pass_with_a_third_feature(sdk, monkeypatch, name):
    monkeypatch.setattr(estimator_checks, "make_blobs", functools.partial(make_blobs, n_features=3))
    step = sdk.sklearn.Erase(erase_y=True)
    fits = []
    monkeypatch.setattr(
        sdk.sklearn, "fit", lambda *args, **named: fits.append(args[0].shape) or sdk.fit(*args, **named)
    )
    getattr(estimator_checks, name)("Erase", step)
    assert fits == [(21, 3)]


def test_a_bare_import_reaches_it_and_does_not_pay_for_it(sdk_env):
    script = "import sys, unskew; print('sklearn' in sys.modules, unskew.sklearn.Erase(), hasattr(unskew, 'other'))"
    assert run([sys.executable, "-c", script], sdk_env).split() == ["False", "Erase()", "False"]


# These columns are so correlated that similar rows differ in another direction than the means do.
@pytest.mark.filterwarnings("error", "ignore:The classes differ in more than")
def test_a_pipeline_erases_the_labels_and_keeps_the_task(sdk, pipeline, tmp_path):
    pipeline.fit(X, TABLE.job, erase__labels=TABLE.gender)

    assert content(pipeline["erase"].eraser_, tmp_path) == content(sdk.fit(X, TABLE.gender), tmp_path)
    assert probe(X, TABLE.gender) > 0.9 and probe(pipeline[:1].transform(X), TABLE.gender) < 0.4
    assert pipeline.score(X, TABLE.job) > 0.9
    np.testing.assert_array_equal(pickle.loads(pickle.dumps(pipeline)).predict_proba(X), pipeline.predict_proba(X))


def test_forgetting_the_labels_is_an_error_unless_y_is_to_be_erased(sdk, pipeline):
    with pytest.raises(ValueError, match="STEP__labels=.*erase_y=True"):
        pipeline.fit(X, TABLE.job)
    pipeline.set_params(erase__erase_y=True).fit(X, TABLE.job)
    assert pipeline.score(X, TABLE.job) < 0.4
    with pytest.raises(ValueError, match="pass labels="):
        sdk.sklearn.Erase(erase_y=True).fit(X)


def test_every_parameter_reaches_the_fit(sdk, tmp_path):
    columns = {"task": TABLE.job, "group": TABLE.language}
    for settings in [{"method": "inlp", "rounds": 1, "normalize": True}, {"method": "random", "rank": 3, "seed": 4}]:
        step = sdk.sklearn.Erase(**settings).fit(X, labels=TABLE.gender, **columns)
        assert content(step.eraser_, tmp_path) == content(sdk.fit(X, TABLE.gender, **columns, **settings), tmp_path)


def test_it_erases_within_the_task(sdk, tmp_path):
    step = sdk.sklearn.Erase().fit(X, labels=TABLE.gender, task=TABLE.job)
    within = sdk.fit(X, TABLE.gender, task=TABLE.job, within_task=True)
    overall = sdk.sklearn.Erase(overall=True).fit(X, labels=TABLE.gender, task=TABLE.job).eraser_
    assert content(step.eraser_, tmp_path) == content(within, tmp_path) != content(overall, tmp_path)


@pytest.mark.parametrize("is_routed", [True, False])
def test_a_grid_search_gives_each_fold_its_own_labels(sdk, pipeline, is_routed):
    prefix = "" if is_routed else "erase__"
    metadata = {f"{prefix}labels": TABLE.gender, f"{prefix}task": TABLE.job}
    with sklearn.config_context(enable_metadata_routing=is_routed):
        search = GridSearchCV(pipeline, {"erase__method": ["splince", "leace"]}, cv=KFold(2), error_score="raise")
        search.fit(X, TABLE.job, **metadata)

    train, test = next(KFold(2).split(X))
    eraser = sdk.fit(X[train], TABLE.gender.iloc[train], "leace", task=TABLE.job.iloc[train])
    model = LogisticRegression(max_iter=1000).fit(eraser.apply(X[train]), TABLE.job.iloc[train])
    assert search.cv_results_["split0_test_score"][1] == model.score(eraser.apply(X[test]), TABLE.job.iloc[test])
    assert probe(search.best_estimator_[:1].transform(X), TABLE.gender) < 0.4


def test_routing_takes_another_name_for_the_labels(sdk, pipeline, tmp_path):
    with sklearn.config_context(enable_metadata_routing=True):
        pipeline["erase"].set_fit_request(labels="gender")
        pipeline.fit(X, TABLE.job, gender=TABLE.gender)
    assert content(pipeline["erase"].eraser_, tmp_path) == content(sdk.fit(X, TABLE.gender), tmp_path)


@pytest.mark.parametrize("library", ["pandas", "polars"])
def test_set_output_keeps_the_names(sdk, library):
    frame = pd.DataFrame(X, TABLE.index, [f"d{column}" for column in range(DIM)])
    erased = sdk.sklearn.Erase().set_output(transform=library).fit_transform(frame, labels=TABLE.gender)

    assert type(erased).__module__.startswith(library) and list(erased.columns) == list(frame.columns)
    np.testing.assert_array_equal(erased.to_numpy(), sdk.fit(X, TABLE.gender).apply(X))
    if library == "pandas":
        assert erased.index.equals(frame.index)


@pytest.mark.parametrize("selection", ["embedding", ["embedding"]], ids=str)
def test_a_column_of_vectors_in_a_column_transformer(sdk, selection):
    with sklearn.config_context(enable_metadata_routing=True):
        columns = ColumnTransformer([("erase", sdk.sklearn.Erase(), selection)])
        erased = columns.fit_transform(TABLE, labels=TABLE.gender)
    np.testing.assert_array_equal(erased, sdk.fit(X, TABLE.gender).apply(X))
