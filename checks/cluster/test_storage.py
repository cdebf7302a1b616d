"""Faults of storage that pass are retried. Those that stay fail one job, with the object's name."""

import time
from collections import Counter

import pytest
from harness import WORKER_READS, WORKER_WRITES
from storage_proxy import Refusal
from workloads import shard

DATA_REQUESTS = [
    WORKER_READS + "data/",
    WORKER_READS + ".*/scratch/",
    WORKER_WRITES + ".*/scratch/",
    r"coordinator-\d+ GET $",  # A listing.
    "PUT .*/out/.*/part-",
    "PUT .*/out/.*/report.json",
]
# These writes are conditional, so a client does not repeat them as readily.
RECORD_REQUESTS = {"submission": "PUT .*/submitted.json", "step": "PUT .*/steps/", "end": "PUT .*/ended.json"}


@pytest.mark.parametrize(
    "refusal",
    [Refusal(500, "InternalError"), Refusal(503, "SlowDown"), Refusal(502, "BadGateway", after_forwarding=True)],
    ids=["500", "503 SlowDown", "502 after the write"],
)
def test_server_errors_are_retried(cluster, data, refusal):
    cluster.start()
    rules = [
        cluster.storage.on(pattern, lambda _: refusal, times=2)
        for pattern in [*DATA_REQUESTS, *RECORD_REQUESTS.values()]
    ]

    cluster.assert_undisturbed(cluster.submit(data.debias()))

    assert [rule.pattern for rule in rules if not rule.hits] == []


@pytest.mark.parametrize(
    "patterns",
    [DATA_REQUESTS, *([pattern] for pattern in RECORD_REQUESTS.values())],
    ids=["data", *RECORD_REQUESTS],
)
def test_time_outs_are_retried(cluster, data, patterns):
    cluster.env["AWS_TIMEOUT"] = "2s"
    cluster.start()
    holds = [cluster.storage.hold(pattern, times=1) for pattern in patterns]

    cluster.assert_undisturbed(cluster.submit(data.debias()))

    assert [hold.rule.pattern for hold in holds if not hold.rule.hits] == []


@pytest.mark.parametrize("place", ["output", "scratch"])
def test_a_full_disk_fails_only_its_job(cluster, data, place):
    start_of_write = cluster.storage.hold(r"PUT .*/tries/write\.", times=1)
    doomed = cluster.start().submit(data.debias())
    start_of_write.reached()
    full = f"{doomed.out}/mp/embeddings/part-05" if place == "output" else f"{doomed.id}/scratch/"
    refused = cluster.storage.on(f"PUT .*{full}", lambda _: Refusal(507, "XMinioStorageFull"))
    start = time.monotonic()
    start_of_write.release()

    bystander = cluster.submit(data.debias("tmp"))

    error = cluster.failure(doomed)
    print(f"the job failed after {time.monotonic() - start:.1f} s and {len(refused.hits)} refusals: {error}")
    assert any(request.key in error for request in refused.hits), error
    cluster.assert_undisturbed(bystander)


@pytest.mark.parametrize("damage", ["removed", "replaced"])
def test_a_shard_that_changes_during_a_job_fails_only_that_job(cluster, bucket, data, own_data, damage):
    part = own_data.part(5)
    doomed, _, hold = cluster.start().submit_and_hold(own_data.debias(), "read", WORKER_READS + part)
    bystander = cluster.submit(data.debias())

    if damage == "removed":
        bucket.remove(part)
    else:
        bucket.put(part, shard(5, seed=1))
    hold.release()

    assert part in cluster.failure(doomed)
    cluster.assert_undisturbed(bystander)


def test_a_source_replaced_between_fitting_and_writing_is_never_a_mixture(cluster, bucket, own_data):
    job, _, hold = cluster.start(workers=1).submit_and_hold(own_data.debias(), "fit-mp", "PUT .*/steps/fit-mp")
    # The worker that has the old rows cached leaves.
    (worker,) = cluster.workers
    worker.terminate()
    worker.exit_status()
    cluster.start_worker()

    bucket.put(own_data.part(5), shard(5, seed=1))
    hold.release()

    assert own_data.part(5) in cluster.failure(job)


@pytest.mark.parametrize(
    "corrupt",
    [
        lambda good: good[: len(good) // 2],
        lambda good: good[:8] + b"\xff" * (len(good) // 2) + good[8 + len(good) // 2 :],
    ],
    ids=["cut short", "overwritten"],
)
def test_a_corrupt_shard_fails_only_its_job(cluster, bucket, data, own_data, corrupt):
    bucket.put(own_data.part(5), corrupt(shard(5)))

    doomed, bystander = cluster.start().submit(own_data.debias()), cluster.submit(data.debias())

    assert own_data.part(5) in cluster.failure(doomed)
    assert cluster.get(doomed)["error"]["badInput"]
    cluster.assert_undisturbed(bystander)
    assert len(cluster.workers) == 2


@pytest.mark.parametrize("method", ["inlp", "tmp"])
def test_an_iterative_fit_reads_each_shard_at_most_once_per_worker(cluster, data, method):
    job = cluster.start().submit(data.inlp() if method == "inlp" else data.debias(method))
    cluster.assert_undisturbed(job)

    requests = cluster.storage.seen("")
    start, end = (requests.index(cluster.storage.seen(f"PUT .*/{kind}/fit-")[0]) for kind in ("tries", "steps"))
    in_the_fit = [read for read in requests[start:end] if read.method == "GET" and read.client.startswith("worker")]
    # A request has the worker, the object and the range.
    assert [read for read, count in Counter(in_the_fit).items() if count > 1] == []
    assert len({read.key for read in in_the_fit}) >= 8
    assert [read for read in in_the_fit if read.key.startswith(data.folder)] == [], "the fit read the source again"
