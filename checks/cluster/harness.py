"""A coordinator and workers as real processes, driven with real grpcurl."""

import itertools
import json
import subprocess
import uuid
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from bucket import Bucket, free_port, tool, url
from processes import PATIENCE, Json, Process, binary, run, until
from storage_proxy import Hold, StorageProxy
from workloads import Workload, digests

SHORTEST_WORKER_TIMEOUT = 7
WORKER_READS = r"worker-\d+ GET "
WORKER_WRITES = r"worker-\d+ PUT "


@dataclass(frozen=True)
class Job:
    id: str
    workload: Workload
    out: str


class Cluster:
    """Its state and outputs are under a prefix of its own. With `proxied`, processes reach them through `storage`."""

    def __init__(self, folder: Path, bucket: Bucket, *, proxied: bool = True, log: str = "unskew=debug") -> None:
        self.bucket, self.storage = bucket, StorageProxy(bucket.port)
        self.prefix = uuid.uuid4().hex[:8]
        self.state = f"{self.prefix}/state"
        self.processes: list[Process] = []
        self.env = {"UNSKEW_LOG": log, "UNSKEW_LOG_FORMAT": "json"}
        self.flags: list[str] = ["--worker-timeout", f"{SHORTEST_WORKER_TIMEOUT}s"]
        self.worker_flags: list[str] = []
        self.url = url
        self._folder, self._proxied, self._numbers = folder, proxied, itertools.count()
        self.choose_ports()

    def choose_ports(self) -> None:
        """For the next coordinator and the workers after it. Otherwise it takes the place of the last."""
        self.api_port, self.engine_port = free_port(), free_port()

    def _spawn(self, role: str, flags: list[str]) -> Process:
        name = f"{role}-{len(self.processes)}"
        env = self.env | self.bucket.env(self.storage.port_for(name) if self._proxied else None)
        self.processes.append(process := Process(self._folder / name, [binary(f"unskew-{role}"), *flags], env))
        return process

    def spawn_coordinator(self) -> Process:
        addresses = ["--listen", f"127.0.0.1:{self.api_port}", "--engine-listen", f"127.0.0.1:{self.engine_port}"]
        access = ["--state", self.url(self.state), "--allow", self.url("data"), self.url(f"{self.prefix}/out")]
        return self._spawn("coordinator", addresses + access + self.flags)

    def start_coordinator(self) -> Process:
        coordinator = self.spawn_coordinator()
        coordinator.expect("listening")
        return coordinator

    def spawn_worker(self, engine_port: int | None = None) -> Process:
        engine = f"http://127.0.0.1:{engine_port or self.engine_port}"
        return self._spawn("worker", ["--coordinator", engine, "--threads", "1", *self.worker_flags])

    def start_worker(self, engine_port: int | None = None) -> Process:
        worker = self.spawn_worker(engine_port)
        worker.expect("joined the coordinator")
        return worker

    def start(self, workers: int = 2) -> "Cluster":
        self.start_coordinator()
        for worker in [self.spawn_worker() for _ in range(workers)]:
            worker.expect("joined the coordinator")
        return self

    def close(self) -> None:
        for process in self.processes:
            process.kill()
        self.storage.close()

    @property
    def coordinator(self) -> Process:
        """The newest, alive or not."""
        return [process for process in self.processes if process.name.startswith("coordinator")][-1]

    @property
    def workers(self) -> list[Process]:
        """Those that are alive."""
        return [process for process in self.processes if process.name.startswith("worker") and process.is_alive()]

    def named(self, name: str) -> Process:
        return next(process for process in self.processes if process.name == name)

    def shards_computed(self) -> int:
        return sum(len(process.events("computing a shard")) for process in self.processes)

    def _grpcurl(self, method: str, *flags: str) -> list[str]:
        address = f"127.0.0.1:{self.api_port}"
        return [tool("grpcurl"), "-plaintext", *flags, "-d", "@", address, f"unskew.v1.Jobs/{method}"]

    def call(self, method: str, request: Mapping[str, object]) -> Json:
        return dict(json.loads(run(self._grpcurl(method), {}, json.dumps(request))))

    def new_out(self) -> str:
        return f"{self.prefix}/out/{next(self._numbers)}"

    def submit(self, workload: Workload, out: str | None = None) -> Job:
        out = out or self.new_out()
        request = run([binary("unskew"), *workload.args(self.url(out)), "--print-job"], self.bucket.env())
        return Job(self.call("SubmitJob", json.loads(request))["id"], workload, out)

    def submit_and_hold(self, workload: Workload, step: str, pattern: str) -> tuple[Job, Process, Hold]:
        """Runs a job until a process makes a request like `pattern` in `step`. The request waits for the hold."""
        start_of_step = self.storage.hold(rf"PUT .*/tries/{step}\.", times=1)
        job = self.submit(workload)
        start_of_step.reached()
        hold = self.storage.hold(pattern, times=1)
        start_of_step.release()
        return job, self.named(hold.reached().client), hold

    def until_held_by_every_worker(self, hold: Hold) -> None:
        until(lambda: len({hit.client for hit in hold.rule.hits}) == len(self.workers), "every worker to be held")

    def get(self, job: Job) -> Json:
        return self.call("GetJob", {"id": job.id})

    def wait(self, job: Job, timeout: float = PATIENCE) -> Json:
        """The job as it ended."""
        watch = self._grpcurl("WatchJob", "-max-time", str(timeout))
        subprocess.run(watch, input=json.dumps({"id": job.id}).encode(), env={}, capture_output=True, check=False)
        ended = self.get(job)
        assert "endTime" in ended, f"the job has not ended within {timeout:.0f} s: {ended.get('progress')}"
        return ended

    def assert_undisturbed(self, job: Job) -> None:
        """Waits for the job, which must write what one thread writes with no cluster and no faults."""
        ended = self.wait(job)
        assert ended["state"] == "JOB_STATE_SUCCEEDED", ended.get("error")
        assert digests(self.bucket.files(job.out)) == job.workload.expected(self.bucket)

    def failure(self, job: Job, timeout: float = PATIENCE) -> str:
        """Waits for the job, which must fail and leave nothing, and returns its error."""
        ended = self.wait(job, timeout)
        assert ended["state"] == "JOB_STATE_FAILED", ended["state"]
        assert self.bucket.keys(f"{job.out}/") == []
        return str(ended["error"]["message"])

    def has_ended(self, job: Job) -> bool:
        """By the records, so it needs no coordinator."""
        return bool(self.storage.seen(f"PUT .*/{job.id}/ended.json"))

    def wait_until_stalled(self, job: Job) -> None:
        until(lambda: self.get(job).get("progress", {}).get("waitingForWorkers"), "the job to say that it is waiting")
