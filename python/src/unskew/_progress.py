"""One line of progress, on a terminal or in a notebook, for work that lasts."""

import shutil
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

OnProgress = Callable[[str, int, int], object]
Progress = bool | OnProgress

# Work that ends sooner shows nothing, so a loop of small fits does not flicker.
_QUIET_SECONDS = 1.0
_BAR_WIDTH = 20


class _TerminalLine:
    def __init__(self) -> None:
        self._width = 0

    def show(self, text: str) -> None:
        # A line that wrapped could not be written over.
        text = text[: shutil.get_terminal_size().columns - 1]
        print(f"\r{text.ljust(self._width)}", end="", file=sys.stderr, flush=True)
        self._width = len(text)

    def clear(self) -> None:
        if self._width:
            print(f"\r{' ' * self._width}\r", end="", file=sys.stderr, flush=True)


class _NotebookLine:
    """An output that is updated in place. A notebook would keep what went to standard error, and colour it red."""

    def __init__(self) -> None:
        self._output: Any = None

    def show(self, text: str) -> None:
        if self._output is None:
            self._output = sys.modules["IPython"].display.display({"text/plain": text}, raw=True, display_id=True)
        else:
            self._output.update({"text/plain": text}, raw=True)

    def clear(self) -> None:
        if self._output is not None:
            self.show("")


@contextmanager
def shown(progress: Progress) -> Iterator[OnProgress | None]:
    """The function for the compiled part to call, if any. The line is gone afterwards, however the work ends."""
    if callable(progress):
        yield progress
        return
    if not isinstance(progress, bool):
        raise ValueError(f"progress must be True, False or a function, not {progress!r}")  # noqa: TRY004
    line = _line() if progress else None
    if line is None:
        yield None
        return
    start = time.monotonic()

    def update(step: str, done: int, total: int) -> None:
        seconds = time.monotonic() - start
        if seconds >= _QUIET_SECONDS:
            bar = "#" * (_BAR_WIDTH * min(done, total) // max(total, 1))
            line.show(f"{step:24} [{bar:{_BAR_WIDTH}}] {done}/{total} shards  {seconds:.0f} s")

    try:
        yield update
    finally:
        line.clear()


def _line() -> _TerminalLine | _NotebookLine | None:
    ipython = sys.modules.get("IPython")
    if ipython is not None and hasattr(ipython.get_ipython(), "kernel"):
        return _NotebookLine()
    is_terminal = hasattr(sys.stderr, "isatty") and sys.stderr.isatty()
    return _TerminalLine() if is_terminal else None
