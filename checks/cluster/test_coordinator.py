"""The coordinator dies or is replaced, and no accepted job is lost."""

import pytest
from harness import WORKER_WRITES
from processes import until


def steps_begun(cluster, coordinator):
    requests = cluster.storage.seen(f"{coordinator.name} PUT .*/tries/")
    return [request.key.rpartition("/")[2].partition(".")[0] for request in requests]


def passes_computed(cluster):
    return {worker: [event["pass"] for event in worker.events("computing a shard")] for worker in cluster.workers}


def test_a_restart_skips_the_steps_that_were_finished(cluster, data):
    job, _, hold = cluster.start().submit_and_hold(data.inlp(), "write", WORKER_WRITES)
    first = cluster.coordinator
    first.kill()
    before = passes_computed(cluster)
    hold.release()

    second = cluster.start_coordinator()

    cluster.assert_undisturbed(job)
    assert {"read", "label", "fit-inlp", "write"} <= set(steps_begun(cluster, first))
    assert steps_begun(cluster, second) == ["write"]
    since = {name for worker, names in passes_computed(cluster).items() for name in names[len(before[worker]) :]}
    assert len(since) == 1, f"more than the pass that writes was computed: {since}"


@pytest.mark.parametrize(
    "moment",
    ["PUT .*/out/.*/part-05", "PUT .*/out/.*/report.json", "PUT .*/steps/write", "PUT .*/jobs/.*/report.json"],
    ids=["half published", "at the report", "published", "at the end"],
)
def test_a_kill_while_publishing_loses_nothing(cluster, data, moment):
    job, coordinator, _ = cluster.start().submit_and_hold(data.debias(), "write", moment)

    coordinator.kill()
    cluster.start_coordinator()

    cluster.assert_undisturbed(job)


def test_a_second_coordinator_fences_the_first(cluster, data):
    job, _, _ = cluster.start(workers=1).submit_and_hold(data.debias(), "label", WORKER_WRITES)
    first = cluster.coordinator

    cluster.choose_ports()
    cluster.start(workers=1)

    assert first.exit_status() == 1
    assert first.events("another coordinator has taken over")
    cluster.assert_undisturbed(job)


def test_a_fenced_coordinator_that_wakes_late_changes_no_output(cluster, bucket, data):
    job, first, hold = cluster.start(workers=1).submit_and_hold(data.debias(), "write", "PUT .*/out/.*/part-05")
    first.freeze()
    cluster.choose_ports()
    cluster.start(workers=1).assert_undisturbed(job)
    published = bucket.files(job.out)

    hold.release()
    first.thaw()

    assert first.exit_status() == 1
    assert bucket.files(job.out) == published


def test_a_step_that_keeps_killing_the_coordinator_fails_only_its_job(cluster, bucket, data):
    poison = f"data/{cluster.prefix}/queries.txt"
    bucket.put(poison, b"w1\nw2\n")
    # The bystander is in the middle of a step at the first death, so it is a suspect too.
    bystander, _, _ = cluster.start().submit_and_hold(data.inlp(), "fit-inlp", "PUT .*/steps/fit-inlp")
    deaths = cluster.storage.on(rf"coordinator-\d+ GET {poison}", lambda request: cluster.named(request.client).kill())
    doomed = cluster.submit(data.neighbours(poison))

    def has_ended_with_restarts():
        if not cluster.coordinator.is_alive():
            cluster.spawn_coordinator()
        return cluster.has_ended(doomed)

    until(has_ended_with_restarts, "the job to fail")

    cluster.coordinator.expect("listening")
    cluster.assert_undisturbed(bystander)
    assert "read queries" in cluster.failure(doomed)
    assert len(deaths.hits) == 5


def test_a_step_that_keeps_having_the_coordinator_evicted_fails_in_the_end(cluster, bucket, data):
    poison = f"data/{cluster.prefix}/queries.txt"
    bucket.put(poison, b"w1\nw2\n")

    def evict(request):
        cluster.named(request.client).terminate()
        cluster.named(request.client).exit_status()

    evictions = cluster.storage.on(rf"coordinator-\d+ GET {poison}", evict)
    doomed = cluster.start().submit(data.neighbours(poison))

    def has_ended_with_restarts():
        if not cluster.coordinator.is_alive():
            cluster.spawn_coordinator()
        return cluster.has_ended(doomed)

    until(has_ended_with_restarts, "the job to fail")

    cluster.coordinator.expect("listening")
    assert "read queries" in cluster.failure(doomed)
    assert len(evictions.hits) == 10
