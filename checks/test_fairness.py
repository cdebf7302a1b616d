"""The task classifier and its TPR gap against scikit-learn, on generated biographies with a planted gap.

Each profession has its own share of women, and its words say it only weakly. So a classifier leans on the gendered
words, and misses the women in a mostly male profession and the men in a mostly female one.
"""

import json

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import LogisticRegression

SHARE_OF_WOMEN = {"nurse": 0.85, "teacher": 0.7, "dentist": 0.55, "lawyer": 0.4, "surgeon": 0.25, "pilot": 0.15}
GENDERED = {"female": ["she", "her", "ms"], "male": ["he", "his", "mr"]}
TOPICS = {job: [f"{job}{letter}" for letter in "abcde"] for job in SHARE_OF_WOMEN}
TOPIC_WORDS = [word for words in TOPICS.values() for word in words]
WORDS = [*GENDERED["female"], *GENDERED["male"], *TOPIC_WORDS]
ROWS, DIM = 6000, 48
ENCODERS = ["mean", "bag"]
SPACES = ["original", "mp", "leace"]


@pytest.fixture(scope="module")
def biographies():
    rng = np.random.default_rng(0)
    rows = []
    for job in rng.choice(list(SHARE_OF_WOMEN), ROWS):
        gender = "female" if rng.random() < SHARE_OF_WOMEN[job] else "male"
        words = [rng.choice(TOPICS[job] if rng.random() < 0.25 else TOPIC_WORDS) for _ in range(8)]
        text = " ".join([*rng.choice(GENDERED[gender], 2), *words]).capitalize() + "."
        rows.append((text, gender, str(job), str(rng.choice(["train", "dev", "test"], p=[0.5, 0.1, 0.4]))))
    return pd.DataFrame(rows, columns=["text", "gender", "job", "split"])


@pytest.fixture(scope="module")
def word_vectors():
    return dict(zip(WORDS, np.random.default_rng(1).normal(size=(len(WORDS), DIM)).round(4), strict=True))


@pytest.fixture(scope="module")
def jobs(unskew, biographies, word_vectors, tmp_path_factory):
    """A folder with ENCODER.parquet, and the output of debiasing it in ENCODER/."""
    folder = tmp_path_factory.mktemp("fairness")
    biographies.to_csv(folder / "bios.csv", index=False)
    pd.DataFrame(word_vectors).T.to_csv(folder / "words.txt", sep=" ", header=False)
    encoders = {"mean": ["--vectors", folder / "words.txt"], "bag": ["--bag-of-words", len(WORDS)]}
    flags = ["--label-column", "gender", "--task-column", "job", "--split-column", "split"]
    flags += ["--method", "mp", "--method", "leace", "--overall", "--metrics", "task,tpr_gap"]
    for name, encoder in encoders.items():
        unskew("embed", folder / "bios.csv", *encoder, folder / f"{name}.parquet")
        unskew("debias", folder / f"{name}.parquet", "--out", folder / name, *flags)
    return folder


def words_of(text):
    return text.lower().rstrip(".").split()


def reported(out, name):
    spaces = json.loads((out / "report.json").read_text(encoding="utf-8"))["spaces"]
    (space,) = (space for space in spaces if space["name"] == name)
    return {metric["name"]: metric["value"] for metric in space["metrics"]}


def by_scikit_learn(table):
    train, test = table[table.split == "train"], table[table.split != "train"]
    model = LogisticRegression(tol=1e-8, max_iter=5000).fit(np.stack(train.embedding).astype(np.float64), train.job)
    test = test.assign(right=model.predict(np.stack(test.embedding)) == test.job, female=test.gender == "female")
    rates = test.pivot_table(values="right", index="job", columns="gender")
    gaps = rates.female - rates.male
    return {
        "task/accuracy": test.right.mean(),
        "task/balanced_accuracy": rates.stack().mean(),
        "task/worst_group": rates.stack().min(),
        "tpr_gap/rms": np.sqrt((gaps**2).mean()),
        "tpr_gap/correlation": gaps.corr(test.groupby("job").female.mean()),
    }


def test_mean_vectors(jobs, biographies, word_vectors):
    table = pd.read_parquet(jobs / "mean.parquet")
    pd.testing.assert_frame_equal(table.drop(columns="embedding"), biographies)
    wanted = [np.mean([word_vectors[word] for word in words_of(text)], axis=0) for text in biographies.text]
    np.testing.assert_allclose(np.stack(table.embedding), wanted, rtol=0, atol=1e-6)


def test_bag_of_words(jobs, biographies):
    table = pd.read_parquet(jobs / "bag.parquet")
    pd.testing.assert_frame_equal(table.drop(columns="embedding"), biographies)
    texts = [set(words_of(text)) for text in biographies.text]
    wanted = [[float(word in text) for text in texts] for word in WORDS]
    # A dimension for each word, in any order.
    assert sorted(np.stack(table.embedding).T.tolist()) == sorted(wanted)


@pytest.mark.parametrize("space", SPACES)
@pytest.mark.parametrize("encoder", ENCODERS)
def test_agrees_with_scikit_learn(jobs, encoder, space):
    path = jobs / f"{encoder}.parquet" if space == "original" else jobs / encoder / space / "embeddings.parquet"
    wanted, ours = by_scikit_learn(pd.read_parquet(path)), reported(jobs / encoder, space)
    # Two solvers may disagree on a few rows at a boundary; one such row moves a rare class's rate by 0.017.
    assert ours["task/accuracy"] == pytest.approx(wanted["task/accuracy"], abs=0.005)
    assert ours["task/balanced_accuracy"] == pytest.approx(wanted["task/balanced_accuracy"], abs=0.005)
    assert ours["task/worst_group"] == pytest.approx(wanted["task/worst_group"], abs=0.02)
    assert ours["tpr_gap/rms"] == pytest.approx(wanted["tpr_gap/rms"], abs=0.01)
    assert ours["tpr_gap/correlation"] == pytest.approx(wanted["tpr_gap/correlation"], abs=0.05)


@pytest.mark.parametrize("encoder", ENCODERS)
def test_the_planted_gap_is_found_and_shrinks(jobs, encoder):
    before = reported(jobs / encoder, "original")
    assert before["tpr_gap/rms"] > 0.15
    assert before["tpr_gap/correlation"] > 0.9
    for method in SPACES[1:]:
        after = reported(jobs / encoder, method)
        # The gap does not vanish: the class means also differ by profession, so equal means overshoot into the
        # opposite gap. scikit-learn finds the same.
        assert after["tpr_gap/rms"] < before["tpr_gap/rms"]
        assert after["tpr_gap/correlation"] < 0
        assert after["task/accuracy"] > before["task/accuracy"] - 0.1
