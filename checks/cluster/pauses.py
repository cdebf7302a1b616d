"""Ways to stop a process at a chosen step of its commit, on a disk and in a bucket. Steps are counted from 0."""

import ctypes
import fcntl
import os
import select
import signal
import struct
import threading
import time
from collections.abc import Callable
from pathlib import Path
from typing import Protocol

from processes import PATIENCE, Process, until
from storage_proxy import Refusal, Request, StorageProxy

# Seconds before a run is taken for a hang. Some write hundreds of parts through the proxy.
LONGEST_RUN = 5 * PATIENCE
# A commit starts by writing a record with this ending in the output's work folder.
RECORD = ".commit"
# IN_MODIFY, IN_MOVED_FROM, IN_MOVED_TO, IN_CREATE and IN_DELETE of inotify(7).
CHANGES = 0x2 | 0x40 | 0x80 | 0x100 | 0x200


class Pause(Protocol):
    # The steps of the commit that have been seen so far.
    steps: int

    def wait(self, writer: Process, has_ended: Callable[[], bool]) -> bool:
        """Returns true once the writer is stopped inside its commit, or false if its run ended first."""

    def release(self, *, is_lost: bool = False) -> None:
        """Lets go of what was held for the writer. If it `is_lost`, it never reaches the storage."""


class BucketPause:
    """A step is a request about the output. That request and all later ones wait at the proxy, as in a slow network."""

    def __init__(self, proxy: StorageProxy, client: str, folder: str, step: int) -> None:
        self.steps = 0
        self.held: list[Request] = []
        self._proxy, self._client, self._folder, self._step = proxy, client, folder, step
        self._lock, self._released = threading.Lock(), threading.Event()
        self._refusal: Refusal | None = None
        self._rule = proxy.on(f"^{client} ", self._count)

    def _count(self, request: Request) -> Refusal | None:
        # A listing names the folder in its query, and DeleteObjects in its body.
        subject = request.key or request.query + request.body.decode(errors="replace")
        with self._lock:
            is_in_commit = self.steps > 0 or (request.method == "PUT" and request.key.endswith(RECORD))
            if self._folder not in subject or not is_in_commit:
                return None
            self.steps += 1
            if self.steps <= self._step:
                return None
            self.held.append(request)
        self._released.wait()
        return self._refusal

    def wait(self, writer: Process, has_ended: Callable[[], bool]) -> bool:
        until(lambda: self.held or has_ended(), "the commit to reach its step", LONGEST_RUN)
        if not self.held:
            return False
        writer.freeze()
        until(writer.is_frozen, f"{writer.name} to stop")
        # Requests that were sent before the step may still be on their way to the bucket.
        until(lambda: self._proxy.unanswered(self._client) == len(self.held), "earlier requests to be answered")
        return True

    def release(self, *, is_lost: bool = False) -> None:
        self._refusal = Refusal(503, "ServiceUnavailable") if is_lost else None
        self._rule.times = 0
        self._released.set()


class DiskPause:
    """A step is a change to the output's folders.

    A commit of a few files takes about a millisecond, which is too short to aim at from outside. So Linux is asked to
    send the writer SIGSTOP at each change, and the writer is resumed until it has made enough of them.
    """

    def __init__(self, work: Path, step: int) -> None:
        self.steps = 0
        self._work, self._step = work, step
        self._earlier_records = self._records()
        self._libc = ctypes.CDLL(None, use_errno=True)

    def _watch_folders(self, changes: int) -> None:
        self._libc.inotify_add_watch(changes, bytes(self._work.parent.parent), CHANGES)
        for folder, inner, _ in os.walk(self._work.parent):
            # Files are staged before the commit.
            inner[:] = [name for name in inner if not name.startswith(".unskew-staging-")]
            self._libc.inotify_add_watch(changes, os.fsencode(folder), CHANGES)

    def _records(self) -> set[Path]:
        try:
            return {path for path in self._work.iterdir() if path.name.endswith(RECORD)}
        except (FileNotFoundError, NotADirectoryError):
            return set()

    def _is_in_commit(self) -> bool:
        return bool(self._records() - self._earlier_records)

    def wait(self, writer: Process, has_ended: Callable[[], bool]) -> bool:
        changes = self._libc.inotify_init1(os.O_CLOEXEC)
        assert changes >= 0, os.strerror(ctypes.get_errno())
        try:
            fcntl.fcntl(changes, fcntl.F_SETOWN, writer.child.pid)
            fcntl.fcntl(changes, fcntl.F_SETFL, os.O_ASYNC)
            fcntl.fcntl(changes, fcntl.F_SETSIG, signal.SIGSTOP)
            self._watch_folders(changes)
            return self._step_through(changes, writer, has_ended)
        finally:
            os.close(changes)

    def _step_through(self, changes: int, writer: Process, has_ended: Callable[[], bool]) -> bool:
        deadline = time.monotonic() + LONGEST_RUN
        while not has_ended():
            assert time.monotonic() < deadline, "waited too long for the commit to reach its step"
            if not writer.is_frozen():
                time.sleep(0.001)
                continue
            count = _count_changes(changes)
            if self._is_in_commit():
                self.steps += count if self.steps else 1
                if self.steps > self._step:
                    return True
            self._watch_folders(changes)
            writer.thaw()
        return False

    def release(self, *, is_lost: bool = False) -> None:
        """Nothing is held: each change is made before the writer stops."""


def _count_changes(changes: int) -> int:
    """Empties the queue of an inotify instance. There may be several, since other threads stop a moment later."""
    count = 0
    while select.select([changes], [], [], 0)[0]:
        events = os.read(changes, 1 << 16)
        while events:
            (name_length,) = struct.unpack_from("12xI", events)
            events = events[16 + name_length :]
            count += 1
    return count
