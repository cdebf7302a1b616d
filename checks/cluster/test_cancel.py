"""A cancelled job stops, and leaves nothing."""

import time

import pytest
from harness import WORKER_WRITES
from processes import until
from workloads import Dataset


def assert_cancelled(cluster, job):
    assert cluster.wait(job)["state"] == "JOB_STATE_CANCELLED"
    assert cluster.bucket.keys(f"{job.out}/") == []


def test_cancel_stops_the_workers(cluster, bucket, data):
    # Every row against every other is minutes of work.
    large = Dataset.create(bucket, "large", rows=30_000, dim=48)
    job = cluster.start().submit(large.neighbours(f"{large.folder}/"))
    until(
        lambda: all(
            any(event["pass"] == "top k" for event in worker.events("computing a shard")) for worker in cluster.workers
        ),
        "both workers to search",
    )

    def workers_are_idle():
        before = sum(worker.cpu_seconds() for worker in cluster.workers)
        time.sleep(1)
        return sum(worker.cpu_seconds() for worker in cluster.workers) - before < 0.08

    cluster.call("CancelJob", {"id": job.id})
    cancelled = time.monotonic()

    until(workers_are_idle, "the workers to stop", timeout=20)
    print(f"the workers were idle {time.monotonic() - cancelled - 1:.1f} s after the cancel")
    assert_cancelled(cluster, job)
    cluster.assert_undisturbed(cluster.submit(data.debias()))


@pytest.mark.parametrize("moment", [WORKER_WRITES, "PUT .*/out/.*/part-05"], ids=["encoding", "half published"])
def test_cancel_while_writing_leaves_no_output(cluster, data, moment):
    job, _, hold = cluster.start().submit_and_hold(data.debias(), "write", moment)

    cluster.call("CancelJob", {"id": job.id})
    hold.release()

    assert_cancelled(cluster, job)
    cluster.assert_undisturbed(cluster.submit(data.debias(), out=job.out))


def test_a_cancel_that_was_acknowledged_outlasts_the_coordinator(cluster, data):
    job, coordinator, _ = cluster.start().submit_and_hold(data.debias(), "write", "PUT .*/out/.*/part-05")
    cluster.call("CancelJob", {"id": job.id})

    coordinator.kill()
    cluster.start_coordinator()

    assert_cancelled(cluster, job)
