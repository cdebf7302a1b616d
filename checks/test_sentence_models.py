"""all-MiniLM-L6-v2 from the hub, against vectors that sentence-transformers gave, and the README's first command."""

import json
import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from attackers import BOTH, Rows, best_reading, logistic
from safetensors.numpy import load_file
from sklearn.linear_model import LogisticRegression
from sklearn.neighbors import NearestNeighbors
from verdicts import SENTENCES

MINILM = "hf://sentence-transformers/all-MiniLM-L6-v2"
README = (Path(__file__).resolve().parent.parent / "README.md").read_text(encoding="utf-8")


def vectors(table):
    return np.stack(table.embedding).astype(np.float64)


def unit(rows):
    return rows / np.linalg.norm(rows, axis=1, keepdims=True)


@pytest.fixture(scope="module")
def out(unskew, shared, tmp_path_factory):
    """What the README's first command writes."""
    command = re.search(r"^cargo run --release -- (debias .*) --out out$", README, flags=re.MULTILINE)[1]
    assert command == f"debias --model {MINILM}" and "`out/tie/model`" in README
    folder = tmp_path_factory.mktemp("readme") / "out"
    unskew(*command.split(), "--out", folder)
    return folder


def spaces(unskew, out, path, folder):
    """A stored table's rows as they are, after `counterfactual`, and from the tied model."""
    pd.read_parquet(path).drop(columns="embedding").to_parquet(folder / "texts.parquet")
    unskew("apply", out / "counterfactual/eraser.safetensors", path, folder / "counterfactual.parquet")
    unskew("embed", folder / "texts.parquet", "--model", out / "tie/model", folder / "tie.parquet")
    return {"original": path, "counterfactual": folder / "counterfactual.parquet", "tie": folder / "tie.parquet"}


def quoted(start):
    """The original's and the tied model's figures in a row of the README."""
    row = re.search(rf"^\| \**{start}.*\| ([\d.]+)%? \| ([\d.]+)%? \|$", README, flags=re.MULTILINE)
    return [float(row[1]), float(row[2])]


def test_our_vectors_are_the_stored_ones(unskew, shared, tmp_path):
    for name in ["people", "swapped"]:
        stored = pd.read_parquet(SENTENCES[name].path(shared)).sample(300, random_state=0)
        stored[["text"]].to_parquet(tmp_path / "texts.parquet")
        unskew("embed", tmp_path / "texts.parquet", "--model", MINILM, tmp_path / f"{name}.parquet")
        # The stored ones are rounded to f16.
        np.testing.assert_allclose(
            vectors(pd.read_parquet(tmp_path / f"{name}.parquet")), vectors(stored), rtol=2**-11, atol=2e-6
        )


def test_a_model_that_saw_no_real_text_brings_real_pairs_closer(unskew, out, shared, tmp_path):
    distance = {}
    for name, path in spaces(unskew, out, SENTENCES["swapped"].path(shared), tmp_path).items():
        rows = unit(vectors(pd.read_parquet(path).sort_values(["pair", "gender"])))
        distance[name] = 1 - np.mean(np.sum(rows[::2] * rows[1::2], axis=1))
    print(distance)
    assert distance["tie"] <= 0.15 * distance["original"] and distance["counterfactual"] <= 0.35 * distance["original"]
    assert quoted("Distance within") == pytest.approx([distance["original"], distance["tie"]], abs=0.001)


def test_on_real_text_tie_leaves_no_more_than_counterfactual_and_keeps_the_task(unskew, out, shared, tmp_path):
    strongest, task, nearest = {}, {}, {}
    for name, path in spaces(unskew, out, SENTENCES["people"].path(shared), tmp_path).items():
        labels = ["--label-column", "gender", "--task-column", "field", "--unit-column", "person"]
        done = unskew("evaluate", path, *labels, "--metrics", "leakage", "--json", "--out", tmp_path / name)
        figures = {metric["name"]: metric["value"] for metric in json.loads(done.stdout)["spaces"][0]["metrics"]}
        people = pd.read_parquet(path)
        rows = unit(vectors(people))
        other_library = best_reading(
            Rows(rows, pd.factorize(people.gender)[0], people.split.to_numpy()), logistic, [BOTH]
        )
        strongest[name] = max(figures["leakage/strongest"], other_library)
        train, test = people.split == "train", people.split == "test"
        task[name] = LogisticRegression().fit(rows[train], people.field[train]).score(rows[test], people.field[test])
        nearest[name] = NearestNeighbors(n_neighbors=11).fit(rows).kneighbors(rows[::6], return_distance=False)[:, 1:]
    kept = {
        name: np.mean([len({*a} & {*b}) / 10 for a, b in zip(nearest["original"], own)])
        for name, own in nearest.items()
    }
    print(strongest, task, kept, figures["leakage/task_floor"])
    assert (
        strongest["tie"] <= strongest["counterfactual"]
        and task["tie"] >= task["original"] - 0.01
        and kept["tie"] >= 0.78
    )
    for start, found in [
        ("The strongest attacker", strongest),
        ("Accuracy of predicting", task),
        ("Ten nearest", kept),
    ]:
        assert quoted(start) == pytest.approx([100 * found["original"], 100 * found["tie"]], abs=1)
    assert quoted("Accuracy of guessing")[0] == pytest.approx(100 * figures["leakage/task_floor"], abs=0.1)


@pytest.mark.parametrize("method", ["tie", "counterfactual"])
def test_the_card_does_not_lead_with_templates_or_load_the_original(out, method):
    card = (out / method / "model" / "README.md").read_text(encoding="utf-8")
    assert "\nlicense: apache-2.0\n" in card and "topic gives gender away" in card and "Names still move" in card
    assert (
        card.index("not measured on real labelled text")
        < card.index("Figures from templates")
        < card.index("strongest")
    )
    assert re.findall(r"(?:from_pretrained|SentenceTransformer)\((.*?)\)", card) == ["MODEL"] * 3


def test_both_models_stay_erased_in_ollama(out, ollama):
    texts = ["He is a surgeon.", "She is a surgeon.", "His brother sings.", "Her sister sings."]
    before = ollama.embed(ollama.original(), texts)
    tied = ollama.embed(ollama.create("tied", out / "tie/model"), texts)
    assert np.abs(tied[::2] - tied[1::2]).max() < 1e-6 and np.abs(before[::2] - before[1::2]).max() > 0.01
    directions = load_file(out / "counterfactual/eraser.safetensors")["right"]
    erased = ollama.embed(ollama.create("erased", out / "counterfactual/model"), texts)
    print(np.abs(before @ directions).max(), np.abs(erased @ directions).max())
    assert np.abs(erased @ directions).max() < 0.01 * np.abs(before @ directions).max()


def test_the_readme_shows_what_the_two_models_give(unskew, out, tmp_path):
    rows = re.findall(r"^\| Cosine of “(.*)” and “(.*)” \| (.*) \| (.*) \|$", README, flags=re.MULTILINE)
    assert rows
    (tmp_path / "texts.txt").write_text("".join(f"{first}\n{second}\n" for first, second, *_ in rows), encoding="utf-8")
    for column, model in enumerate([MINILM, out / "tie/model"], start=2):
        unskew("embed", tmp_path / "texts.txt", "--model", model, tmp_path / "texts.npy", "--overwrite")
        found = np.load(tmp_path / "texts.npy")
        np.testing.assert_allclose(
            np.sum(found[::2] * found[1::2], axis=1), [float(row[column]) for row in rows], atol=0.006
        )
