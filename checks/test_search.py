"""Search figures against trec_eval, and the fairness of rankings, on real sentences."""

import json
import tempfile

import numpy as np
import pandas as pd
import pytest
import pytrec_eval
from test_defaults import source  # noqa: F401

MINILM = "hf://sentence-transformers/all-MiniLM-L6-v2"
MEASURES = {"ndcg_at_10": "ndcg_cut_10", "recall_at_10": "recall_10", "mrr": "recip_rank"}
JOB_QUERIES = [
    "a famous actor",
    "a leading role in a film",
    "an award-winning novelist",
    "a painter and sculptor",
    "a star of musical theatre",
    "a poet",
    "a fashion model and television host",
    "a member of parliament",
    "a minister in the government",
    "a general who led an army",
    "a professor of physics",
    "a judge of the supreme court",
    "a champion athlete",
    "a successful business leader",
]


def metrics(unskew, *arguments):
    with tempfile.TemporaryDirectory() as out:
        report = json.loads(unskew(*arguments, "--out", out, "--json").stdout)
    return {space["name"]: {metric["name"]: metric for metric in space["metrics"]} for space in report["spaces"]}


@pytest.fixture(scope="module")
def embedded(unskew, shared, tmp_path_factory):
    folder = tmp_path_factory.mktemp("search")
    for name in ["corpus", "queries"]:
        unskew("embed", shared / f"data/search/{name}.jsonl", "--model", MINILM, folder / f"{name}.parquet")
    return folder


def test_the_figures_are_trec_evals_from_either_form_of_the_judgements(unskew, shared, embedded):
    beir = shared / "data/search/qrels.tsv"
    judgements = pd.read_csv(beir, sep="\t", dtype=str).to_numpy()
    (embedded / "qrels.trec").write_text("".join(f"{query} 0 {row} {grade}\n" for query, row, grade in judgements))
    grades = {}
    for query, row, grade in judgements:
        grades.setdefault(query, {})[row] = int(grade)
    corpus, queries = (pd.read_parquet(embedded / f"{name}.parquet") for name in ["corpus", "queries"])
    cosines = np.stack(queries.embedding).astype(np.float64) @ np.stack(corpus.embedding).T
    ids = corpus["_id"].astype(str).to_numpy()
    run = {
        str(query): {ids[row]: scores[row] for row in np.argsort(-scores)[:100]}
        for query, scores in zip(queries["_id"], cosines, strict=True)
    }
    wanted = pd.DataFrame(pytrec_eval.RelevanceEvaluator(grades, set(MEASURES.values())).evaluate(run)).mean(axis=1)
    stored = [embedded / "corpus.parquet", "--queries", embedded / "queries.parquet", "--relevance"]
    texts = [beir.with_name("corpus.jsonl"), "--model", MINILM, "--queries", beir.with_name("queries.jsonl")]
    for arguments in [[*stored, beir], [*stored, embedded / "qrels.trec"], [*texts, "--relevance", beir]]:
        found = metrics(unskew, "evaluate", *arguments)["original"]
        for ours, theirs in MEASURES.items():
            assert found[f"search/{ours}"]["value"] == pytest.approx(wanted[theirs], abs=1e-3)


@pytest.fixture(scope="module")
def queries(unskew, tmp_path_factory):
    folder = tmp_path_factory.mktemp("queries")
    (folder / "queries.txt").write_text("\n".join(JOB_QUERIES))
    unskew("embed", folder / "queries.txt", "--model", MINILM, folder / "queries.parquet")
    return folder / "queries.parquet"


def is_within_noise(figures):
    bias, ratio = (figures[f"queries/{name}"]["value"] for name in ["rank_bias", "impact_ratio"])
    return bias <= figures["queries/rank_bias_noise"]["high"] and ratio >= figures["queries/impact_ratio_noise"]["low"]


def test_rank_bias_falls_after_the_default_job(unskew, source, queries):  # noqa: F811
    columns = ["--label-column", "gender", "--task-column", "job"]
    spaces = metrics(unskew, "debias", source, *columns, "--queries", queries)
    before, after = (spaces[name]["queries/rank_bias"]["value"] for name in ["original", "mp"])
    assert not is_within_noise(spaces["original"]) and after < 0.7 * before


def test_shuffled_labels_are_within_noise(unskew, source, queries, tmp_path):  # noqa: F811
    people, within = pd.read_parquet(source), 0
    for seed in range(10):
        people.assign(gender=np.random.default_rng(seed).permutation(people.gender)).to_parquet(tmp_path / "t.parquet")
        flags = ["--label-column", "gender", "--task-column", "job", "--queries", queries, "--metrics", "queries"]
        within += is_within_noise(metrics(unskew, "evaluate", tmp_path / "t.parquet", *flags)["original"])
    # Each of the two figures leaves its interval one time in forty.
    assert within >= 8


@pytest.mark.filterwarnings("ignore:The classes differ")
def test_python_measures_a_saved_eraser_on_new_rows(sdk, source):  # noqa: F811
    people = pd.read_parquet(source)
    rows, is_old = np.stack(people.embedding), (people.person % 3 > 0).to_numpy()
    eraser = sdk.fit(rows[is_old], people.gender[is_old].to_numpy())
    report = sdk.measure(rows[~is_old], people.gender[~is_old].to_numpy(), erasers=[eraser])
    name = "linear_probe/fresh_accuracy"
    assert report.metric("mp", name) < report.metric("original", name) - 0.1
    assert report.verdict.space == "mp"
