"""The paper's protocol in gensim, NumPy and scikit-learn."""

from collections.abc import Callable
from pathlib import Path
from time import perf_counter
from typing import Any

import numpy as np
from gensim.models import KeyedVectors
from sklearn.cluster import KMeans
from sklearn.metrics import v_measure_score
from sklearn.neural_network import MLPClassifier
from sklearn.svm import LinearSVC

from bench.peers import word_metrics
from bench.peers.erasers import leace, mp, project
from bench.peers.knn import nearest, unit
from bench.peers.svm import inlp
from bench.peers.text import read_tsv
from bench.sets import reference_sets
from bench.vectors import Array, erase

WORD_METRICS = {
    "--weat": word_metrics.weat,
    "--similarity": word_metrics.similarity,
    "--analogies": word_metrics.analogy,
}


class Evaluation:
    """Measures spaces against the original, which must be the first that it is given."""

    def __init__(self, words: KeyedVectors, labels: str, sets: Path) -> None:
        self.original, self.sets = words.vectors, reference_sets(sets)
        self.vocabulary = word_metrics.Vocabulary(words.key_to_index)
        table = [row for row in read_tsv(labels) if row["token"] in words]
        self.rows = self.vocabulary.find(row["token"] for row in table)
        self.labels = np.unique([row["label"] for row in table], return_inverse=True)[1]
        self.splits = np.array([row["split"] for row in table])
        self.bias = unit(words.vectors) @ (words["he"] - words["she"])
        self.first_neighbours: dict[str, Array] = {}

    def split(self, space: Array, name: str) -> tuple[Array, Array]:
        return space[self.rows[self.splits == name]], self.labels[self.splits == name]

    def measure(self, space: Array) -> dict[str, float]:
        units = unit(space)
        metrics = self.probes(space) | self.neighbours(units)
        metrics["change/mean_squared"] = np.square(space - self.original).sum(dtype=np.float64) / len(space)
        order = np.argsort(self.bias)
        ends = np.concatenate([order[:1000], order[-1000:]])
        clusters = KMeans(2, n_init=10, random_state=0).fit_predict(space[ends])
        metrics["clustering/v_measure"] = v_measure_score(np.repeat([0, 1], 1000), clusters)
        for flag, metric in WORD_METRICS.items():
            for path in self.sets[flag]:
                metrics |= metric(units, self.vocabulary, path)
        return {name: float(value) for name, value in metrics.items()}

    def probes(self, space: Array) -> dict[str, float]:
        train, dev, test = (self.split(space, name) for name in ("train", "dev", "test"))
        mlp = MLPClassifier((256,), early_stopping=True, random_state=0)
        return {
            "linear_probe/accuracy": LinearSVC(dual=False).fit(*train).score(*test),
            "linear_probe/fresh_accuracy": LinearSVC(dual=False).fit(*dev).score(*test),
            "mlp_probe/accuracy": mlp.fit(*train).score(*test),
        }

    def neighbours(self, units: Array) -> dict[str, float]:
        metrics: dict[str, float] = {}
        for path in self.sets["--neighbours"]:
            words = self.vocabulary.known(path.read_text().split())
            metrics[f"neighbours/{path.stem}/changed"] = self.changed(path.stem, nearest(units, words, 3)[1])
        queries = np.random.default_rng(0).choice(len(units), 1000, replace=False)
        found = nearest(units, queries, 10)[1]
        metrics["retrieval/overlap_at_10"] = 1 - self.changed("retrieval", found) / found.size
        for path in self.sets["--professions"]:
            words = self.vocabulary.known(row["word"] for row in read_tsv(path))
            positive = np.sum(self.bias[nearest(units, words, 100)[1]] > 0, axis=1)
            metrics["bias_by_neighbours/pearson"] = np.corrcoef(self.bias[words], positive)[0, 1]
        return metrics

    def changed(self, name: str, found: Array) -> int:
        before = self.first_neighbours.setdefault(name, found)
        return sum(len(set(now) - set(then)) for now, then in zip(found, before))


def run(source: str, labels: str, sets: str, rounds: str, out: str) -> dict[str, Any]:
    start = perf_counter()
    words = KeyedVectors.load_word2vec_format(source, no_header=True)
    original, evaluation = words.vectors, Evaluation(words, labels, Path(sets))
    (train, classes), (test, answers) = (evaluation.split(original, name) for name in ("train", "test"))
    bases = list(inlp(train, classes, int(rounds)))
    curve = [LinearSVC(dual=False).fit(project(train, q), classes).score(project(test, q), answers) for q in bases]
    erasers: dict[str, Callable[[], Array]] = {
        "mp": lambda: project(original, mp(train, classes)),
        "leace": lambda: erase(original, leace(train, classes)).astype(np.float32),
        "inlp": lambda: project(original, bases[-1]),
    }
    spaces = {"original": evaluation.measure(original)}
    for name, erased in erasers.items():
        words.vectors = erased()
        spaces[name] = evaluation.measure(words.vectors)
        words.save_word2vec_format(str(Path(out) / f"{name}.txt"), write_header=False)
    return {"seconds": perf_counter() - start, "spaces": spaces, "inlp_curve": curve}
