"""The figures of reference/ on GloVe 6B, within the tolerances of reference/README.md."""

import gzip
import json

import numpy as np
import pandas as pd
import pytest
from attackers import DEV, TRAIN, Rows, reference_readings
from sklearn.cluster import KMeans
from sklearn.metrics import v_measure_score
from sklearn.neural_network import MLPClassifier
from sklearn.svm import LinearSVC

GLOVE = "data/glove.6B.100d.150k.txt.gz"
METHODS = ["mp", "leace", "inlp"]
SPACES = ["original", *METHODS]
SETS = {
    "--weat": ["weat_names.json", "weat_scglove.json"],
    "--similarity": ["simlex999.tsv", "wordsim353_sim.tsv", "wordsim353_rel.tsv", "mturk771.tsv"],
    "--analogies": ["google_analogies.tsv"],
    "--professions": ["professions.tsv"],
    "--neighbours": ["neighbour_random_words.txt", "neighbour_names.txt"],
}
PROBE = 0.01
RANDOM_START = 0.05
AT_CHANCE = 0.03
WORSE = 0.03


def exact_tolerance(space):
    """For figures with no randomness. INLP's late directions are ill-conditioned."""
    return 5e-3 if space == "inlp" else 1e-4


def tolerance(space, name):
    family, *_, figure = name.split("/")
    if figure in ("pairs", "answered"):
        return 0
    return {
        "similarity": exact_tolerance(space),
        "weat": exact_tolerance(space),
        "change": exact_tolerance(space),
        "bias_by_neighbours": exact_tolerance(space),
        "analogy": 5e-3 if space == "inlp" else 1e-3,
        "neighbours": 3 if space == "inlp" else 1,
        "linear_probe": PROBE,
        "mlp_probe": RANDOM_START,
        "clustering": RANDOM_START,
    }[family]


def read_space(out, name):
    report = json.loads((out / "report.json").read_text(encoding="utf-8"))
    return {space["name"]: space for space in report["spaces"]}[name]


def read_metrics(out, space):
    return {metric["name"]: metric["value"] for metric in read_space(out, space)["metrics"]}


def read_curve(out):
    return [step["accuracy"] for step in read_space(out, "inlp")["eraser"]["rounds"]]


def open_text(path):
    return (gzip.open if path.suffix == ".gz" else open)(path, "rt", encoding="utf-8", newline="\n")


def read_glove(path):
    with open_text(path) as file:
        tokens, numbers = zip(*(line.split(" ", 1) for line in file), strict=True)
    return tokens, np.loadtxt(numbers)


def labelled_rows(shared, out, space):
    """The labelled words' vectors, as they were written."""
    with open_text(shared / "reference" / "labels.tsv") as file:
        labels = pd.DataFrame([line.split() for line in file][1:], columns=["token", "label", "split"])
    with open_text(shared / GLOVE if space == "original" else out / space / "embeddings.txt") as file:
        numbers = dict(line.split(" ", 1) for line in file)
    vectors = np.loadtxt([numbers[token] for token in labels.token])
    return Rows(vectors, pd.factorize(labels.label)[0], labels.split.to_numpy())


def probes_by_scikit_learn(rows):
    def accuracy(model, splits):
        fitting, test = rows.standardised(splits)
        return model.fit(fitting.vectors, fitting.labels).score(test.vectors, test.labels)

    return {
        "linear_probe/accuracy": accuracy(LinearSVC(), TRAIN),
        "linear_probe/fresh_accuracy": accuracy(LinearSVC(), DEV),
        "mlp_probe/accuracy": accuracy(MLPClassifier((256,), early_stopping=True, random_state=0), TRAIN),
    }


@pytest.fixture(scope="module")
def expected(shared):
    return json.loads((shared / "reference" / "expected.json").read_text(encoding="utf-8"))


@pytest.fixture(scope="module")
def out(unskew, shared, tmp_path_factory):
    out = tmp_path_factory.mktemp("reference") / "out"
    flags = ["--labels", shared / "reference" / "labels.tsv", "--axis", "he,she", "--rounds", 8]
    for method in METHODS:
        flags += ["--method", method]
    for flag, names in SETS.items():
        for name in names:
            flags += [flag, shared / "data" / "benchmarks" / name]
    unskew("debias", shared / GLOVE, "--out", out, *flags)
    return out


