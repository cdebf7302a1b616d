"""Only descriptions of rows pass through the coordinator."""

from contextlib import closing

import pytest
from bucket import url
from harness import WORKER_WRITES, Cluster
from processes import Traffic, until
from workloads import Dataset, Workload


@pytest.mark.parametrize("flags", [(), ("--output-format", "parquet")], ids=["a folder", "one file"])
def test_the_coordinator_moves_under_2_percent_of_a_labelled_source(tmp_path, bucket, flags):
    # Scheduling any job takes about 0.9 MB, and more the longer it is polled, so the source must dwarf that.
    shards, rows, dim = 18, 8000, 256
    workload = Dataset.create(bucket, "wide", shards, rows, dim).debias("mp", *flags, metrics="none")
    with closing(Cluster(tmp_path, bucket, proxied=False, log="unskew=info")) as cluster:
        with Traffic(cluster.start().coordinator) as traffic:
            job = cluster.submit(workload)
            cluster.wait(job)
        cluster.assert_undisturbed(job)
    assert 0 < traffic.bytes < 0.02 * shards * rows * dim * 4


def test_the_coordinator_reads_no_texts(cluster, bucket):
    texts = f"data/{cluster.prefix}/texts.txt"
    bucket.put(texts, b"he walks home\nshe walks out\n" * 200)
    train = Workload(("glove", "train", url(texts), "--epochs", "1", "--min-count", "1"))

    cluster.assert_undisturbed(cluster.start().submit(train))

    assert {request.client.partition("-")[0] for request in cluster.storage.seen(f"GET {texts}")} == {"worker"}


def test_a_late_worker_cannot_change_a_file_that_is_one_upload(cluster, bucket):
    # A file of more than 64 MiB is uploaded in parts, under its final name.
    workload = Dataset.create(bucket, "over-64-mib", 5, 3600, 1024).debias(
        "mp", "--output-format", "npy", metrics="none"
    )
    job, sleeper, hold = cluster.start().submit_and_hold(workload, "write", WORKER_WRITES + ".*/out/")
    sleeper.freeze()
    cluster.assert_undisturbed(job)
    published = bucket.files(job.out)

    hold.release()
    sleeper.thaw()
    sleeper.terminate()

    until(lambda: not sleeper.is_alive(), "the late worker to finish and leave")
    assert bucket.files(job.out) == published
