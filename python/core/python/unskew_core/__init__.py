"""The compiled part of unskew. Its API is the package `unskew`, and the command of that name."""

import signal
import sys


def main() -> int:
    """The `unskew` command."""
    from unskew_core import _native

    # Python's handler only sets a flag, which nothing reads until the command is over.
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    return _native.main(sys.argv)
