"""Noise is not a finding: over seeded trials with nothing to find, the report seldom finds anything."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

TRIALS = 200
MOST_FALSE = 0.08 * TRIALS
DIM = 16


def people(rng, has_units):
    """Sixty people whose rows are much alike, or 600 of one row each. The labels are random."""
    count, rows = (60, 20) if has_units else (600, 1)
    person = np.repeat(np.arange(count), rows)
    vectors = rng.normal(size=(count, DIM))[person] + 0.3 * rng.normal(size=(len(person), DIM))
    return vectors, rng.permutation(count)[person] % 2, person


def trials(trial):
    with ThreadPoolExecutor(2) as pool:
        return np.array(list(pool.map(trial, range(TRIALS))))


@pytest.mark.parametrize("has_units", [True, False])
def test_the_interval_of_the_strongest_attacker_covers_chance(sdk, has_units):
    def excludes_chance(seed):
        vectors, labels, person = people(np.random.default_rng(seed), has_units)
        report = sdk.measure(
            vectors, labels, unit=person if has_units else None, metrics="leakage", seed=seed, threads=1
        )
        figures = [row for row in report.table() if row["metric"] == "leakage/strongest"]
        return [not row["low"] <= 0.5 <= row["high"] for row in figures]

    in_original, in_erased = trials(excludes_chance).sum(axis=0)
    print(f"chance is excluded in {in_original} original and {in_erased} erased spaces of {TRIALS}")
    assert in_original <= MOST_FALSE and in_erased <= MOST_FALSE


@pytest.mark.parametrize("jobs", [2, 6])
@pytest.mark.parametrize("has_units", [True, False])
def test_no_harm_is_found_where_there_is_no_gap(sdk, has_units, jobs):
    def codes(seed):
        rng = np.random.default_rng(seed)
        vectors, labels, person = people(rng, has_units)
        job = rng.integers(jobs, size=person.max() + 1)[person]
        vectors[:, 0] += 3 * labels
        vectors[:, 1 : 1 + jobs] += 1.5 * np.eye(jobs)[job]
        unit = person if has_units else None
        report = sdk.measure(vectors, labels, task=job, unit=unit, metrics=["task", "tpr_gap"], seed=seed, threads=1)
        assert report.metric("mp", "tpr_gap/noise") > 0
        found = {advice.code for advice in report.advice}
        return [code in found for code in ["gap_grown", "gap_reversed", "task_lost"]]

    counts = trials(codes).sum(axis=0)
    print(f"gap_grown, gap_reversed and task_lost fire in {counts} of {TRIALS}")
    assert (counts <= MOST_FALSE).all()


def test_no_confounding_is_found_where_there_is_none(sdk):
    def warns(seed):
        rng = np.random.default_rng(seed)
        vectors, labels, _ = people(rng, has_units=False)
        vectors[:, 0] += seed % 4 * labels
        report = sdk.measure(vectors, labels, metrics="confounding", seed=seed, threads=1)
        assert report.metric("original", "confounding/angle") >= 0
        return any(advice.code == "confounded" for advice in report.advice)

    assert trials(warns).sum() <= MOST_FALSE
