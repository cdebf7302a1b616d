"""What can go wrong. The names are those of the Rust client's `Error`."""


class Error(Exception):
    """The base of this package's errors. Raised itself for a fault inside the coordinator."""


class InvalidSpec(Error):
    """The request is wrong. `field` is its path, such as `spec.debias.methods`, if one field is at fault."""

    def __init__(self, message: str, field: str | None = None) -> None:
        super().__init__(message)
        self.field = field


class Unauthenticated(Error):
    """The bearer token is missing or unknown."""


class Denied(Error):
    """A URL is outside what the coordinator allows."""


class NotFound(Error):
    """There is no such job, or it has expired."""


class Conflict(Error):
    """The request id or the output belongs to another job, or the job is not in a state for this."""


class QueueFull(Error):
    """Too many jobs are waiting."""


class Unavailable(Error):
    """The coordinator cannot be reached, or cannot reach its state."""


class JobFailed(Error):
    """The job ended without output. `bad_input` says that running it again would not help."""

    def __init__(self, message: str, bad_input: bool = False) -> None:
        super().__init__(message)
        self.bad_input = bad_input


class JobCancelled(Error):
    """The job was stopped on request."""


class InvalidEraser(Error):
    """The file is not an eraser that this version can read."""
