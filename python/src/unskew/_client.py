"""A client that rides out a coordinator's restart."""

import math
import os
import time
import uuid
from collections.abc import Callable, Generator, Iterator
from contextlib import closing
from typing import Any, Self

import grpc

from unskew._channel import headers, open_channel
from unskew._errors import JobCancelled, JobFailed, Unavailable
from unskew._report import Report
from unskew._status import typed
from unskew._text import worded
from unskew.v1.jobs_pb2 import (
    CancelJobRequest,
    DeleteJobRequest,
    GetJobRequest,
    GetReportRequest,
    Job,
    JobState,
    ListJobsRequest,
    SubmitJobRequest,
    WatchJobRequest,
)
from unskew.v1.jobs_pb2_grpc import JobsStub
from unskew.v1.spec_pb2 import JobSpec

_RETRY_PAUSE = 0.25
# Short, so that a mistyped address is noticed at the first call.
_CALL_PATIENCE = 10.0


class Client:
    """A connection to a coordinator at `http://HOST:PORT` or `https://HOST:PORT`, made at the first call.

    `token` is the bearer token, and `tls_ca` a PEM file of the authority to trust. With a W3C `trace_parent`, a job's
    spans join the caller's trace. `patience` is how many seconds `wait` and `report` keep trying a coordinator that
    has gone away.
    """

    def __init__(
        self,
        url: str,
        *,
        token: str | None = None,
        tls_ca: str | os.PathLike[str] | None = None,
        trace_parent: str | None = None,
        patience: float = 300.0,
    ) -> None:
        self._headers = headers(token, trace_parent)
        self._channel = open_channel(url, tls_ca)
        untyped_stub: Any = JobsStub
        self._jobs = untyped_stub(self._channel)
        self._patience = patience

    def close(self) -> None:
        """Closes the connection. Jobs go on."""
        self._channel.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def submit(self, spec: JobSpec, *, request_id: str | None = None) -> Job:
        """Submits a job once, even if the reply is lost: without a `request_id`, one is made up for the retries."""
        request = SubmitJobRequest(spec=spec, request_id=request_id or str(uuid.uuid4()))
        job: Job = self._call(self._jobs.SubmitJob, request)
        return job

    def get(self, job_id: str) -> Job:
        """The job as it is now."""
        job: Job = self._call(self._jobs.GetJob, GetJobRequest(id=job_id))
        return job

    def list(self) -> Iterator[Job]:
        """Every job, newest first, without its spec. Pages are fetched as they are needed."""
        request = ListJobsRequest()
        while True:
            page = self._call(self._jobs.ListJobs, request)
            yield from page.jobs
            if not page.next_page_token:
                return
            request.page_token = page.next_page_token

    def cancel(self, job_id: str) -> Job:
        """Stops a job, and removes what it wrote. A job that has ended stays as it is."""
        job: Job = self._call(self._jobs.CancelJob, CancelJobRequest(id=job_id))
        return job

    def delete(self, job_id: str) -> None:
        """Forgets a job that has ended. Its output stays."""
        # Not repeated: after a lost reply, the second try would find no job.
        self._call(self._jobs.DeleteJob, DeleteJobRequest(id=job_id), patience=0)

    def report(self, job_id: str) -> Report:
        """The report of a job that succeeded."""
        return Report(self._call(self._jobs.GetReport, GetReportRequest(id=job_id), patience=self._patience))

    def wait(
        self, job_id: str, *, on_change: Callable[[Job], object] | None = None, timeout: float | None = None
    ) -> Report:
        """Follows a job to its end, calling `on_change` with each state, and returns its report.

        Raises `JobFailed` or `JobCancelled`, or `TimeoutError` if the job has not ended in `timeout` seconds. Giving up
        does not stop the job. A tripped gate is no error: see `Report.gate_tripped`.
        """
        with closing(self._states(job_id, timeout)) as states:
            for job in states:
                if on_change:
                    on_change(job)
                if job.state == JobState.JOB_STATE_FAILED:
                    raise JobFailed(worded(job.error.parts) or job.error.message, job.error.bad_input)
                if job.state == JobState.JOB_STATE_CANCELLED:
                    raise JobCancelled("the job was cancelled")
                if job.state == JobState.JOB_STATE_SUCCEEDED:
                    return self.report(job_id)
        raise TimeoutError(f"the job {job_id} has not ended in {timeout} s; it goes on")

    def _states(self, job_id: str, timeout: float | None) -> Generator[Job, None, None]:
        """A job's states until the timeout, over as many connections as it takes."""
        deadline = math.inf if timeout is None else time.monotonic() + timeout
        lost_at = None
        while (left := deadline - time.monotonic()) > 0:
            limit = left if math.isfinite(left) else None
            stream = self._jobs.WatchJob(WatchJobRequest(id=job_id), metadata=self._headers, timeout=limit)
            was_answered = False
            try:
                for job in stream:
                    was_answered, lost_at = True, None
                    yield job
            except grpc.RpcError as failure:
                # Whatever broke a stream that was under way, the next attempt tells whether it lasts.
                if not was_answered and stream.code() != grpc.StatusCode.DEADLINE_EXCEEDED:
                    error, lost_at = typed(failure), lost_at or time.monotonic()
                    if not isinstance(error, Unavailable) or time.monotonic() - lost_at >= self._patience:
                        raise error from None
            finally:
                stream.cancel()
            time.sleep(max(0.0, min(_RETRY_PAUSE, deadline - time.monotonic())))

    def _call(self, method: Any, request: object, patience: float = _CALL_PATIENCE) -> Any:
        """Repeats a call while the coordinator is away."""
        give_up = time.monotonic() + min(patience, self._patience)
        while True:
            try:
                return method(request, metadata=self._headers)
            except grpc.RpcError as failure:
                error = typed(failure)
            if not isinstance(error, Unavailable) or time.monotonic() >= give_up:
                raise error
            time.sleep(_RETRY_PAUSE)
