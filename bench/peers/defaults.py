"""The default job on a labelled table with a task, in NumPy and scikit-learn."""

import copy
from time import perf_counter
from typing import Any

import numpy as np
from sklearn.cluster import KMeans
from sklearn.kernel_ridge import KernelRidge
from sklearn.linear_model import LogisticRegression, RidgeClassifierCV
from sklearn.metrics import log_loss, v_measure_score
from sklearn.metrics.pairwise import euclidean_distances
from sklearn.neural_network import MLPClassifier
from sklearn.preprocessing import StandardScaler
from sklearn.svm import LinearSVC

from bench.peers.erasers import basis, mean_differences, project
from bench.peers.knn import nearest, unit
from bench.vectors import Array, matrix_of, read_arrow, vector_column, write_arrow

MOST_ROWS, KERNEL_ROWS, CLUSTERED_ROWS, PATIENCE = 20_000, 5000, 4000, 10


def weights(labels: Array, strata: Array) -> Array:
    """The classes count the same within each stratum."""
    counts = np.zeros((strata.max() + 1, labels.max() + 1))
    np.add.at(counts, (strata, labels), 1)
    return np.asarray(counts.mean(axis=1)[strata] / counts[strata, labels])


def ridge(rows: Array, labels: Array, weight: Array, test: Array) -> Array:
    return np.asarray(RidgeClassifierCV(alphas=np.logspace(0, 5, 6)).fit(rows, labels, weight).predict(test))


def kernel(rows: Array, labels: Array, weight: Array, test: Array) -> Array:
    sharpness = 2 / float(np.median(euclidean_distances(rows[:200], squared=True)))
    targets = (np.eye(labels.max() + 1)[labels] * weight[:, None]).astype(np.float32)
    model = KernelRidge(alpha=0.3, kernel="rbf", gamma=sharpness).fit(rows, targets - targets.mean(axis=0))
    return np.asarray(model.predict(test).argmax(axis=1))


def network(rows: Array, labels: Array, weight: Array, test: Array) -> Array:
    """Stopped on its held-back loss by unskew's rule, so that neither side runs more epochs."""
    held = np.random.default_rng(0).random(len(labels)) < 0.1
    fitting = rows[~held], labels[~held], weight[~held].astype(np.float32)
    model = MLPClassifier((256,), random_state=np.random.RandomState(0))
    losses: list[float] = []
    while not losses or (len(losses) - np.argmin(losses) <= PATIENCE and min(losses[-3:]) <= 1.1 * min(losses)):
        model.partial_fit(*fitting, classes=np.unique(labels))
        losses.append(log_loss(labels[held], model.predict_proba(rows[held]), sample_weight=weight[held]))
        if losses[-1] == min(losses):
            best = copy.deepcopy(model)
    return np.asarray(best.predict(test))


class Table:
    def __init__(self, labels: Array, tasks: Array, splits: Array) -> None:
        self.labels, self.tasks = labels, tasks
        self.train, self.dev, self.test = (np.flatnonzero(splits == name) for name in ("train", "dev", "test"))
        self.first_neighbours: Array | None = None

    def standardised(self, space: Array, rows: Array) -> tuple[Array, Array]:
        scaler = StandardScaler().fit(space[rows])
        return scaler.transform(space[rows]), scaler.transform(space[self.test])

    def attack(self, space: Array, strata: Array) -> dict[str, float]:
        both = np.random.default_rng(0).permutation(np.r_[self.train[:MOST_ROWS], self.dev])
        test_weights = weights(self.labels[self.test], strata[self.test])
        scores: dict[str, float] = {}
        for name, attacker in {"linear": ridge, "kernel": kernel, "mlp": network}.items():
            for rows in (both, self.dev):
                rows = rows[:KERNEL_ROWS] if name == "kernel" else rows
                fitting, test = self.standardised(space, rows)
                guesses = attacker(fitting, self.labels[rows], weights(self.labels[rows], strata[rows]), test)
                score = float(np.average(guesses == self.labels[self.test], weights=test_weights))
                scores[name] = max(score, scores.get(name, 0))
        return scores

    def probe(self, model: Any, space: Array, rows: Array) -> float:
        fitting, test = self.standardised(space, rows)
        return float(model.fit(fitting, self.labels[rows]).score(test, self.labels[self.test]))

    def task(self, space: Array) -> dict[str, float]:
        model = LogisticRegression(max_iter=1000).fit(space[self.train], self.tasks[self.train])
        scored = np.r_[self.dev, self.test]
        right = model.predict(space[scored]) == self.tasks[scored]
        cells = 2 * self.tasks[scored] + self.labels[scored]
        rates = (np.bincount(cells, right) / np.bincount(cells)).reshape(-1, 2)
        return {"task/accuracy": right.mean(), "tpr_gap/rms": np.sqrt(np.mean(np.diff(rates) ** 2))}

    def measure(self, space: Array) -> dict[str, float]:
        figures = {f"leakage/{name}": score for name, score in self.attack(space, np.zeros_like(self.tasks)).items()}
        figures["leakage/within_task"] = max(self.attack(space, self.tasks).values())
        figures["linear_probe/accuracy"] = self.probe(LinearSVC(dual=False), space, self.train)
        figures["linear_probe/fresh_accuracy"] = self.probe(LinearSVC(dual=False), space, self.dev)
        model = MLPClassifier((256,), early_stopping=True, random_state=0)
        figures["mlp_probe/accuracy"] = self.probe(model, space, self.train[:MOST_ROWS])
        clustered = self.test[:CLUSTERED_ROWS]
        clusters = KMeans(2, n_init=30, random_state=0).fit_predict(space[clustered])
        figures["clustering/v_measure"] = v_measure_score(self.labels[clustered], clusters)
        found = nearest(unit(space), np.arange(1000), 10)[1]
        if self.first_neighbours is None:
            self.first_neighbours = found
        figures["retrieval/overlap_at_10"] = (found[:, :, None] == self.first_neighbours[:, None, :]).sum() / found.size
        return {name: float(value) for name, value in (figures | self.task(space)).items()}


def run(source: str, dest: str) -> dict[str, Any]:
    start = perf_counter()
    stored = read_arrow(source)
    labels, tasks = (np.unique(stored[name].to_numpy(), return_inverse=True)[1] for name in ("label", "task"))
    table = Table(labels, tasks, stored["split"].to_numpy())
    rows = matrix_of(stored)
    of_tasks = (table.train[tasks[table.train] == task] for task in np.unique(tasks))
    erased = unit(project(rows, basis(np.concatenate([mean_differences(rows[own], labels[own]) for own in of_tasks]))))
    spaces = {"original": table.measure(rows), "mp": table.measure(erased)}
    write_arrow(stored.set_column(stored.column_names.index("embedding"), "embedding", vector_column(erased)), dest)
    return {"seconds": perf_counter() - start, "spaces": spaces}
