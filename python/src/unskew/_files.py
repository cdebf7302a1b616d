"""Writing a file so that no reader sees a part of it."""

import os
import uuid
from contextlib import suppress
from pathlib import Path


def write_whole(path: str | os.PathLike[str], content: bytes) -> None:
    # A link is written through, and a rename is atomic only within one file system.
    target = Path(os.path.realpath(path))
    partial = target.parent / f".unskew-{uuid.uuid4().hex}.partial"
    try:
        with partial.open("xb") as file:
            file.write(content)
            file.flush()
            os.fsync(file.fileno())
        partial.replace(target)
    except OSError as error:
        # The caller has never heard of the partial file.
        raise OSError(error.errno, error.strerror, os.fspath(path)) from None
    finally:
        with suppress(OSError):
            partial.unlink()
