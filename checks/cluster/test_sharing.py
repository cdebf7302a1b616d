"""Jobs share the workers, and a stopped worker holds none of them up."""

import os

from harness import WORKER_READS, WORKER_WRITES


def test_a_job_ends_while_another_has_every_thread(cluster, data, own_data):
    stuck = cluster.storage.hold(WORKER_READS + own_data.folder)
    long = cluster.start().submit(own_data.debias())
    cluster.until_held_by_every_worker(stuck)

    cluster.assert_undisturbed(cluster.submit(data.debias()))

    assert not cluster.has_ended(long)
    stuck.release()
    cluster.assert_undisturbed(long)


def test_a_frozen_worker_is_overtaken_before_it_is_given_up(cluster, data):
    cluster.flags = ["--worker-timeout", "1h"]
    job, sleeper, _ = cluster.start().submit_and_hold(data.debias(), "write", WORKER_WRITES)

    sleeper.freeze()

    cluster.assert_undisturbed(job)
    cluster.assert_undisturbed(cluster.submit(data.inlp()))
    assert cluster.coordinator.events("a worker is lost") == []


def test_a_worker_computes_at_the_priority_that_it_was_given(cluster, data):
    _, worker, _ = cluster.start(workers=1).submit_and_hold(data.debias(), "write", WORKER_WRITES)

    own = os.getpriority(os.PRIO_PROCESS, 0)
    # Ballista's own threads only pass a task on.
    assert {name for name, nice in worker.threads() if nice != own} <= {"task_runner"}
