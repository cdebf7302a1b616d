"""Workers die, freeze, join and leave, and the output stays the same."""

import time
from contextlib import closing

import pytest
from engine_proxy import EngineProxy
from harness import WORKER_READS, WORKER_WRITES
from processes import until


def test_a_killed_worker_only_delays_a_job(cluster, data):
    cluster.flags = []
    job, worker, _ = cluster.start().submit_and_hold(data.debias(), "write", WORKER_WRITES)

    worker.kill()
    killed = time.monotonic()

    cluster.wait(job)
    print(f"with default settings, the job ended {time.monotonic() - killed:.1f} s after the kill")
    cluster.assert_undisturbed(job)


def test_a_worker_that_wakes_late_changes_no_output(cluster, bucket, data):
    job, sleeper, hold = cluster.start().submit_and_hold(data.debias(), "write", WORKER_WRITES)
    sleeper.freeze()
    cluster.assert_undisturbed(job)
    published = bucket.files(job.out)

    hold.release()
    sleeper.thaw()

    # Once it has run a whole job alone in its one slot, it is through with the old task.
    next(worker for worker in cluster.workers if worker is not sleeper).terminate()
    until(lambda: cluster.workers == [sleeper], "the other worker to leave")
    cluster.assert_undisturbed(cluster.submit(data.debias()))
    assert bucket.files(job.out) == published
    assert cluster.storage.seen(rf"worker-\d+ (PUT|POST|DELETE) {job.out}/") == []


def test_a_worker_that_joins_in_the_middle_of_a_job_takes_a_share(cluster, data):
    hold = cluster.storage.hold(r"PUT .*/tries/fit-", times=1)
    job = cluster.start(workers=1).submit(data.inlp())
    hold.reached()

    newcomer = cluster.start_worker()
    hold.release()

    cluster.assert_undisturbed(job)
    assert newcomer.events("computing a shard")


def test_a_job_without_workers_waits_and_says_so(cluster, data):
    job = cluster.start(workers=0).submit(data.debias())
    cluster.wait_until_stalled(job)

    cluster.start_worker()

    cluster.assert_undisturbed(job)


def test_a_worker_may_start_before_the_coordinator(cluster, data):
    cluster.spawn_worker().expect("cannot reach the coordinator")

    cluster.start_coordinator()

    cluster.assert_undisturbed(cluster.submit(data.debias()))


def test_sigterm_lets_a_worker_finish_its_task(cluster, data):
    job, worker, hold = cluster.start(workers=1).submit_and_hold(data.debias(), "write", WORKER_WRITES)

    worker.terminate()
    worker.expect("draining")
    time.sleep(1.5)
    assert worker.is_alive(), "it left with a task under way"
    hold.release()

    assert worker.exit_status() == 0
    cluster.start_worker()
    cluster.assert_undisturbed(job)
    assert cluster.coordinator.events("a worker drained and left")
    assert cluster.coordinator.events("a worker is lost") + cluster.coordinator.events("submitting shards again") == []
    assert worker.scratch_entries() == 0


def test_a_shard_that_keeps_killing_workers_fails_only_its_job(cluster, data, own_data):
    poison = own_data.part(5)
    deaths = cluster.storage.on(WORKER_READS + poison, lambda request: cluster.named(request.client).kill())
    doomed, bystander = cluster.start().submit(own_data.debias()), cluster.submit(data.inlp())

    def has_ended_with_workers_replaced():
        if len(cluster.workers) < 2:
            cluster.start_worker()
        return cluster.has_ended(doomed)

    until(has_ended_with_workers_replaced, "the job to fail")

    assert poison in cluster.failure(doomed)
    cluster.assert_undisturbed(bystander)
    assert 2 <= len(deaths.hits) <= 6


@pytest.mark.parametrize("reset", [True, False], ids=["connection reset", "connection silent"])
def test_a_lost_reply_from_the_scheduler_hangs_nothing(cluster, data, reset):
    cluster.start_coordinator()
    with closing(EngineProxy(cluster.engine_port, nth=3, reset=reset)) as proxy:
        cluster.start_worker(proxy.port)

        cluster.assert_undisturbed(cluster.submit(data.debias()))

        assert proxy.has_lost_a_reply
