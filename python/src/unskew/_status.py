"""gRPC statuses as our errors."""

from typing import Any

from google.rpc.error_details_pb2 import BadRequest
from google.rpc.status_pb2 import Status
from grpc import StatusCode

from unskew._errors import Conflict, Denied, Error, InvalidSpec, NotFound, QueueFull, Unauthenticated, Unavailable
from unskew._text import worded
from unskew.v1.jobs_pb2 import JobError

_REFUSALS = {
    StatusCode.UNAUTHENTICATED: Unauthenticated,
    StatusCode.PERMISSION_DENIED: Denied,
    StatusCode.NOT_FOUND: NotFound,
    StatusCode.ALREADY_EXISTS: Conflict,
    StatusCode.FAILED_PRECONDITION: Conflict,
    StatusCode.RESOURCE_EXHAUSTED: QueueFull,
}
# A connection that breaks during a call can show as any of these.
_LOST = {StatusCode.UNAVAILABLE, StatusCode.UNKNOWN, StatusCode.CANCELLED, StatusCode.DEADLINE_EXCEEDED}


def typed(call: Any) -> Error:
    """The error of a failed call."""
    code, message = call.code(), call.details() or call.code().name
    if code in _LOST:
        return Unavailable(f"cannot reach the coordinator: {message}")
    if code in (StatusCode.INVALID_ARGUMENT, StatusCode.OUT_OF_RANGE):
        bad, error = BadRequest(), JobError()
        encoded = dict(call.trailing_metadata() or ()).get("grpc-status-details-bin", b"")
        for detail in Status.FromString(encoded).details:
            detail.Unpack(bad if detail.Is(bad.DESCRIPTOR) else error)
        return InvalidSpec(worded(error.parts) or message, next((each.field for each in bad.field_violations), None))
    return _REFUSALS.get(code, Error)(message)
