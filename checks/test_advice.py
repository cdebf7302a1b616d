"""The advice names real harm, helps when it is followed, and names no harm where there is none."""

import numpy as np
import pytest
from verdicts import HARMS, MP_AND_LEACE, WITHIN_TASK, Job, on_sentences, write_table


def test_overall_mp_on_people_is_confounded(request):
    job = on_sentences(request, "people")
    assert all(word in job.advice("mp")["confounded"] for word in ["gender", "field", "--overall"])
    is_harm = [said["code"] in HARMS for said in job.report["advice"]]
    assert is_harm == sorted(is_harm, reverse=True)
    # Neither method is recommended.
    assert "without --overall" in job.advice("")["recommended"]


def test_following_that_advice_does_better(request):
    overall = on_sentences(request, "people").figures("mp")
    job = on_sentences(request, "people", WITHIN_TASK)
    advised = job.figures("mp")
    assert advised["task/accuracy"] > overall["task/accuracy"]
    assert advised["leakage/within_task"] < overall["leakage/within_task"]
    assert not HARMS & job.advice("mp").keys()


def test_a_topic_that_is_the_same_in_every_language_is_not_harmed(request):
    job = on_sentences(request, "languages")
    assert not HARMS & (job.advice("mp").keys() | job.advice("leace").keys())
    assert "still_readable" in job.advice("mp")


def generated(unskew, folder, seed, rows, minority, agreement, flags=()):
    """Rows that show gender well and the job weakly. With the chance `agreement`, gender decides the job."""
    rng = np.random.default_rng(seed)
    genders = (rng.random(rows) < minority).astype(int)
    jobs = np.where(rng.random(rows) < agreement, genders, rng.integers(4, size=rows))
    vectors = rng.normal(size=(rows, 24))
    vectors[:, 0] += 3 * genders
    vectors[:, 1:5] += 1.5 * np.eye(4)[jobs]
    source = write_table(folder / "rows.parquet", vectors, gender=genders, job=jobs)
    return Job.run(unskew, source, "gender", folder / "out", "--task-column", "job", *MP_AND_LEACE, *flags)


@pytest.mark.parametrize(("rows", "minority"), [(500, 0.5), (3000, 0.5), (3000, 0.1)])
@pytest.mark.parametrize("seed", range(3))
def test_an_independent_task_is_not_harmed(unskew, tmp_path, seed, rows, minority):
    job = generated(unskew, tmp_path, seed, rows, minority, agreement=0)
    assert not HARMS & {said["code"] for said in job.report["advice"]}
    assert "recommended" in job.advice("mp") | job.advice("leace")


def test_a_dependent_task_is_harmed_by_erasing_overall(unskew, tmp_path):
    job = generated(unskew, tmp_path, seed=0, rows=3000, minority=0.5, agreement=0.7, flags=["--overall"])
    assert {"confounded", "gap_reversed"} <= job.advice("mp").keys()