@pytest.fixture(scope="module")
def two_classes(unskew, shared, expected, tmp_path_factory):
    folder = tmp_path_factory.mktemp("two_classes")
    with open_text(shared / "reference" / "labels.tsv") as file:
        labelled = "".join(line for line in file if line.split("\t")[1] != "neutral")
    (folder / "labels.tsv").write_text(labelled, encoding="utf-8")
    rounds = len(expected["female_and_male_only"]["inlp_linear_probe_after_round"])
    flags = ["--labels", folder / "labels.tsv", "--method", "mp", "--method", "inlp", "--rounds", rounds]
    flags += ["--metrics", "linear_probe", "--output-format", "arrow"]
    unskew("debias", shared / GLOVE, "--out", folder / "out", *flags)
    return folder / "out"


@pytest.mark.parametrize("space", SPACES)
def test_metrics(out, shared, expected, space):
    ours = read_metrics(out, space)
    # The reference's probes read rows that were not standardised.
    figures = expected["spaces"][space] | probes_by_scikit_learn(labelled_rows(shared, out, space))
    wanted = {name: pytest.approx(value, abs=tolerance(space, name)) for name, value in figures.items()}
    if space in ("mp", "leace"):
        # The train rows' class means are equal, so this probe has no signal to fit.
        wanted["linear_probe/accuracy"] = pytest.approx(1 / 3, abs=AT_CHANCE)
    if space == "mp":
        del wanted["clustering/v_measure"]  # See test_v_measure_after_mp.
    assert {name: ours.get(name) for name in wanted} == wanted


@pytest.mark.parametrize("space", ["original", "mp", "leace"])
def test_leakage(out, shared, space):
    ours = read_metrics(out, space)
    wanted = json.loads((shared / "reference" / "leakage.json").read_text(encoding="utf-8"))["glove"][space]
    assert ours["leakage/strongest"] >= wanted["leakage/strongest"] - WORSE
    if space != "original":
        assert ours["retrieval/overlap_at_10"] >= wanted["retrieval/overlap_at_10"] - WORSE
        for figure, reading in reference_readings(labelled_rows(shared, out, space)).items():
            assert reading <= wanted[figure] + WORSE, figure


def test_v_measure_after_mp(out, shared):
    # The reference's 0.273 is a worse local optimum of k-means (inertia 37,867) than the best (37,849, V = 0.200),
    # which scikit-learn's best of 10 starts finds for 12 of 12 seeds. So this one figure is recomputed.
    tokens, rows = read_glove(shared / GLOVE)
    axis = rows[tokens.index("he")] - rows[tokens.index("she")]
    order = np.argsort(rows @ axis / np.linalg.norm(rows, axis=1))
    with open_text(out / "mp" / "embeddings.txt") as file:
        lines = file.readlines()
    ends = np.loadtxt([lines[row].split(" ", 1)[1] for row in np.r_[order[:1000], order[-1000:]]])
    clusters = KMeans(2, n_init=30, random_state=0).fit_predict(ends)
    best = v_measure_score(np.repeat([0, 1], 1000), clusters)
    assert read_metrics(out, "mp")["clustering/v_measure"] == pytest.approx(best, abs=RANDOM_START)


@pytest.mark.parametrize("space", SPACES)
def test_nurse_as_written(out, shared, expected, space):
    with open_text(shared / GLOVE if space == "original" else out / space / "embeddings.txt") as file:
        line = next(line for line in file if line.startswith("nurse "))
    ours = [float(number) for number in line.split()[1:6]]
    assert ours == pytest.approx(expected["first_five_coordinates_of_nurse"][space], abs=exact_tolerance(space))


def test_inlp_curve(out, expected):
    assert read_curve(out) == pytest.approx(expected["inlp_linear_probe_after_round"], abs=PROBE)


def test_two_classes_after_mp(two_classes, expected):
    ours = read_metrics(two_classes, "mp")["linear_probe/accuracy"]
    assert ours == pytest.approx(expected["female_and_male_only"]["mp_linear_probe"], abs=AT_CHANCE)
    assert read_space(two_classes, "mp")["eraser"]["rank"] == 1


def test_two_classes_inlp_curve(two_classes, expected):
    wanted = expected["female_and_male_only"]["inlp_linear_probe_after_round"]
    assert read_curve(two_classes) == pytest.approx(wanted, abs=PROBE)
