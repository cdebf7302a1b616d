"""Runs that write to the same output, locally or on a cluster, on a disk or in a bucket."""

import itertools
import json
from dataclasses import dataclass
from pathlib import Path

from bucket import Bucket, url
from harness import Cluster
from pauses import LONGEST_RUN, BucketPause, DiskPause, Pause
from processes import Process, binary, until
from workloads import digests, shard

INCOMPLETE = "_unskew.incomplete"

Files = dict[str, bytes]


@dataclass(frozen=True)
class Content:
    """What a run writes: `parts` parts of the rows of `seed`, erased by `method` or, without one, only converted."""

    seed: int
    parts: int
    method: str = ""
    # The name of a single file to write, in place of a folder of parts.
    file: str = ""

    @property
    def table(self) -> str:
        """The path of its rows in the output's folder."""
        return f"{self.method}/embeddings/" if self.method else self.file

    @property
    def work_folder(self) -> str:
        return f".{self.file}.unskew-claim" if self.file else INCOMPLETE


@dataclass
class Run:
    content: Content
    folder: str
    command: Process
    # The process that commits, which is the command or its coordinator, and that one's name at the proxy.
    writer: Process
    client: str

    def has_ended(self) -> bool:
        return not self.command.is_alive() or not self.writer.is_alive()

    def status(self) -> int:
        """Waits for the command, or for its coordinator if that stops first."""
        until(self.has_ended, f"{self.command.name} to end", LONGEST_RUN)
        return (self.writer if self.command.is_alive() else self.command).exit_status()

    def said(self) -> str:
        return self.command.log.read_text()


