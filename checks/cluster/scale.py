"""Prints what the coordinator and the workers use on large sources, and checks the bytes. Run it by hand:

python checks/cluster/scale.py --rows 1000000 10000000
python checks/cluster/scale.py --places disk --workers 32 --dim 8 --rows 4000000 --part-rows 200 --shard-rows 50
"""

import argparse
import os
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path

from bucket import Bucket, url
from harness import Cluster
from measure import duration
from processes import Traffic, binary, run
from workloads import Workload, digests, shard

# The source is checked, its labelled rows are gathered, and it is rewritten. Passes over those rows are not counted.
PASSES = 3
HEADER = ("Source", "Shards", "Time", "Workers' CPU", "Coordinator's CPU", "for each shard of each pass")
HEADER += ("Bytes that it moves", "Its peak")


@dataclass(frozen=True)
class Place:
    """Where the source, the state and the output are: in a folder, or with none in the bucket."""

    bucket: Bucket
    folder: Path | None

    def url(self, key: str) -> str:
        return str(self.folder / key) if self.folder else url(key)

    def put(self, key: str, content: bytes) -> None:
        if not self.folder:
            return self.bucket.put(key, content)
        (self.folder / key).parent.mkdir(parents=True, exist_ok=True)
        (self.folder / key).write_bytes(content)

    def drain(self, key: str) -> Iterator[tuple[str, bytes]]:
        if not self.folder:
            yield from self.bucket.drain(key)
            return
        top = self.folder / key
        yield from ((str(path.relative_to(top)), path.read_bytes()) for path in top.rglob("*") if path.is_file())
        shutil.rmtree(top)

    def taken(self, key: str) -> dict[str, str]:
        """The digests of an output, which is then removed to make room for the next."""
        return {name: digests({name: content})[name] for name, content in self.drain(key)}


def measure(place: Place, size: int, args: argparse.Namespace) -> list[str]:
    flags = ("--label-column", "label", "--metrics", "none", "--shard-rows", str(args.shard_rows))
    workload = Workload(("debias", place.url("data/rows"), *flags))
    with tempfile.TemporaryDirectory() as folder:
        os.sync()  # The job is not charged for flushing what came before it.
        with closing(Cluster(Path(folder), place.bucket, proxied=False, log="unskew=info")) as cluster:
            cluster.url = place.url
            cluster.flags = []
            cluster.worker_flags = ["--memory", args.memory]
            coordinator = cluster.start(args.workers).coordinator
            idle = [process.cpu_seconds() for process in cluster.processes]
            with Traffic(coordinator) as traffic:
                job = cluster.submit(workload)
                seconds = duration(cluster, job)
            own, *workers = (process.cpu_seconds() - before for process, before in zip(cluster.processes, idle))
            peak = coordinator.peak_megabytes()
            report = cluster.call("GetReport", {"id": job.id})
    print(*(f"{step['name']}: {step['seconds']:.1f} s" for step in report["provenance"]["steps"]), sep=", ")
    written = place.taken(job.out)
    run([binary("unskew"), *workload.args(place.url("alone"))], place.bucket.env())
    assert written == place.taken("alone"), "the workers wrote other bytes than the one process"
    shards = report["source"]["shards"]
    cells = [f"{shards:,}", f"{seconds:.1f} s", f"{sum(workers):.1f} s", f"{own:.2f} s"]
    return [*cells, f"{own / shards / PASSES * 1000:.2f} ms", f"{traffic.bytes / size:.3%}", f"{peak:,.0f} MiB"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--rows", type=int, nargs="+", default=[1_000_000], help="10 M need 45 GB of disk")
    parser.add_argument("--places", nargs="+", choices=["disk", "bucket"], default=["disk", "bucket"])
    parser.add_argument("--dim", type=int, default=300)
    parser.add_argument("--part-rows", type=int, default=50_000, help="rows in each file")
    parser.add_argument("--shard-rows", type=int, default=12_500)
    parser.add_argument("--label-every", type=int, default=1, help="100 labels one row in a hundred")
    parser.add_argument("--workers", type=int, default=2, help="of one thread each")
    parser.add_argument("--memory", default="2GiB", help="of each worker")
    args = parser.parse_args()
    print(f"| {' | '.join(HEADER)} |\n|{'---|' * len(HEADER)}")
    for kind in args.places:
        with tempfile.TemporaryDirectory() as folder, closing(Bucket(Path(folder, "minio"))) as bucket:
            place = Place(bucket, Path(folder) if kind == "disk" else None)
            sizes: list[int] = []
            for rows in sorted(args.rows):
                for number in range(len(sizes), rows // args.part_rows):
                    content = shard(number, args.part_rows, args.dim, label_every=args.label_every)
                    place.put(f"data/rows/part-{number:06}.arrow", content)
                    sizes.append(len(content))
                print(f"| {rows:,}×{args.dim}, {kind} | {' | '.join(measure(place, sum(sizes), args))} |", flush=True)


if __name__ == "__main__":
    main()
