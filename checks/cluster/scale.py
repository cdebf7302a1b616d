"""Prints how time and memory grow with the rows, through MinIO, in one process and on two workers. Run it by hand:

UNSKEW_BIN=target/release python checks/cluster/scale.py
"""

import argparse
import os
import tempfile
import time
from contextlib import closing, suppress
from pathlib import Path

from bucket import Bucket, url
from harness import Cluster
from measure import duration
from processes import Process, binary, run
from workloads import Dataset, Workload, digests, shard

DIM, LABEL_EVERY = 300, 100
HEADER = ("Source", "One process", "Its peak", "Two workers", "Worker's peak", "Coordinator's peak")
HEADER += ("Shards", "Workers' CPU", "Coordinator's CPU")


def taken(bucket: Bucket, out: str) -> dict[str, str]:
    """The digests of an output, which is then removed to make room for the next."""
    return {name: digests({name: content})[name] for name, content in bucket.drain(out)}


def in_one_process(bucket: Bucket, workload: Workload, folder: Path, env: dict[str, str]) -> tuple[float, float]:
    """Seconds, and megabytes at the peak."""
    command, start, peak = [binary("unskew"), *workload.args(url("alone")), "--threads", 2], time.monotonic(), 0.0
    process = Process(folder / "alone", command, bucket.env() | env)
    while process.is_alive():
        with suppress(IndexError):  # It has just exited.
            peak = process.peak_megabytes()
        time.sleep(0.01)
    assert process.exit_status() == 0, process.log.read_text()
    return time.monotonic() - start, peak


def compare(bucket: Bucket, name: str, workload: Workload, env: dict[str, str], allow: list[str]) -> None:
    with tempfile.TemporaryDirectory() as folder:
        os.sync()  # Neither run is charged for flushing what came before it.
        alone, alone_peak = in_one_process(bucket, workload, Path(folder), env)
        expected = taken(bucket, "alone")
        os.sync()
        with closing(Cluster(Path(folder), bucket, proxied=False, log="unskew=info")) as cluster:
            cluster.flags = allow
            cluster.env |= env
            job = cluster.start().submit(workload)
            seconds = duration(cluster, job)
            workers, coordinator = cluster.workers, cluster.coordinator
            peaks = (max(worker.peak_megabytes() for worker in workers), coordinator.peak_megabytes())
            cpu = (sum(worker.cpu_seconds() for worker in workers), coordinator.cpu_seconds())
            shards = cluster.call("GetReport", {"id": job.id})["source"]["shards"]
    assert taken(bucket, job.out) == expected, "the workers wrote other bytes than the one process"
    cells = [name, f"{alone:.1f} s", f"{alone_peak:,.0f} MiB", f"{seconds:.1f} s"]
    cells += [*(f"{peak:,.0f} MiB" for peak in peaks), str(shards), *(f"{used:.1f} s" for used in cpu)]
    print(f"| {' | '.join(cells)} |", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--rows", type=int, nargs="*", default=[1_000_000, 10_000_000], help="10 M need 40 GB of disk")
    parser.add_argument("--models", nargs="*", default=["hf://FacebookAI/xlm-roberta-base"], metavar="hf://OWNER/MODEL")
    parser.add_argument("--part-rows", type=int, default=50_000, help="rows in each file; 12500 are one shard")
    args = parser.parse_args()
    print(f"| {' | '.join(HEADER)} |\n|{'---|' * len(HEADER)}")
    with tempfile.TemporaryDirectory() as folder, closing(Bucket(Path(folder))) as bucket:
        data = Dataset("data/rows")
        for parts in sorted(rows // args.part_rows for rows in args.rows):
            for number in range(len(bucket.keys(data.folder)), parts):
                bucket.put(data.part(number), shard(number, args.part_rows, DIM, label_every=LABEL_EVERY))
            compare(bucket, f"{parts * args.part_rows:,}×{DIM}", data.debias(metrics="none"), {}, [])
        hub = {"HF_HOME": os.environ.get("HF_HOME", str(Path.home() / ".cache/huggingface"))}
        for model in args.models:
            run([binary("unskew"), "inspect", model], hub)  # The download is not timed.
            compare(bucket, f"`{model}`", Workload(("debias", model, "--metrics", "none")), hub, ["--allow", model])


if __name__ == "__main__":
    main()