class Site:
    """Sources, outputs and two clusters with separate states, all in the bucket or all on a disk."""

    ROWS_A_PART = 40

    def __init__(self, folder: Path, bucket: Bucket, *, is_disk: bool) -> None:
        self.is_disk, self._bucket, self._folder = is_disk, bucket, folder
        self._disk = folder / "disk"
        self._numbers = itertools.count()
        self._commands: list[Process] = []
        self._pauses: list[Pause] = []
        self._sources: set[str] = set()
        self._expected: dict[Content, dict[str, str]] = {}
        # The first run of a pair uses the first of each, and the second run the second.
        self.clusters = [Cluster(folder / name, bucket, log="unskew=info") for name in ("first", "second")]
        self.prefix = self.clusters[0].prefix
        for cluster in self.clusters:
            cluster.prefix, cluster.url, cluster.flags = self.prefix, self.url, []
        self._local_envs = [bucket.env(cluster.storage.port_for("local")) for cluster in self.clusters]

    def close(self) -> None:
        for command in self._commands:
            command.kill()
        for pause in self._pauses:
            pause.release(is_lost=True)
        for cluster in self.clusters:
            cluster.close()

    def url(self, key: str) -> str:
        return f"{self._disk}/{key}" if self.is_disk else url(key)

    def new_folder(self) -> str:
        (self._disk / self.prefix / "out").mkdir(parents=True, exist_ok=True)
        return f"{self.prefix}/out/{next(self._numbers):04}"

    def files(self, folder: str) -> Files:
        return _read_folder(self._disk / folder) if self.is_disk else self._bucket.files(folder)

    def remove_stale_notices(self, folder: str) -> None:
        """What the docs ask of a user whose job ended while it was deleting old files in a bucket."""
        for key in self._bucket.keys(f"{folder}/{INCOMPLETE}/"):
            if key.endswith(".removal"):
                self._bucket.remove(key)

    def _source(self, content: Content) -> str:
        folder = f"data/{self.prefix}/{content.seed}-{content.parts}"
        if folder not in self._sources:
            self._sources.add(folder)
            (self._disk / folder).mkdir(parents=True)
            for number in range(content.parts):
                key, rows = f"{folder}/part-{number:03}.arrow", shard(number, self.ROWS_A_PART, 8, content.seed)
                if self.is_disk:
                    (self._disk / key).write_bytes(rows)
                else:
                    self._bucket.put(key, rows)
        return self.url(f"{folder}/")

    def arguments(self, content: Content, out: str, label_column: str = "label") -> list[str]:
        if not content.method:
            return ["convert", self._source(content), f"{out}/{content.file}", "--shard-rows", str(self.ROWS_A_PART)]
        fitting = ["--label-column", label_column, "--method", content.method, "--metrics", "none"]
        return ["debias", self._source(content), *fitting, "--out", out]

    def spawn(self, arguments: list[str], env: dict[str, str] | None = None) -> Process:
        folder = self._folder / f"command-{len(self._commands)}"
        self._commands.append(command := Process(folder, [binary("unskew"), *arguments], env or self._bucket.env()))
        return command

    def _running_cluster(self, side: int) -> Cluster:
        cluster = self.clusters[side]
        return cluster if cluster.processes else cluster.start(workers=1)

    def start(
        self, content: Content, folder: str, role: str = "local", *, side: int = 0, overwrite: bool = True
    ) -> Run:
        """`role` is "local" or "coordinator"."""
        arguments = self.arguments(content, self.url(folder)) + (["--overwrite"] if overwrite else [])
        if role == "local":
            command = self.spawn(arguments, self._local_envs[side])
            return Run(content, folder, command, command, "local")
        cluster = self._running_cluster(side)
        command = self.spawn([*arguments, "--coordinator", f"127.0.0.1:{cluster.api_port}"])
        return Run(content, folder, command, cluster.coordinator, cluster.coordinator.name)

    def write(self, content: Content, folder: str, role: str = "local", *, overwrite: bool = True) -> None:
        run = self.start(content, folder, role, overwrite=overwrite)
        assert run.status() == 0, run.said()

    def start_successor(self, run: Run) -> Run:
        """Starts another coordinator on the state of this run's, which resumes the job."""
        # The run now ends only with its coordinator.
        run.command.kill()
        run.command = run.writer
        cluster = self.clusters[0]
        job = run.writer.events("started a job")[-1]["job"]
        for worker in cluster.workers:
            worker.kill()
        cluster.choose_ports()
        cluster.start(workers=1)
        command = self.spawn(["jobs", "watch", job, "--coordinator", f"127.0.0.1:{cluster.api_port}"])
        return Run(run.content, run.folder, command, cluster.coordinator, cluster.coordinator.name)

    def start_and_pause(
        self, content: Content, folder: str, role: str, step: int, *, side: int = 0, overwrite: bool = True
    ) -> tuple[Run, Pause, bool]:
        """The last is whether the run is now stopped inside its commit. Otherwise it has ended."""
        pause: Pause
        if self.is_disk:
            pause = DiskPause(self._disk / folder / content.work_folder, step)
        else:
            client = "local" if role == "local" else self._running_cluster(side).coordinator.name
            pause = BucketPause(self.clusters[side].storage, client, folder, step)
        self._pauses.append(pause)
        run = self.start(content, folder, role, side=side, overwrite=overwrite)
        is_paused = pause.wait(run.writer, run.has_ended)
        if not is_paused:
            pause.release()
            run.writer.thaw()
        return run, pause, is_paused

    def wake(self, run: Run, pause: Pause, side: int = 0) -> None:
        """Returns once the run has ended, and the storage has done all that it asked."""
        pause.release()
        run.writer.thaw()
        run.status()
        until(lambda: self.clusters[side].storage.unanswered(run.client) == 0, "its last requests to be answered")

    def expected(self, content: Content) -> dict[str, str]:
        """The digests of what an undisturbed run writes."""
        if content not in self._expected:
            out = self._folder / f"expected-{len(self._expected)}"
            command = self.spawn(self.arguments(content, str(out)))
            assert command.exit_status() == 0, command.log.read_text()
            self._expected[content] = digests(_read_folder(out))
        return self._expected[content]

    def inspect(self, content: Content, folder: str) -> Process:
        command = self.spawn(["inspect", self.url(f"{folder}/{content.table}"), "--json"])
        command.exit_status()
        return command

    def assert_whole(self, content: Content, folder: str) -> None:
        """The folder has the files of an undisturbed run and no others, and a reader accepts them."""
        files = self.files(folder)
        assert digests(files) == self.expected(content)
        if content.method:
            job = json.loads(files["report.json"])["provenance"]["jobId"]
            assert job.encode() in files["report.html"], "the two reports are of different runs"
        reader = self.inspect(content, folder)
        assert reader.exit_status() == 0, reader.log.read_text()
        assert f'"rows": "{content.parts * self.ROWS_A_PART}"' in reader.log.read_text()


def _read_folder(folder: Path) -> Files:
    return {str(path.relative_to(folder)): path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def without_bookkeeping(files: Files) -> Files:
    """Leaves out the work folder and the manifest."""
    return {
        name: content
        for name, content in files.items()
        if not any(part.startswith((".", "_")) for part in Path(name).parts)
    }
