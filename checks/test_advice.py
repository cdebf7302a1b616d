"""The advice names real harm, helps when it is followed, and names no harm where there is none."""

import numpy as np
import pytest
from verdicts import MP_AND_LEACE, WITHIN_TASK, Job, on_sentences, write_table

HARMS = {"task_lost", "gap_grown", "gap_reversed", "confounded"}


def test_plain_mp_on_people_is_confounded_and_widens_the_gap(request):
    job = on_sentences(request, "people")
    advice = job.advice("mp")
    assert {"confounded", "gap_grown"} <= advice.keys()
    assert all(word in advice["confounded"] for word in ["gender", "field", "--within-task"])
    is_harm = [said["code"] in HARMS for said in job.report["advice"]]
    assert is_harm == sorted(is_harm, reverse=True)
    # Neither method is recommended.
    assert "--within-task" in job.advice("")["recommended"]


def test_following_that_advice_does_better(request):
    plain = on_sentences(request, "people").figures("mp")
    job = on_sentences(request, "people", WITHIN_TASK)
    advised = job.figures("mp")
    assert advised["task/accuracy"] > plain["task/accuracy"]
    assert advised["tpr_gap/rms"] < plain["tpr_gap/rms"] - 0.03
    assert advised["leakage/within_task"] < plain["leakage/within_task"]
    assert not HARMS & job.advice("mp").keys()


def test_a_topic_that_is_the_same_in_every_language_is_not_harmed(request):
    job = on_sentences(request, "languages")
    assert not HARMS & (job.advice("mp").keys() | job.advice("leace").keys())
    assert "still_readable" in job.advice("mp")


def generated(unskew, folder, seed, rows, minority, agreement):
    """Rows that show gender well and the job weakly. With the chance `agreement`, gender decides the job."""
    rng = np.random.default_rng(seed)
    genders = (rng.random(rows) < minority).astype(int)
    jobs = np.where(rng.random(rows) < agreement, genders, rng.integers(4, size=rows))
    vectors = rng.normal(size=(rows, 24))
    vectors[:, 0] += 3 * genders
    vectors[:, 1:5] += 1.5 * np.eye(4)[jobs]
    source = write_table(folder / "rows.parquet", vectors, gender=genders, job=jobs)
    return Job.run(unskew, source, "gender", folder / "out", "--task-column", "job", *MP_AND_LEACE)


@pytest.mark.parametrize(("rows", "minority"), [(500, 0.5), (3000, 0.5), (3000, 0.1)])
@pytest.mark.parametrize("seed", range(3))
def test_an_independent_task_is_not_harmed(unskew, tmp_path, seed, rows, minority):
    job = generated(unskew, tmp_path, seed, rows, minority, agreement=0)
    assert not HARMS & {said["code"] for said in job.report["advice"]}
    assert "recommended" in job.advice("mp") | job.advice("leace")


def test_the_same_rows_with_a_dependent_task_are(unskew, tmp_path):
    job = generated(unskew, tmp_path, seed=0, rows=3000, minority=0.5, agreement=0.7)
    assert {"confounded", "task_lost"} <= job.advice("mp").keys()
