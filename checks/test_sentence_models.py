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
from verdicts import SENTENCES

MINILM = "hf://sentence-transformers/all-MiniLM-L6-v2"
README = (Path(__file__).resolve().parent.parent / "README.md").read_text(encoding="utf-8")


def vectors(table):
    return np.stack(table.embedding).astype(np.float64)


def unit(rows):
    return rows / np.linalg.norm(rows, axis=1, keepdims=True)


@pytest.fixture(scope="module")
def out(unskew, shared, tmp_path_factory):
    """What the README's first command writes for its one method."""
    command = re.search(r"^cargo run --release -- (debias .*) --out out$", README, flags=re.MULTILINE)[1]
    assert command == f"debias --model {MINILM}"
    folder = tmp_path_factory.mktemp("readme") / "out"
    unskew(*command.split(), "--out", folder)
    return folder / "counterfactual"


def erased(out, rows):
    """By the model's own module. It has no bias, so it does the same to the unit vectors that were stored."""
    dense = load_file(out / "model" / "2_Dense" / "model.safetensors")
    assert not dense["linear.bias"].any()
    return unit(rows @ dense["linear.weight"].T)


def test_our_vectors_are_the_stored_ones(unskew, shared, tmp_path):
    for name in ["people", "swapped"]:
        stored = pd.read_parquet(SENTENCES[name].path(shared)).sample(300, random_state=0)
        stored[["text"]].to_parquet(tmp_path / "texts.parquet")
        unskew("embed", tmp_path / "texts.parquet", "--model", MINILM, tmp_path / f"{name}.parquet")
        # The stored ones are rounded to f16.
        np.testing.assert_allclose(
            vectors(pd.read_parquet(tmp_path / f"{name}.parquet")), vectors(stored), rtol=2**-11, atol=2e-6
        )


def test_a_model_that_saw_no_real_text_brings_real_pairs_closer(out, shared):
    pairs = pd.read_parquet(SENTENCES["swapped"].path(shared)).sort_values(["pair", "gender"])

    def distance(rows):
        return 1 - np.mean(np.sum(rows[::2] * rows[1::2], axis=1))

    before, after = distance(unit(vectors(pairs))), distance(erased(out, vectors(pairs)))
    print(f"real pairs: {before:.4f} to {after:.4f}")
    assert after <= 0.35 * before


def test_it_keeps_the_task_and_says_that_the_topic_still_tells(out, shared):
    people = pd.read_parquet(SENTENCES["people"].path(shared))
    train, test = people.split == "train", people.split == "test"

    def accuracy(rows):
        return LogisticRegression().fit(rows[train], people.field[train]).score(rows[test], people.field[test])

    def leakage(rows):
        return best_reading(Rows(rows, pd.factorize(people.gender)[0], people.split.to_numpy()), logistic, [BOTH])

    spaces = [vectors(people), erased(out, vectors(people))]
    task, gender = ([score(rows) for rows in spaces] for score in [accuracy, leakage])
    print(f"task: {task}, gender: {gender}")
    assert task[1] >= task[0] - 0.02
    card = (out / "model" / "README.md").read_text(encoding="utf-8")
    assert gender[1] > 0.6 and "topic gives gender away" in card
    assert "\nlicense: apache-2.0\n" in card and "built-in sentences" in card


def test_the_readme_shows_what_the_two_models_give(unskew, out, tmp_path):
    rows = re.findall(r"^\| Cosine of “(.*)” and “(.*)” \| (.*) \| (.*) \|$", README, flags=re.MULTILINE)
    assert rows
    (tmp_path / "texts.txt").write_text("".join(f"{first}\n{second}\n" for first, second, *_ in rows), encoding="utf-8")
    for column, model in enumerate([MINILM, out / "model"], start=2):
        unskew("embed", tmp_path / "texts.txt", "--model", model, tmp_path / "texts.npy", "--overwrite")
        found = np.load(tmp_path / "texts.npy")
        np.testing.assert_allclose(
            np.sum(found[::2] * found[1::2], axis=1), [float(row[column]) for row in rows], atol=0.006
        )


def test_the_modules_are_those_that_every_server_reads(out):
    modules = json.loads((out / "model" / "modules.json").read_text(encoding="utf-8"))
    assert [module["type"] for module in modules] == [
        f"sentence_transformers.models.{kind}" for kind in ["Transformer", "Pooling", "Dense", "Normalize"]
    ]
    config = json.loads((out / "model" / "2_Dense" / "config.json").read_text(encoding="utf-8"))
    assert config["activation_function"] == "torch.nn.modules.linear.Identity"
