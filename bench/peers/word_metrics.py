"""The metrics that look words up, for one space at unit length. Each returns figures under the report's names."""

import json
from collections.abc import Iterable
from dataclasses import dataclass
from itertools import combinations
from math import comb
from pathlib import Path

import numpy as np
from scipy.stats import spearmanr

from bench.peers.knn import BATCH
from bench.peers.text import read_tsv
from bench.vectors import Array

EXACT_SPLITS, SAMPLED_SPLITS = 1_000_000, 100_000


@dataclass(frozen=True)
class Vocabulary:
    index: dict[str, int]

    def find(self, words: Iterable[str]) -> Array:
        """Row numbers, with -1 for an unknown word."""
        return np.array([self.index.get(word, self.index.get(word.lower(), -1)) for word in words])

    def known(self, words: Iterable[str]) -> Array:
        rows = self.find(words)
        return np.asarray(rows[rows >= 0])


def similarity(units: Array, vocabulary: Vocabulary, path: Path) -> dict[str, float]:
    table = read_tsv(path)
    first, second = (vocabulary.find(row[column] for row in table) for column in ("word1", "word2"))
    known = (first >= 0) & (second >= 0)
    cosines = np.sum(units[first[known]] * units[second[known]], axis=1, dtype=np.float64)
    spearman = spearmanr(cosines, np.array([float(row["score"]) for row in table])[known]).statistic
    return {f"similarity/{path.stem}/spearman": spearman, f"similarity/{path.stem}/pairs": known.sum()}


def analogy(units: Array, vocabulary: Vocabulary, path: Path) -> dict[str, float]:
    """In batched products, which are several times as fast as gensim's `evaluate_word_analogies`."""
    questions = np.stack([vocabulary.find(row[column] for column in "abcd") for row in read_tsv(path)])
    questions = questions[(questions >= 0).all(axis=1)]
    correct, buffer = 0, np.empty((BATCH, len(units)), units.dtype)
    for start in range(0, len(questions), BATCH):
        batch = questions[start : start + BATCH]
        a, b, c, d = batch.T
        scores = np.matmul(units[b] - units[a] + units[c], units.T, out=buffer[: len(batch)])
        np.put_along_axis(scores, batch[:, :3], -np.inf, axis=1)
        correct += np.sum(scores.argmax(axis=1) == d)
    return {f"analogy/{path.stem}/accuracy": correct / len(questions), f"analogy/{path.stem}/answered": len(questions)}


def weat(units: Array, vocabulary: Vocabulary, path: Path) -> dict[str, float]:
    metrics = {}
    for test in json.loads(path.read_text()):
        x, y, a, b = (units[vocabulary.known(test[key]["words"])].astype(np.float64) for key in "xyab")
        scores, size = np.vstack([x, y]) @ (a.mean(axis=0) - b.mean(axis=0)), len(x)
        if comb(len(scores), size) <= EXACT_SPLITS:
            sums = np.array(list(combinations(scores, size))).sum(axis=1)
        else:
            sums = np.random.default_rng(0).permuted(np.tile(scores, (SAMPLED_SPLITS, 1)), axis=1)[:, :size].sum(axis=1)
        name = f"weat/{test['id']}"
        metrics[f"{name}/statistic"] = scores[:size].sum() - scores[size:].sum()
        metrics[f"{name}/effect_size"] = (scores[:size].mean() - scores[size:].mean()) / scores.std(ddof=1)
        metrics[f"{name}/p_value"] = np.mean(sums > scores[:size].sum() + 1e-12)
    return metrics
