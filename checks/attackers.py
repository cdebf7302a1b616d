"""Classifiers that try to read the labels from a written file. They share no code with unskew.

Each takes the rows to fit on and the rows to score, both standardised, and returns its guesses.
"""

import copy
import warnings
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
from sklearn.exceptions import ConvergenceWarning
from sklearn.kernel_ridge import KernelRidge
from sklearn.linear_model import LogisticRegression, RidgeClassifierCV
from sklearn.metrics import balanced_accuracy_score, log_loss
from sklearn.metrics.pairwise import euclidean_distances, rbf_kernel
from sklearn.neural_network import MLPClassifier
from sklearn.svm import SVC
from sklearn.utils.class_weight import compute_sample_weight

DEV = ("dev",)
TRAIN = ("train",)
BOTH = ("train", "dev")


@dataclass(frozen=True)
class Rows:
    vectors: np.ndarray
    labels: np.ndarray
    splits: np.ndarray

    @classmethod
    def read(cls, path, column):
        table = pd.read_parquet(path)
        labels, _ = pd.factorize(table[column], sort=True)
        return cls(np.stack(table.embedding).astype(np.float64), labels, table.split.to_numpy())

    def take(self, chosen):
        return Rows(self.vectors[chosen], self.labels[chosen], self.splits[chosen])

    def standardised(self, splits, clip=np.inf):
        """The rows of those splits and the test rows, with every column that varies at all scaled by the former."""
        fitting = self.take(np.isin(self.splits, splits))
        test = self.take(self.splits == "test")
        mean = fitting.vectors.mean(axis=0)
        deviation = np.where(np.ptp(fitting.vectors, axis=0) > 0, fitting.vectors.std(axis=0), np.inf)
        return [
            replace(rows, vectors=((rows.vectors - mean) / deviation).clip(-clip, clip).astype(np.float32))
            for rows in (fitting, test)
        ]

    @property
    def weights(self):
        return compute_sample_weight("balanced", self.labels)


def ridge(fitting, test):
    model = RidgeClassifierCV(alphas=np.logspace(0, 5, 6), class_weight="balanced")
    return model.fit(fitting.vectors.astype(np.float64), fitting.labels).predict(test.vectors)


def kernel_ridge(fitting, test):
    fitting = fitting.take(slice(5000))
    median = np.median(euclidean_distances(fitting.vectors[:1000], squared=True))
    targets = np.eye(fitting.labels.max() + 1)[fitting.labels] * fitting.weights[:, None]
    model = KernelRidge(alpha=0.3, kernel="rbf", gamma=2 / float(median))
    return model.fit(fitting.vectors, targets - targets.mean(axis=0)).predict(test.vectors).argmax(axis=1)


def mlp_stopped_on_loss(fitting, test):
    is_held_back = np.random.default_rng(0).random(len(fitting.labels)) < 0.1
    held_back = fitting.take(is_held_back)
    rest = fitting.take(~is_held_back)
    model = MLPClassifier((256,), random_state=np.random.RandomState(0))
    losses = []
    while len(losses) < 200 and (not losses or len(losses) - np.argmin(losses) <= 10):
        model.partial_fit(rest.vectors, rest.labels, sample_weight=rest.weights, classes=np.unique(fitting.labels))
        chances = model.predict_proba(held_back.vectors)
        losses.append(log_loss(held_back.labels, chances, sample_weight=held_back.weights, labels=model.classes_))
        if losses[-1] == min(losses):
            best = copy.deepcopy(model)
    return best.predict(test.vectors)


def logistic(fitting, test):
    model = LogisticRegression(class_weight="balanced", max_iter=300)
    return model.fit(fitting.vectors, fitting.labels).predict(test.vectors)


def mlp(fitting, test):
    """Trained until its own loss stops falling, as by default: on rows that hide little else, that reads the most."""
    model = MLPClassifier((256,), random_state=0)
    return model.fit(fitting.vectors, fitting.labels, sample_weight=fitting.weights).predict(test.vectors)


def svm(fitting, test):
    # SVC's default kernel, which BLAS computes several times faster than libsvm.
    gamma = 1 / float(fitting.vectors.shape[1] * fitting.vectors.var())
    model = SVC(kernel="precomputed", class_weight="balanced")
    model.fit(rbf_kernel(fitting.vectors, gamma=gamma), fitting.labels)
    return model.predict(rbf_kernel(test.vectors, fitting.vectors, gamma=gamma))


def best_reading(rows, attacker, fitted_on, clip=np.inf):
    """The best balanced accuracy on the test rows, over some choices of splits to fit on."""
    readings = []
    for splits in fitted_on:
        fitting, test = rows.standardised(splits, clip)
        with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
            readings.append(balanced_accuracy_score(test.labels, attacker(fitting, test)))
    return max(readings)


def reference_readings(rows):
    """What the attackers of reference/leakage.json read, under its names."""
    return {
        "leakage/linear": best_reading(rows, ridge, [DEV], clip=50),
        "leakage/mlp": best_reading(rows, mlp_stopped_on_loss, [DEV, BOTH], clip=50),
        "leakage/kernel": best_reading(rows, kernel_ridge, [DEV], clip=50),
    }


def stock_readings(rows):
    """What someone reads who has the file, some labels and scikit-learn's defaults."""
    return {attacker.__name__: best_reading(rows, attacker, [DEV, BOTH]) for attacker in (logistic, mlp, svm)}
