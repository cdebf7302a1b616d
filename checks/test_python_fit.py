"""`fit`, `measure` and `run` give what the command gives."""

import html
import json
import re

import numpy as np
import pandas as pd
import pytest
from google.protobuf.json_format import MessageToDict
from samples import confounded, content, documents, matrix
from sklearn.linear_model import LogisticRegression

TABLE = documents().assign(person=lambda table: table.id // 3)
X = matrix(TABLE)
CASES = [
    ("mp", {}),
    ("matched", {}),
    ("tmp", {}),
    ("inlp", {}),
    ("inlp", {"rounds": 2, "seed": 5}),
    ("leace", {}),
    ("leace", {"normalize": True}),
    ("splince", {"task": "job"}),
    ("random", {"seed": 7}),
    ("random", {"rank": 3}),
    ("spread", {"rank": 2}),
    ("transport", {}),
    ("counterfactual", {"unit": "person", "rank": 2}),
    ("mp", {"group": "language"}),
    ("tmp", {"group": "language"}),
    ("mp", {"task": "job"}),
    ("mp", {"task": "job", "overall": True}),
    ("leace", {"task": "job", "within_task": True}),
]
COLUMNS = ("task", "group", "split", "unit")


def flags(options):
    words = []
    for name, value in options.items():
        flag = f"--{name}-column" if name in COLUMNS else f"--{name.replace('_', '-')}"
        words += [flag] if value is True else [flag, value]
    return words


def keywords(options):
    return {name: TABLE[value] if name in COLUMNS else value for name, value in options.items()}


@pytest.fixture
def debias(unskew, tmp_path):
    """Runs the command on the table, with a column `all` that puts every row in the train split."""
    TABLE.assign(all="train").to_parquet(tmp_path / "table.parquet", index=False)

    def run(*words):
        unskew("debias", tmp_path / "table.parquet", "--label-column", "gender", *words, "--out", tmp_path / "out")
        return tmp_path / "out"

    return run


def test_every_method_that_needs_no_words_is_compared(sdk):
    from unskew_core import _native

    assert set(_native.METHODS) - {"hard", "tie"} == {method for method, _ in CASES}


@pytest.mark.parametrize(("method", "options"), CASES, ids=str)
def test_fit_saves_the_bytes_of_the_command(sdk, debias, tmp_path, method, options):
    options = options | {"split": "split"}
    # With a metric of the labels, the command reads them even for a `random` of a given rank.
    out = debias("--method", method, "--metrics", "change", *flags(options))
    eraser = sdk.fit(X, TABLE.gender, method, **keywords(options))

    assert content(eraser, tmp_path) == (out / method / "eraser.safetensors").read_bytes()
    written = matrix(pd.read_parquet(out / method / "embeddings.parquet"))
    np.testing.assert_array_equal(eraser.apply(X), written)


@pytest.mark.parametrize("method", ["mp", "tmp", "leace"])
def test_without_a_split_every_labelled_row_is_fitted_on(sdk, debias, tmp_path, method):
    out = debias("--method", method, "--split-column", "all", "--metrics", "none")
    assert content(sdk.fit(X, TABLE.gender, method), tmp_path) == (out / method / "eraser.safetensors").read_bytes()


def test_inlp_needs_no_split(sdk):
    labelled = TABLE.dropna()
    rows = matrix(labelled)
    erased = sdk.fit(rows, labelled.gender, "inlp").apply(rows)
    before, after = (LogisticRegression().fit(x, labelled.gender).score(x, labelled.gender) for x in (rows, erased))
    assert before > 0.9 and after < 0.45


def test_threads_do_not_change_the_eraser(sdk, tmp_path):
    table = documents(20_000)
    saved = {content(sdk.fit(matrix(table), table.gender, "leace", threads=n), tmp_path) for n in (1, 2, 5)}
    assert len(saved) == 1


def test_what_may_mislead_is_a_warning_at_the_callers_line(sdk):
    with pytest.warns(UserWarning) as caught:
        sdk.fit(X[:10], list("ababababab"))
    assert any("fewer train rows than dimensions" in str(warning.message) for warning in caught)
    assert {warning.filename for warning in caught} == {__file__}


@pytest.mark.parametrize(
    "options",
    [
        {"task": "job", "seed": 3},
        {"split": "split", "normalize": True},
        {"task": "job", "unit": "person", "within_task": True, "refit": True},
    ],
    ids=str,
)
def test_measure_finds_the_figures_and_erasers_of_the_command(sdk, debias, tmp_path, options):
    unsplit = [] if "split" in options else ["--random-split"]
    out = debias("--method", "mp", "--method", "leace", *unsplit, *flags(options))
    report = sdk.measure(X, TABLE.gender, methods=["mp", "leace"], **keywords(options))

    assert report.table() == sdk.Report.load(out / "report.json").table()
    assert report.metric("leace", "linear_probe/fresh_accuracy") < 0.6
    assert list(report.erasers) == ["mp", "leace"]
    for method, eraser in report.erasers.items():
        assert content(eraser, tmp_path) == (out / method / "eraser.safetensors").read_bytes()
    assert re.findall(r"\s--[a-z].*", json.dumps(MessageToDict(report.proto), indent=0)) == []


def test_refit_gives_the_eraser_of_every_labelled_row(sdk):
    measured = sdk.measure(X, TABLE.gender, metrics="change")
    refitted = sdk.measure(X, TABLE.gender, metrics="change", refit=True)

    assert refitted.table() == measured.table()
    assert refitted.proto.spaces[1].eraser.refitted and not measured.proto.spaces[1].eraser.refitted
    np.testing.assert_array_equal(refitted.erasers["mp"].left, sdk.fit(X, TABLE.gender).left)
    assert not np.array_equal(refitted.erasers["mp"].left, measured.erasers["mp"].left)


def test_copies_of_a_row_stay_in_one_split_unless_they_are_given_two(sdk):
    twice = pd.concat([TABLE, TABLE])
    assert sdk.measure(matrix(twice), twice.gender, metrics="change").proto.labels.duplicates == 0

    apart = sdk.measure(matrix(twice), twice.gender, metrics="change", split=np.repeat(["train", "test"], len(TABLE)))
    (advice,) = (each for each in apart.advice if each.code == "duplicates")
    assert str(apart).count(advice.text) == 1 and apart.proto.labels.duplicates == TABLE.gender.notna().sum()


def test_queries_are_audited_as_the_command_audits_them(sdk, debias, tmp_path):
    queries = documents(20)[["id", "embedding"]]
    queries.to_parquet(tmp_path / "queries.parquet", index=False)
    out = debias("--random-split", "--metrics", "queries", "--queries", tmp_path / "queries.parquet")
    report = sdk.measure(X, TABLE.gender, metrics="queries", queries=queries.embedding)

    assert report.table() == sdk.Report.load(out / "report.json").table()
    assert len(report.proto.spaces[1].queries) == 20
    assert report.metric("mp", "queries/skew") < report.metric("original", "queries/skew") / 2


def test_advice_is_the_commands_in_pythons_words_with_harm_first(sdk, unskew, tmp_path):
    table = confounded()
    table.to_parquet(tmp_path / "table.parquet", index=False)
    columns = ["--label-column", "gender", "--task-column", "job", "--overall"]
    unskew("debias", tmp_path / "table.parquet", *columns, "--out", tmp_path / "out")
    loaded = sdk.Report.load(tmp_path / "out/report.json")
    report = sdk.measure(matrix(table), table.gender, task=table.job, overall=True)

    assert report.advice == loaded.advice
    first, *rest = report.advice
    assert (first.code, first.space) == ("task_lost", "mp") and "overall=True" in first.text
    assert "confounded" in [each.code for each in rest]
    places = [str(report).index(each.text) for each in report.advice]
    assert places == sorted(places) and f"task_lost (mp): {first.text}" in str(report)
    assert not re.search(r"\s--[a-z]", str(loaded))

    followed = sdk.measure(matrix(table), table.gender, task=table.job)
    assert {each.code for each in followed.advice}.isdisjoint({"task_lost", "confounded"})
    assert followed.metric("mp", "task/accuracy") > report.metric("mp", "task/accuracy") + 0.1


def test_measure_takes_one_name_or_none(sdk):
    alone = sdk.measure(X, TABLE.gender, methods=[], metrics="linear_probe")
    assert {(row["space"], row["metric"].split("/")[0]) for row in alone.table()} == {("original", "linear_probe")}
    assert alone.erasers == {}
    assert list(sdk.measure(X, TABLE.gender, metrics="none").erasers) == ["mp"]


def test_run_writes_what_the_command_writes(sdk, debias, tmp_path, monkeypatch):
    out = debias("--method", "leace")
    monkeypatch.chdir(tmp_path)
    spec = sdk.debias("table.parquet", "ours", methods="leace", labels=sdk.v1.Labels(label_column="gender"))
    before = spec.SerializeToString()
    report = sdk.run(spec, threads=1, memory=256 << 20)

    assert spec.SerializeToString() == before
    assert report.table() == sdk.Report.load(out / "report.json").table()
    for name in ["leace/eraser.safetensors", "leace/embeddings.parquet"]:
        assert (tmp_path / "ours" / name).read_bytes() == (out / name).read_bytes()
    assert sdk.Report.load("ours/report.json").page() == (tmp_path / "ours/report.html").read_text(encoding="utf-8")
    with pytest.raises(ValueError, match="the output exists; choose another, or give overwrite=True"):
        sdk.run(spec)
    assert "1,500 rows" in sdk.run(sdk.convert("table.parquet", "table.arrow"))._repr_html_()


def test_a_notebook_gets_the_page_in_a_frame_that_no_label_can_leave(sdk):
    label = '"></iframe><script>a()</script>'
    report = sdk.measure(X, TABLE.gender.replace("x", label), metrics="linear_probe")

    frame = re.fullmatch(r'<iframe sandbox="" [^<>]* srcdoc="([^"<>]*)"></iframe>', report._repr_html_())
    assert html.unescape(frame[1]) == report.page()
    assert label in html.unescape(report.page()) and "<script" not in report.page()
