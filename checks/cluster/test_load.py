"""Many small jobs at once all end, and leave the processes as they found them."""

import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

from bucket import url
from harness import Cluster
from processes import binary, run, until
from workloads import Dataset, digests

# The coordinator's memory takes up to 80 jobs to level off.
CLIENTS, JOBS, WARM_UP_JOBS = 20, 200, 100
# The allocator and the pools of connections keep a little. A leak of one file a job would be far above this.
SPARE_MEGABYTES, SPARE_FILES = 24, 12


def test_200_jobs_from_20_clients_end_once_each_and_leak_nothing(tmp_path, bucket):
    workload = Dataset.create(bucket, "small", shards=2, rows=200).debias(metrics="none")
    with closing(Cluster(tmp_path, bucket, proxied=False, log="unskew=info")) as cluster:
        coordinator = cluster.start().coordinator
        empty_scratch = [worker.scratch_entries() for worker in cluster.workers]

        def client(out):
            address = f"http://127.0.0.1:{cluster.api_port}"
            run([binary("unskew"), *workload.args(url(out)), "--coordinator", address], bucket.env())

        def run_jobs(count):
            outs = [cluster.new_out() for _ in range(count)]
            with ThreadPoolExecutor(CLIENTS) as clients:
                list(clients.map(client, outs))
            return outs

        def usage():
            return {each.name: (round(each.heap_megabytes()), each.open_files()) for each in cluster.processes}

        def scratch_is_empty():
            return [worker.scratch_entries() for worker in cluster.workers] == empty_scratch

        run_jobs(WARM_UP_JOBS)
        until(scratch_is_empty, "the workers' scratch folders to empty", timeout=30)
        before, start = usage(), time.monotonic()

        outs = run_jobs(JOBS)

        print(f"{JOBS} jobs took {time.monotonic() - start:.0f} s")
        jobs = cluster.call("ListJobs", {"pageSize": 500})["jobs"]
        assert Counter(job["state"] for job in jobs) == {"JOB_STATE_SUCCEEDED": WARM_UP_JOBS + JOBS}
        for message in ("started a job", "a job ended"):
            assert sorted(event["job"] for event in coordinator.events(message)) == sorted(job["id"] for job in jobs)
        assert [out for out in outs if digests(bucket.files(out)) != workload.expected(bucket)] == []

        until(scratch_is_empty, "the workers' scratch folders to empty", timeout=30)
        until(lambda: not bucket.keys(f"{cluster.state}/work/"), "the jobs' scratch to be removed", timeout=30)
        after = usage()
        print(f"megabytes and open files: {before} before, {after} after")
        assert after[coordinator.name][0] <= before[coordinator.name][0] + SPARE_MEGABYTES
        assert [name for name in after if after[name][1] > before[name][1] + SPARE_FILES] == []
