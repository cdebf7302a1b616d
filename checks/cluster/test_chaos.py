"""Seeded kills and freezes while jobs run. UNSKEW_CHAOS_FAULTS says how many, and UNSKEW_CHAOS_SEED which."""

import itertools
import os
import random
import time
from collections import Counter

from harness import SHORTEST_WORKER_TIMEOUT, Cluster, Job
from processes import until
from storage_proxy import Hold
from workloads import SHARDS, Workload

FAULTS = int(os.environ.get("UNSKEW_CHAOS_FAULTS", "7"))
SEED = int(os.environ.get("UNSKEW_CHAOS_SEED", "0"))
# Five deaths in one step fail a job by design, so after this many faults every job gets to finish a step.
FAULTS_A_STEP = 3
KINDS = list(itertools.product(["worker", "coordinator"], ["kill", "short freeze", "long freeze"]))
KINDS += [("coordinator", "kill in a commit")]


class Jobs:
    """Keeps one job of each workload under way."""

    def __init__(self, cluster: Cluster, workloads: list[Workload]) -> None:
        self.cluster, self.workloads = cluster, workloads
        self.all: list[Job] = []

    def unfinished(self) -> list[Job]:
        ended = {request.key.split("/")[-2] for request in self.cluster.storage.seen(r"PUT .*/ended\.json")}
        return [job for job in self.all if job.id not in ended]

    def top_up(self) -> None:
        busy = {job.workload for job in self.unfinished()}
        self.all += [self.cluster.submit(workload) for workload in self.workloads if workload not in busy]

    def let_compute(self, shards: int) -> None:
        """Returns with jobs under way."""
        target = self.cluster.shards_computed() + shards

        def has_computed() -> bool:
            self.top_up()
            return self.cluster.shards_computed() >= target

        until(has_computed, f"{shards} more shards to be computed")

    def hold_a_commit(self, part: int) -> Hold:
        """Returns once a job is half published."""
        hold = self.cluster.storage.hold(rf"coordinator-\d+ PUT .*/out/.*/part-{part:02}", times=1)
        until(lambda: self.top_up() or hold.rule.hits, "a job to publish its parts")
        return hold

    def _steps(self, job: Job) -> set[str]:
        return {request.key for request in self.cluster.storage.seen(f"PUT .*/{job.id}/.*/steps/")}

    def let_each_finish_a_step(self) -> None:
        before = {job: self._steps(job) for job in self.unfinished()}
        until(lambda: all(self._steps(job) != before[job] for job in self.unfinished()), "each job to finish a step")


def inject(cluster: Cluster, role: str, fault: str, chance: random.Random) -> None:
    victim = cluster.coordinator if role == "coordinator" else chance.choice(cluster.workers)
    print(f"{fault}: {victim.name}", flush=True)
    if fault.startswith("kill"):
        victim.kill()
        (cluster.start_coordinator if role == "coordinator" else cluster.start_worker)()
        return
    victim.freeze()
    time.sleep(chance.uniform(0.2, 2) + (SHORTEST_WORKER_TIMEOUT if fault == "long freeze" else 0))
    victim.thaw()


def test_every_job_ends_with_the_bytes_of_an_undisturbed_run(cluster, data):
    chance = random.Random(SEED)
    # Dealt from shuffled decks, so that seven faults already cover every kind.
    faults = [kind for _ in range(0, FAULTS, len(KINDS)) for kind in chance.sample(KINDS, len(KINDS))][:FAULTS]
    jobs = Jobs(cluster.start(), [data.debias("mp"), data.debias("tmp"), data.inlp(), data.neighbours(data.part(0))])

    for number, (role, fault) in enumerate(faults, 1):
        jobs.let_compute(chance.randint(1, 300))
        hold = jobs.hold_a_commit(chance.randrange(SHARDS)) if fault == "kill in a commit" else None
        inject(cluster, role, fault, chance)
        if hold:
            # The dead coordinator's request lands late.
            hold.release()
        if number % FAULTS_A_STEP == 0:
            jobs.let_each_finish_a_step()

    for job in jobs.all:
        cluster.assert_undisturbed(job)
    assert cluster.coordinator.is_alive() and len(cluster.workers) == 2, "a process died that nobody killed"
    print(f"{len(jobs.all)} jobs survived {dict(Counter(faults))}")
