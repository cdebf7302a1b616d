"""Prints what a cluster costs and gains. Run it by hand on a quiet machine, with release binaries:

UNSKEW_BIN=target/release python checks/cluster/measure.py
"""

import argparse
import json
import statistics
import tempfile
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager
from datetime import datetime
from pathlib import Path

from bucket import Bucket
from harness import WORKER_WRITES, Cluster, Job
from processes import Json, binary, run
from workloads import Dataset, shard


@contextmanager
def running(bucket: Bucket, workers: int, *, proxied: bool = False, log: str = "unskew=info") -> Iterator[Cluster]:
    """A cluster with default settings."""
    with (
        tempfile.TemporaryDirectory() as folder,
        closing(Cluster(Path(folder), bucket, proxied=proxied, log=log)) as cluster,
    ):
        cluster.flags = []
        yield cluster.start(workers)


def duration(cluster: Cluster, job: Job) -> float:
    """Seconds from acceptance to success, by the coordinator's clock."""
    ended = cluster.wait(job, timeout=1800)
    assert ended["state"] == "JOB_STATE_SUCCEEDED", ended.get("error")
    return (datetime.fromisoformat(ended["endTime"]) - datetime.fromisoformat(ended["createTime"])).total_seconds()


def fit_seconds(report: Json) -> float:
    return float(next(step["seconds"] for step in report["provenance"]["steps"] if step["name"].startswith("fit")))


def small_pass(bucket: Bucket, data: Dataset, repeats: int) -> None:
    workload = data.inlp(rounds=5)

    def fit_on(cluster: Cluster) -> float:
        job = cluster.submit(workload)
        duration(cluster, job)
        return fit_seconds(cluster.call("GetReport", {"id": job.id}))

    def fit_here() -> float:
        with tempfile.TemporaryDirectory() as folder:
            run([binary("unskew"), *workload.args(f"{folder}/out"), "--threads", 2], bucket.env())
            return fit_seconds(json.loads(Path(folder, "out", "report.json").read_text()))

    def passes_of_the_fit() -> int:
        with running(bucket, 1, proxied=True, log="unskew=debug") as cluster:
            start, end = (cluster.storage.hold(f"PUT .*/{kind}/fit-") for kind in ("tries", "steps"))
            cluster.submit(workload)
            start.reached()
            before = cluster.shards_computed()
            start.release()
            end.reached()
            # Every pass has one shard 0.
            return sum(event["shard"] == 0 for event in cluster.workers[0].events("computing a shard")[before:])

    count, here = passes_of_the_fit(), statistics.median(fit_here() for _ in range(repeats))
    with running(bucket, 2) as cluster:
        there = statistics.median(fit_on(cluster) for _ in range(repeats))
    print(
        f"small pass: {(there - here) / count * 1000:.1f} ms beyond its arithmetic "
        f"({count} passes of INLP: {there:.2f} s on two workers, {here:.2f} s on two threads)"
    )


def idle(bucket: Bucket, data: Dataset, seconds: float) -> None:
    with running(bucket, 2) as cluster:
        duration(cluster, cluster.submit(data.debias()))
        time.sleep(2)
        before = [process.cpu_seconds() for process in cluster.processes]
        time.sleep(seconds)
        for process, start in zip(cluster.processes, before, strict=True):
            print(f"idle {process.name}: {(process.cpu_seconds() - start) / seconds:.2%} of a core")


def killed_worker(bucket: Bucket, data: Dataset) -> None:
    with running(bucket, 2, proxied=True) as cluster:
        undisturbed = duration(cluster, cluster.submit(data.debias()))
        job, worker, _ = cluster.submit_and_hold(data.debias(), "write", WORKER_WRITES)
        worker.kill()
        print(f"killed worker: the job is {duration(cluster, job) - undisturbed:.1f} s late")


def speed_up(bucket: Bucket, rows: int, queries: int, repeats: int) -> None:
    shards, dim = 16, 300
    bucket.put("data/queries.arrow", shard(0, queries, dim, seed=1))
    workload = Dataset.create(bucket, "large", shards, rows // shards, dim).neighbours("data/queries.arrow")

    def seconds(workers: int) -> float:
        # A new cluster each time, so that no run finds the shards cached.
        with running(bucket, workers) as cluster:
            return duration(cluster, cluster.submit(workload))

    one, two = (statistics.median(seconds(workers) for _ in range(repeats)) for workers in (1, 2))
    print(f"kNN of {queries:,} in {rows:,}×{dim}: {one:.1f} s on one worker, {two:.1f} s on two, {one / two:.2f}×")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--repeats", type=int, default=3, help="runs of which the median is taken")
    parser.add_argument("--idle-seconds", type=float, default=30)
    parser.add_argument("--rows", type=int, default=160_000, help="rows that the kNN job searches")
    parser.add_argument("--queries", type=int, default=16_000, help="queries of the kNN job")
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder, closing(Bucket(Path(folder))) as bucket:
        data = Dataset.create(bucket, "small")
        small_pass(bucket, data, args.repeats)
        idle(bucket, data, args.idle_seconds)
        killed_worker(bucket, data)
        speed_up(bucket, args.rows, args.queries, args.repeats)


if __name__ == "__main__":
    main()
