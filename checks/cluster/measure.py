"""Prints what a cluster costs and gains. Run it by hand on a quiet machine, with release binaries:

UNSKEW_BIN=target/release python checks/cluster/measure.py
"""

import argparse
import json
import statistics
import tempfile
import threading
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from datetime import datetime
from pathlib import Path

from bucket import Bucket, url
from harness import WORKER_WRITES, Cluster, Job
from processes import Json, Process, binary, run, until
from workloads import Dataset, Workload, shard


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


def beside_a_long_job(bucket: Bucket, repeats: int) -> None:
    bucket.put("data/many-queries.arrow", shard(0, 100_000, 256, seed=1))
    long = Dataset.create(bucket, "searched", 25, 16_000, 256).neighbours("data/many-queries.arrow")
    small = Dataset.create(bucket, "tiny", 1, 2000, 32)
    default = Workload(("debias", url(small.part(0)), "--label-column", "label"))
    with running(bucket, 2) as cluster:
        alone = [duration(cluster, cluster.submit(default)) for _ in range(repeats)]
        job = cluster.submit(long)
        until(lambda: cluster.get(job).get("progress", {}).get("step") == "write", "the search to begin")
        time.sleep(3)
        beside = [duration(cluster, cluster.submit(default)) for _ in range(repeats)]
        assert "endTime" not in cluster.get(job), "the long job ended too soon"
    print(
        f"a default job of 2,000×32: {statistics.median(alone):.1f} s alone, {max(beside):.1f} s at most beside a long one"
    )


def stopped_worker(bucket: Bucket, repeats: int) -> None:
    bucket.put("data/some-queries.arrow", shard(0, 8000, 300, seed=1))
    data = Dataset.create(bucket, "medium", 16, 8000, 300)

    def stutter(worker: Process, has_ended: threading.Event) -> None:
        while not has_ended.wait(0.2):
            worker.freeze()
            has_ended.wait(0.8)
            worker.thaw()

    def seconds(workload: Workload, workers: int) -> float:
        has_ended = threading.Event()
        with running(bucket, workers) as cluster, ThreadPoolExecutor() as threads:
            for worker in cluster.workers[1:]:
                threads.submit(stutter, worker, has_ended)
            try:
                return duration(cluster, cluster.submit(workload))
            finally:
                has_ended.set()

    for name, workload in {"kNN": data.neighbours("data/some-queries.arrow"), "INLP": data.inlp(rounds=5)}.items():
        alone, both = map(
            statistics.median, zip(*([seconds(workload, count) for count in (1, 2)] for _ in range(repeats)))
        )
        print(f"{name}: {alone:.1f} s on one worker, {both:.1f} s with another that is stopped 0.8 s of each second")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("parts", nargs="*", help="of pass, idle, killed, speed-up, beside and stopped (default: all)")
    parser.add_argument("--repeats", type=int, default=3, help="runs of which the median is taken")
    parser.add_argument("--idle-seconds", type=float, default=30)
    parser.add_argument("--rows", type=int, default=160_000, help="rows that the kNN job searches")
    parser.add_argument("--queries", type=int, default=16_000, help="queries of the kNN job")
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder, closing(Bucket(Path(folder))) as bucket:
        data = Dataset.create(bucket, "small")
        parts = {
            "pass": lambda: small_pass(bucket, data, args.repeats),
            "idle": lambda: idle(bucket, data, args.idle_seconds),
            "killed": lambda: killed_worker(bucket, data),
            "speed-up": lambda: speed_up(bucket, args.rows, args.queries, args.repeats),
            "beside": lambda: beside_a_long_job(bucket, args.repeats),
            "stopped": lambda: stopped_worker(bucket, args.repeats),
        }
        for name in args.parts or parts:
            parts[name]()


if __name__ == "__main__":
    main()
