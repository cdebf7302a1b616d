"""Child processes, with their logs and what they use of the machine. The figures come from Linux's /proc."""

import json
import os
import re
import signal
import subprocess
import threading
import time
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any, Self, TypeVar

REPO = Path(__file__).resolve().parents[2]
# Seconds before a wait is taken for a hang. No check depends on how fast the machine is.
PATIENCE = 120.0

T = TypeVar("T")
Json = dict[str, Any]


def binary(name: str) -> Path:
    path = Path(os.environ.get("UNSKEW_BIN", REPO / "target" / "debug")).resolve() / name
    if not path.is_file():
        raise FileNotFoundError(f"{path} does not exist: run `cargo build --workspace`, or set UNSKEW_BIN")
    return path


def until(condition: Callable[[], T | None], what: str, timeout: float = PATIENCE) -> T:
    """The first true value of `condition`."""
    deadline = time.monotonic() + timeout
    while not (value := condition()):
        assert time.monotonic() < deadline, f"waited {timeout:.0f} s for {what}"
        time.sleep(0.02)
    return value


def run(command: Sequence[object], env: Mapping[str, str], stdin: str = "") -> str:
    """The standard output of a command that must succeed."""
    words = [str(word) for word in command]
    done = subprocess.run(words, input=stdin, env=env, capture_output=True, text=True, timeout=600, check=False)
    assert done.returncode == 0, f"{' '.join(words)} exited with {done.returncode}:\n{done.stderr}"
    return done.stdout


class Process:
    """A server with a folder of its own. It inherits no environment, so it can find no real credentials."""

    def __init__(self, folder: Path, command: Sequence[object], env: Mapping[str, str]) -> None:
        self.name, self.log, self.tmp = folder.name, folder / "log", folder / "tmp"
        self.tmp.mkdir(parents=True)
        env = {**env, "HOME": str(folder), "TMPDIR": str(self.tmp)}
        with self.log.open("wb") as log:
            self.child = subprocess.Popen(list(map(str, command)), env=env, stdout=log, stderr=log)
        self._events: list[Json] = []
        self._parsed = 0

    def events(self, message: str) -> list[Json]:
        """The JSON log lines so far whose message starts with this."""
        with self.log.open("rb") as log:
            log.seek(self._parsed)
            whole, newline, _ = log.read().rpartition(b"\n")
        self._parsed += len(whole) + len(newline)
        self._events += [json.loads(line) for line in whole.splitlines() if line.startswith(b"{")]
        return [event for event in self._events if event.get("message", "").startswith(message)]

    def expect(self, message: str) -> Json:
        def logged() -> list[Json]:
            was_alive, events = self.is_alive(), self.events(message)
            assert events or was_alive, f"{self.name} exited:\n{self.log.read_text()[-2000:]}"
            return events

        return until(logged, f"{self.name} to log {message!r}")[0]

    def is_alive(self) -> bool:
        return self.child.poll() is None

    def exit_status(self) -> int:
        return self.child.wait(PATIENCE)

    def kill(self) -> None:
        self.child.kill()
        self.child.wait()

    def terminate(self) -> None:
        self.child.terminate()

    def freeze(self) -> None:
        self.child.send_signal(signal.SIGSTOP)

    def thaw(self) -> None:
        self.child.send_signal(signal.SIGCONT)

    def is_frozen(self) -> bool:
        """Whether every thread has stopped, which happens a moment after the signal."""
        try:
            stats = [(task / "stat").read_text() for task in self._proc("task").iterdir()]
        except (FileNotFoundError, ProcessLookupError):
            return False
        return all(stat.rpartition(")")[2].split()[0] == "T" for stat in stats)

    def _proc(self, name: str) -> Path:
        return Path("/proc") / str(self.child.pid) / name

    def cpu_seconds(self) -> float:
        user, system = self._proc("stat").read_text().rpartition(")")[2].split()[11:13]
        return (int(user) + int(system)) / os.sysconf("SC_CLK_TCK")

    def _status_megabytes(self, field: str) -> float:
        """Raises IndexError once the process has exited, when its status has no such field."""
        return int(self._proc("status").read_text().partition(f"{field}:")[2].split()[0]) / 1024

    def heap_megabytes(self) -> float:
        """Resident memory, without the pages of the program itself."""
        return self._status_megabytes("RssAnon")

    def peak_megabytes(self) -> float:
        return self._status_megabytes("VmHWM")

    def threads(self) -> list[tuple[str, int]]:
        """Each one's name and nice value."""
        stats = [(task / "stat").read_text().partition("(")[2].rpartition(")") for task in self._proc("task").iterdir()]
        return [(name, int(fields.split()[16])) for name, _, fields in stats]

    def file_bytes(self) -> int:
        """Read and written so far, with some of what went through sockets."""
        return sum(map(int, re.findall(r"^[rw]char: (\d+)", self._proc("io").read_text(), re.MULTILINE)))

    def open_files(self) -> int:
        return len(os.listdir(self._proc("fd")))

    def scratch_entries(self) -> int:
        return sum(len(folders) + len(files) for _, folders, files in os.walk(self.tmp))


class Traffic:
    """The bytes that a process moves through files and sockets. It needs `ss`, and counts some of them twice."""

    def __init__(self, process: Process) -> None:
        self.bytes = 0
        self._process = process
        self._sockets: dict[str, int] = {}
        self._has_ended = threading.Event()
        self._watcher = threading.Thread(target=self._watch)

    def _total(self) -> int:
        for line in run(["ss", "--tcp", "--info", "--numeric", "--processes", "--oneline"], os.environ).splitlines():
            if f"pid={self._process.child.pid}," in line:
                counts = re.findall(r"bytes_(?:sent|received):(\d+)", line)
                self._sockets[" ".join(line.split()[3:5])] = sum(map(int, counts))
        return self._process.file_bytes() + sum(self._sockets.values())

    def _watch(self) -> None:
        # A connection's count goes with it.
        while not self._has_ended.wait(1):
            self._total()

    def __enter__(self) -> Self:
        self._before = self._total()
        self._watcher.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._has_ended.set()
        self._watcher.join()
        self.bytes = self._total() - self._before
